package api

// ClientHeader gives the name, URL-encoded, under which the stdio bridge's client is recorded.
// Like the name in a handshake it proves nothing.
const ClientHeader = "X-Mcpproxy-Client"

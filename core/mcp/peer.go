package mcp

import (
	"context"
	"encoding/json"
)

// Peer is the client behind one request, as the server that works on the request sees it.
// It hides the client's protocol version: a server's question is always asked and answered in place.
type Peer interface {
	// Notify passes on progress or a log message. It never waits for a slow client.
	Notify(method string, params json.RawMessage)
	// Request passes on an elicitation, sampling or roots request and waits for the answer.
	// It fails at once if the client did not declare the capability.
	Request(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error)
	// Capabilities is the object that the client declared.
	Capabilities() json.RawMessage
}

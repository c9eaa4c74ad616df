// Package real holds the tests that run real AI clients and real MCP servers, as npm/package.json pins them.
// They run only under `make test-clients`, on Linux, in a network that has nothing but loopback.
package real

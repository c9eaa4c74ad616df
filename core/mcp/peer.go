package mcp

import (
	"context"
	"encoding/json"

	"mcpproxy/core/base/rawjson"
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
	// LogLevel is the least severe level of log message that the client asked for, or "" for none.
	LogLevel() string
	// Session is the same for all requests of one client, or "" when that is not known.
	Session() string
}

// Allows reports whether a client that declared capabilities may be sent a server's request.
// Methods that we do not know are left for the client to judge.
func Allows(capabilities json.RawMessage, method string, params json.RawMessage) bool {
	declared := func(path ...string) bool {
		value := rawjson.Get(capabilities, path...)
		return value != nil && string(value) != "null"
	}
	switch method {
	case MethodElicit:
		if rawjson.GetString(params, "mode") == "url" {
			return declared("elicitation", "url")
		}
		// A declaration that names no mode means forms.
		return declared("elicitation", "form") || declared("elicitation") && !declared("elicitation", "url")
	case MethodSample:
		if rawjson.Get(params, "tools") != nil {
			return declared("sampling", "tools")
		}
		return declared("sampling")
	case MethodListRoots:
		return declared("roots")
	}
	return true
}

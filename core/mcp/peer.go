package mcp

import (
	"context"
	"encoding/json"
	"slices"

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
	needed := neededCapability(method, params)
	// A declaration that names no mode means forms.
	if slices.Contains(needed, "form") && !declared("elicitation", "url") {
		return declared("elicitation")
	}
	return needed == nil || declared(needed...)
}

// MissingCapability is the error for a server's request that Allows refuses.
func MissingCapability(method string, params json.RawMessage) *Error {
	failure := Errorf(CodeMissingCapability, "the server needs %s, which the calling client does not support", method)
	failure.Data = json.RawMessage("{}")
	for _, name := range slices.Backward(append([]string{"requiredCapabilities"}, neededCapability(method, params)...)) {
		failure.Data = rawjson.Set(nil, name, failure.Data)
	}
	return failure
}

func neededCapability(method string, params json.RawMessage) (path []string) {
	switch {
	case method == MethodElicit && rawjson.GetString(params, "mode") == "url":
		return []string{"elicitation", "url"}
	case method == MethodElicit:
		return []string{"elicitation", "form"}
	case method == MethodSample && rawjson.Get(params, "tools") != nil:
		return []string{"sampling", "tools"}
	case method == MethodSample:
		return []string{"sampling"}
	case method == MethodListRoots:
		return []string{"roots"}
	}
	return nil
}

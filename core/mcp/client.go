package mcp

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
)

// ParseFromClient is Parse for a message whose sender must be told what is wrong with it.
// After a failure the message holds only the id to answer to, if one can be found.
func ParseFromClient(data []byte) (Message, *Error) {
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	m, err := Parse(data)
	if err != nil {
		code, cause := int64(CodeParseError), err.Error()
		if json.Valid(data) {
			code = CodeInvalidRequest
		}
		// The tokenizer has no sentinel for this fault, and does not name its limit.
		if strings.Contains(cause, "exceeded max depth") {
			cause = "it nests deeper than the limit of 10,000 levels"
		}
		id, _ := Salvage(data)
		return Message{ID: id}, Errorf(code, "this is not a JSON-RPC message: %.300s", cause)
	}
	if m.Method != "" && m.ID != nil && !strings.ContainsRune(`"-0123456789`, rune(m.ID[0])) {
		return Message{}, Errorf(CodeInvalidRequest, "the id of a request must be a string or a number")
	}
	if string(m.Params) == "null" {
		m.Params = nil
	}
	if m.Params != nil && m.Params[0] != '{' {
		return Message{ID: m.ID}, Errorf(CodeInvalidParams, "params must be a JSON object")
	}
	return m, nil
}

// Failure is the response that reports err. A request that could not be read has a nil id, which is
// left out: MCP, unlike JSON-RPC, allows no null there.
func Failure(id json.RawMessage, err error) Message {
	failure, ok := errors.AsType[*Error](err)
	if !ok {
		failure = &Error{Code: CodeInternalError, Message: err.Error()}
	}
	return Message{ID: id, Error: failure}
}

// OneLine returns JSON text without line breaks. It copies only text that has some.
func OneLine(text []byte) []byte {
	if bytes.IndexByte(text, '\n') >= 0 || bytes.IndexByte(text, '\r') >= 0 {
		text = bytes.Clone(text)
		flatten(text)
	}
	return text
}

func (m Message) IsRequest() bool { return m.Method != "" && m.ID != nil }

// Interests is the filter of subscriptions/listen: what a stateless client wants to be told.
type Interests struct {
	Tools     bool     `json:"toolsListChanged,omitzero"`
	Prompts   bool     `json:"promptsListChanged,omitzero"`
	Resources bool     `json:"resourcesListChanged,omitzero"`
	URIs      []string `json:"resourceSubscriptions,omitempty"`
}

// ListChanges returns the notifications about lists that are of interest.
func (i Interests) ListChanges() (methods []string) {
	if i.Tools {
		methods = append(methods, NotifyToolsChanged)
	}
	if i.Prompts {
		methods = append(methods, NotifyPromptsChanged)
	}
	if i.Resources {
		methods = append(methods, NotifyResourcesChanged)
	}
	return methods
}

// Package mcp is a thin layer over the Model Context Protocol's wire format.
// It splits and joins envelopes, and leaves what they carry as the bytes that arrived.
package mcp

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"mcpproxy/core/base/bulk"
	"mcpproxy/core/base/rawjson"
)

// MaxMessageSize is the largest message accepted from a client or a server.
// The tokenizer also refuses one that nests more than 10,000 levels deep.
const MaxMessageSize = 64 << 20

// JSON-RPC error codes.
const (
	CodeParseError     = -32700
	CodeInvalidRequest = -32600
	CodeMethodNotFound = -32601
	CodeInvalidParams  = -32602
	CodeInternalError  = -32603
)

// Error is a JSON-RPC error. A server's own errors reach the client as this type, unchanged.
type Error struct {
	Code    int64           `json:"code"`
	Message string          `json:"message"`
	Data    json.RawMessage `json:"data,omitempty"`
	// extras are the members that JSON-RPC does not define.
	extras []rawjson.Member
	// source is what it was read from. Holding that keeps a large message's place (see package bulk) while its copy lives.
	source json.RawMessage
}

// parseError keeps the sender's words also when they are not in JSON-RPC's form, as with a code of "ENOENT".
func parseError(value json.RawMessage) *Error {
	if string(value) == "null" {
		return nil
	}
	defer bulk.Copying(len(value))()
	e := &Error{source: value}
	if json.Unmarshal(value, e) != nil {
		return &Error{Code: CodeInternalError, Message: cmp.Or(rawjson.GetString(value, "message"), rawjson.GetString(value), "see the error's data"), Data: value}
	}
	e.extras = rawjson.Others(value, "code", "message", "data")
	return e
}

// append makes no copy on the way, since a message may have many megabytes.
func (e *Error) append(dst []byte) []byte {
	b := rawjson.Builder(append(slices.Grow(dst, len(e.source)+len("}\n")), '{')).Number("code", e.Code).Text("message", e.Message)
	if len(e.Data) > 0 {
		b = append(append(b, `,"data":`...), e.Data...)
	}
	for _, extra := range e.extras {
		b = append(append(rawjson.AppendString(append(b, ','), extra.Name), ':'), extra.Value...)
	}
	return b.Close('}')
}

func (e *Error) Error() string { return e.Message }

func Errorf(code int64, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Message is a request (ID and Method), a notification (Method) or a response (ID).
type Message struct {
	ID     json.RawMessage
	Method string
	Params json.RawMessage
	Result json.RawMessage
	Error  *Error
	// Bare is set by Parse when there is no "jsonrpc" member, as in a JSON log line with an "error" or a "method".
	Bare bool
}

// Parse splits one message. The fields share memory with data.
func Parse(data []byte) (Message, error) {
	m := Message{Bare: true}
	err := rawjson.EachMember(data, func(name string, value json.RawMessage) error {
		switch name {
		case "jsonrpc":
			m.Bare = false
		case "id":
			m.ID = value
		case "method":
			method, err := jsontext.AppendUnquote(nil, value)
			m.Method = string(method)
			return err
		case "params":
			m.Params = value
		case "result":
			m.Result = value
		case "error":
			m.Error = parseError(value)
		}
		return nil
	})
	if err == nil && m.Method == "" && m.Result == nil && m.Error == nil {
		err = errors.New("neither a request nor a response")
	}
	return m, err
}

// Split returns the messages of a batch, which version 2025-03-26 allows, and whether data is one.
// Anything else comes back as the only message.
func Split(data []byte) (messages []json.RawMessage, isBatch bool) {
	if bytes.HasPrefix(bytes.TrimLeft(data, " \t\r\n"), []byte("[")) && rawjson.EachElement(data, func(message json.RawMessage) error {
		messages = append(messages, message)
		return nil
	}) == nil {
		return messages, true
	}
	return []json.RawMessage{data}, false
}

func (m Message) Append(dst []byte) []byte {
	dst = append(dst, `{"jsonrpc":"2.0"`...)
	if m.ID != nil {
		dst = append(append(dst, `,"id":`...), m.ID...)
	}
	switch {
	case m.Method != "":
		dst = rawjson.AppendString(append(dst, `,"method":`...), m.Method)
		if m.Params != nil {
			dst = append(append(dst, `,"params":`...), m.Params...)
		}
	case m.Error != nil:
		dst = m.Error.append(append(dst, `,"error":`...))
	default:
		dst = append(append(dst, `,"result":`...), m.Result...)
	}
	return append(dst, '}')
}

// EditMeta is rawjson.Edit on the _meta of params or of a result.
func EditMeta(object json.RawMessage, changes ...rawjson.Member) json.RawMessage {
	return rawjson.Set(object, "_meta", rawjson.Edit(rawjson.Get(object, "_meta"), changes...))
}

// IsError reports whether a tool's result says that the tool failed.
func IsError(result json.RawMessage) bool { return string(rawjson.Get(result, "isError")) == "true" }

package mock

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/mcp"
)

// Annotations for a Tool.
const (
	ReadOnly    = `{"readOnlyHint":true}`
	Writes      = `{"readOnlyHint":false,"destructiveHint":false}`
	Destructive = `{"destructiveHint":true}`
)

// Tool is one of the mock's tools. Only the name is needed.
type Tool struct {
	Name, Description string
	// Annotations and Schema are JSON. Without a schema the tool takes any object.
	Annotations, Schema string
	// Definition, if set, is listed in place of what the other fields make.
	Definition string
	// Handle, if nil, returns the arguments as text and as structured content.
	Handle Handler
}

// Standard returns the tools that New gives a server when it is given none. Their descriptions say what they do.
func Standard() []Tool {
	return []Tool{
		{Name: "echo", Description: `Return the argument "text".`, Annotations: ReadOnly, Handle: echo,
			Schema: `{"type":"object","properties":{"text":{"type":"string"}}}`},
		{Name: "read", Description: "Read a note. Returns its arguments.", Annotations: ReadOnly},
		{Name: "write", Description: "Write a note. Returns its arguments.", Annotations: Writes},
		{Name: "delete", Description: "Delete a note. Returns its arguments.", Annotations: Destructive},
		{Name: "fail", Description: "Give a result with isError.", Annotations: ReadOnly, Handle: fail},
		{Name: "blob", Description: `Return a text of "bytes" bytes.`, Annotations: ReadOnly, Handle: blob},
		{Name: "slow", Description: "Report progress once, then wait to be released or cancelled.", Annotations: Writes, Handle: slow},
		{Name: "crash", Description: "End the process without an answer.", Annotations: Writes, Handle: crash},
		{Name: "ask", Description: "Elicit a name from the client, and return its whole answer as text.", Annotations: ReadOnly, Handle: ask},
	}
}

func Text(text string) json.RawMessage {
	return fmt.Appendf(nil, `{"content":[{"type":"text","text":%s}]}`, rawjson.AppendString(nil, text))
}

// Returns is a handler with a fixed result.
func Returns(result string) Handler {
	return func(*Request) (json.RawMessage, error) { return json.RawMessage(result), nil }
}

func echo(r *Request) (json.RawMessage, error) { return Text(r.Argument("text")), nil }

func fail(*Request) (json.RawMessage, error) {
	return rawjson.Set(Text("the tool failed"), "isError", json.RawMessage("true")), nil
}

func blob(r *Request) (json.RawMessage, error) {
	size, err := strconv.Atoi(string(rawjson.Get(r.Arguments, "bytes")))
	return Text(strings.Repeat("x", size)), err
}

func slow(r *Request) (json.RawMessage, error) {
	r.Progress(1)
	select {
	case <-r.server.release:
	case <-r.Context.Done():
	}
	return Text("done"), nil
}

func crash(r *Request) (json.RawMessage, error) {
	r.Crash()
	return nil, nil
}

func ask(r *Request) (json.RawMessage, error) {
	answer, err := r.Ask(mcp.MethodElicit, `{"message":"Which name?","requestedSchema":{"type":"object","properties":{"name":{"type":"string"}}}}`)
	return Text(string(answer)), err
}

func (t Tool) definition() json.RawMessage {
	if t.Definition != "" {
		return json.RawMessage(t.Definition)
	}
	return rawjson.Marshal(struct {
		Name        string          `json:"name"`
		Description string          `json:"description,omitempty"`
		Schema      json.RawMessage `json:"inputSchema"`
		Annotations json.RawMessage `json:"annotations,omitempty"`
	}{t.Name, t.Description, json.RawMessage(cmp.Or(t.Schema, `{"type":"object"}`)), json.RawMessage(cmp.Or(t.Annotations, "null"))})
}

func (s *Server) listTools(cursor string) json.RawMessage {
	s.mu.Lock()
	defer s.mu.Unlock()
	var page struct {
		Tools      []json.RawMessage `json:"tools"`
		NextCursor string            `json:"nextCursor,omitempty"`
	}
	first, _ := strconv.Atoi(cursor)
	tools := s.tools[min(first, len(s.tools)):]
	if s.PageSize > 0 && len(tools) > s.PageSize {
		tools, page.NextCursor = tools[:s.PageSize], strconv.Itoa(first+s.PageSize)
	}
	for _, tool := range tools {
		page.Tools = append(page.Tools, tool.definition())
	}
	return rawjson.Marshal(page)
}

func (s *Server) callTool(r *Request) (json.RawMessage, error) {
	s.mu.Lock()
	tools := s.tools
	s.mu.Unlock()
	i := slices.IndexFunc(tools, func(tool Tool) bool { return tool.Name == r.Tool })
	switch {
	case i < 0:
		return nil, mcp.Errorf(mcp.CodeInvalidParams, "the mock has no tool %q", r.Tool)
	case tools[i].Handle != nil:
		return tools[i].Handle(r)
	}
	return rawjson.Set(Text(string(r.Arguments)), "structuredContent", r.Arguments), nil
}

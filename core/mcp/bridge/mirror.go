package bridge

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"sync"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/mcp"
)

// mirroredArguments knows, for each tool of a stateless server, the arguments that it wants repeated in headers.
// A nil one learns nothing.
type mirroredArguments struct{ byTool sync.Map }

func (m *mirroredArguments) learn(list json.RawMessage) {
	if m == nil {
		return
	}
	for _, tool := range rawjson.Elements(rawjson.Get(list, "tools")) {
		m.byTool.Store(rawjson.GetString(tool, "name"), mcp.ParamHeaders(rawjson.Get(tool, "inputSchema")))
	}
}

func (m *mirroredArguments) forget() {
	if m != nil {
		m.byTool.Clear()
	}
}

func (m *mirroredArguments) of(tool string) ([]mcp.ParamHeader, bool) {
	stored, _ := m.byTool.Load(tool)
	params, known := stored.([]mcp.ParamHeader)
	return params, known
}

// mirror returns the Mcp-Param headers of a request.
func (l *link) mirror(ctx context.Context, r *request) http.Header {
	if l.tools == nil || r.version == "" || r.Method != mcp.MethodCallTool {
		return nil
	}
	header, arguments := http.Header{}, rawjson.Get(r.Params, "arguments")
	for _, param := range l.lookUp(ctx, r) {
		if value, wanted := param.Value(arguments); wanted {
			header.Set(param.Header, mcp.EncodeHeader(value))
		}
	}
	return header
}

// lookUp lists the tools if the call's own has not been seen, as when the client has kept a list from an earlier run.
func (l *link) lookUp(ctx context.Context, call *request) []mcp.ParamHeader {
	tool := rawjson.GetString(call.Params, "name")
	if params, known := l.tools.of(tool); known {
		return params
	}
	params := rawjson.Set([]byte("{}"), "_meta", rawjson.Without(rawjson.Get(call.Params, "_meta"), mcp.MetaProgressToken, mcp.MetaLogLevel))
	for seen := map[string]bool{"": true}; ; {
		list := mcp.Message{ID: rawjson.Marshal(rand.Text()), Method: mcp.MethodListTools, Params: params}
		r := newRequest(list.Append(nil), list)
		r.version, r.ours = call.version, true
		// If the list fails, the server will say what the call lacks.
		page, _ := l.exchange(ctx, l.current(), r, nil)
		found, known := l.tools.of(tool)
		cursor := rawjson.GetString(page.Result, "nextCursor")
		if known || seen[cursor] {
			return found
		}
		seen[cursor], params = true, rawjson.Set(params, "cursor", rawjson.Marshal(cursor))
	}
}

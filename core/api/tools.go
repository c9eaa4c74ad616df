package api

import (
	"context"
	"encoding/json"
	"net/http"
)

// ToolCall names a built-in tool, such as call_tool_read, or a server's tool as server:tool.
type ToolCall struct {
	Name      string          `json:"tool_name"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
}

// ToolList is the answer of GET /tools.
type ToolList struct {
	Tools []Tool `json:"tools"`
}

// SearchResults is the answer of GET /index/search, best first.
type SearchResults struct {
	Query   string         `json:"query"`
	Results []SearchResult `json:"results"`
	Total   int            `json:"total"`
}

type SearchResult struct {
	Tool  Tool    `json:"tool"`
	Score float64 `json:"score"`
}

// CallTool makes a call, and returns its MCP result.
func (c *Client) CallTool(ctx context.Context, call ToolCall) (json.RawMessage, error) {
	return send[json.RawMessage](ctx, c, http.MethodPost, "/tools/call", call)
}

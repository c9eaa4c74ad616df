package httpapi

import (
	"encoding/json"
	"net/http"

	"mcpproxy/core/api"
	"mcpproxy/core/catalog"
	"mcpproxy/core/config"
	"mcpproxy/core/mcp"
	"mcpproxy/core/proxy"
)

func init() { register(toolRoutes) }

func toolRoutes(s *server) {
	route(s, http.MethodGet, "/tools", func(*http.Request) (list api.ToolList, err error) {
		for _, server := range s.Admin.Servers().Servers {
			review, err := s.Admin.Review(server.Name)
			if err != nil {
				return list, err
			}
			list.Tools = append(list.Tools, review.Tools...)
		}
		return list, nil
	})
	route(s, http.MethodPost, "/tools/call", withBody(s.callTool))
}

func (s *server) callTool(r *http.Request, call api.ToolCall) (json.RawMessage, error) {
	if !s.Admin.Running {
		return nil, errStopped
	}
	caller := &proxy.Caller{Actor: actor(r), Scope: proxy.Scope{Mode: config.RoutingRetrieve}, WholeResults: true}
	if server, tool, ok := catalog.SplitID(call.Name); ok && server != "" {
		caller.Scope, call.Name = proxy.Scope{Server: server}, tool
	}
	params := mcp.Edit(nil, mcp.Member{Name: "name", Value: mcp.Marshal(call.Name)}, mcp.Member{Name: "arguments", Value: call.Arguments})
	result, err := s.Proxy.CallTool(r.Context(), caller, params)
	if err != nil {
		return nil, badRequest(err)
	}
	return result, nil
}

package server

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strconv"

	"github.com/tidwall/gjson"

	"mcpproxy/core/api"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/catalog"
	"mcpproxy/core/config"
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
	route(s, http.MethodGet, "/index/search", s.searchTools)
	s.owner("POST "+api.Prefix+"/code/exec", s.executeCode)
}

func (s *server) searchTools(r *http.Request) (api.SearchResults, error) {
	query := r.URL.Query()
	limit, err := strconv.Atoi(cmp.Or(query.Get("limit"), "10"))
	if err != nil || limit < 1 || query.Get("q") == "" {
		return api.SearchResults{}, api.Errorf(http.StatusBadRequest, "give the words to look for as q, and a limit of 1 or more")
	}
	return s.Proxy.Search(query.Get("q"), limit), nil
}

// executeCode is code_execution in the shape of the original's route: no envelope, and the value is named result.
func (s *server) executeCode(w http.ResponseWriter, r *http.Request) error {
	arguments, err := readBody[json.RawMessage](r)
	if err != nil {
		return err
	}
	result, err := s.callTool(r, api.ToolCall{Name: "code_execution", Arguments: arguments})
	if err != nil {
		return err
	}
	text := gjson.GetBytes(result, "content.0.text").Str
	if gjson.GetBytes(result, "isError").Bool() {
		return api.Errorf(http.StatusForbidden, "%s", text)
	}
	outcome := json.RawMessage(text)
	writeJSON(w, http.StatusOK, rawjson.Edit(outcome, rawjson.Member{Name: "value"}, rawjson.Member{Name: "result", Value: rawjson.Get(outcome, "value")}))
	return nil
}

func (s *server) callTool(r *http.Request, call api.ToolCall) (json.RawMessage, error) {
	if !s.Admin.Running {
		return nil, errStopped
	}
	caller := &proxy.Caller{Actor: actor(r), Scope: proxy.Scope{Mode: config.RoutingRetrieve}, WholeResults: true}
	if server, tool, ok := catalog.SplitID(call.Name); ok && server != "" {
		caller.Scope, call.Name = proxy.Scope{Server: server}, tool
	}
	params := rawjson.Edit(nil, rawjson.Member{Name: "name", Value: rawjson.Marshal(call.Name)}, rawjson.Member{Name: "arguments", Value: call.Arguments})
	result, err := s.Proxy.CallTool(r.Context(), caller, params)
	if err != nil {
		return nil, badRequest(err)
	}
	return result, nil
}

package server

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strconv"

	"mcpproxy/core/api"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/call"
	"mcpproxy/core/catalog"
	"mcpproxy/core/config"
	"mcpproxy/core/mcp"
	"mcpproxy/core/pipeline"
)

func (s *server) searchTools(r *http.Request) (api.SearchResults, error) {
	query := r.URL.Query()
	limit, err := strconv.Atoi(cmp.Or(query.Get("limit"), "10"))
	if err != nil || limit < 1 || query.Get("q") == "" {
		return api.SearchResults{}, call.Invalid.Errorf("give the words to look for as q, and a limit of 1 or more")
	}
	return s.Admin.SearchTools(query.Get("q"), limit), nil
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
	text := rawjson.GetString(rawjson.Elements(rawjson.Get(result, "content"))[0], "text")
	if mcp.IsError(result) {
		return call.Forbidden.Errorf("%s", text)
	}
	outcome := json.RawMessage(text)
	writeJSON(w, http.StatusOK, rawjson.Edit(outcome, rawjson.Member{Name: "value"}, rawjson.Member{Name: "result", Value: rawjson.Get(outcome, "value")}))
	return nil
}

// serveToolCall writes the envelope around the result, which may be too large to copy.
func (s *server) serveToolCall(w http.ResponseWriter, r *http.Request) error {
	wanted, err := readBody[api.ToolCall](r)
	if err != nil {
		return err
	}
	result, err := s.callTool(r, wanted)
	if err != nil {
		return err
	}
	setPrivate(w, "application/json")
	for _, part := range [][]byte{[]byte(`{"success":true,"data":`), mcp.OneLine(result), []byte("}\n")} {
		_, _ = w.Write(part)
	}
	return nil
}

// callTool calls a built-in tool, or a server's tool that is named as server:tool.
func (s *server) callTool(r *http.Request, wanted api.ToolCall) (result json.RawMessage, err error) {
	if !s.Running {
		return nil, api.ErrNotRunning
	}
	view := s.Pipeline.View(&pipeline.Caller{Actor: actor(r), Scope: pipeline.Scope{Mode: config.RoutingRetrieve}, WholeResults: true})
	if server, tool, ok := catalog.SplitID(wanted.Name); ok && server != "" && tool != "" {
		result, err = pipeline.Answer(r.Context(), view, pipeline.ToolCall(server, tool, wanted.Arguments))
	} else {
		result, err = s.Builtins.Call(r.Context(), view, wanted.Name, wanted.Arguments, nil)
	}
	return result, call.Invalid.Wrap(err)
}

func (s *server) listTools(*http.Request) (list api.ToolList, err error) {
	for _, server := range s.Catalog.Snapshot().Servers {
		review, err := s.Admin.Review(server.Config.Name)
		if err != nil {
			return list, err
		}
		list.Tools = append(list.Tools, review.Tools...)
	}
	return list, nil
}

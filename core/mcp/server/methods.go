package server

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/mcp"
	"mcpproxy/core/pipeline"
)

// listMembers names the member that holds the result of each list but that of tools.
var listMembers = map[string]string{"prompts/list": "prompts", "resources/list": "resources", "resources/templates/list": "resourceTemplates"}

// answer answers any request that is not about the connection itself, from a client of a protocol version.
func (s *Server) answer(ctx context.Context, caller *pipeline.Caller, version, method string, params json.RawMessage) (json.RawMessage, error) {
	view, name := s.pipeline.View(caller), caller.Scope.Server
	if err := checkProfile(view); err != nil {
		return nil, err
	}
	switch {
	case method == mcp.MethodCallTool:
		return s.callTool(ctx, view, version, params)
	case (method == mcp.MethodListTools || name == "" && listMembers[method] != "") && hasCursor(params):
		return nil, mcp.Errorf(mcp.CodeInvalidParams, "the cursor is not one of ours: this list has one page, so ask without a cursor")
	case method == mcp.MethodListTools:
		return listTools(ctx, view, version)
	case mcp.Stateless(version) && (method == mcp.MethodTaskResult || method == "tasks/list"):
		return nil, mcp.Errorf(mcp.CodeMethodNotFound, "%s is not a request of this protocol version; use tasks/get", method)
	case method != "tasks/list" && strings.HasPrefix(method, "tasks/"):
		return followTask(ctx, view, method, params)
	case name == "" && listMembers[method] != "":
		// Some clients ask whatever the capabilities say, and show an error as a fault.
		return rawjson.Set(nil, listMembers[method], json.RawMessage("[]")), nil
	case name == "":
		return nil, mcp.Errorf(mcp.CodeMethodNotFound, "this endpoint offers tools only, not %.100q; /mcp/s/NAME has all that a server offers", method)
	case pipeline.IsGuarded(method) && method != "tasks/list" && method != mcp.MethodReadResource && method != mcp.MethodGetPrompt:
		return nil, mcp.Errorf(mcp.CodeMethodNotFound, "%.100q is not a request of this protocol version", method)
	}
	return pipeline.Answer(ctx, view, pipeline.Forward(name, method, params))
}

func hasCursor(params json.RawMessage) bool {
	return !slices.Contains([]string{"", `""`, "null"}, string(rawjson.Get(params, "cursor")))
}

func checkProfile(view pipeline.View) error {
	name := view.Caller.Scope.Profile
	if _, found := view.Config.Profile(name); name != "" && !found {
		return mcp.Errorf(mcp.CodeInvalidRequest, "there is no profile named %q; add it under \"profiles\" in the config", name)
	}
	return nil
}

// followTask passes a request about one of the caller's tasks to the server that has it.
func followTask(ctx context.Context, view pipeline.View, method string, params json.RawMessage) (json.RawMessage, error) {
	// A server that ignores the case of keys could act on a second id.
	given, _ := rawjson.Sole(params, "taskId")
	if given == nil {
		return nil, mcp.Errorf(mcp.CodeInvalidParams, "%.100s needs one taskId", method)
	}
	id := rawjson.GetString(given)
	switch servers := view.TaskServers(id); {
	case len(servers) == 0:
		return nil, mcp.Errorf(mcp.CodeInvalidParams, "this client has no task %.100q; tasks do not outlast a restart of MCPProxy", id)
	case len(servers) > 1:
		return nil, mcp.Errorf(mcp.CodeInvalidParams, "several servers have a task %.100q; ask for it at /mcp/s/NAME", id)
	case method == mcp.MethodGetTask:
		return pipeline.Answer(ctx, view, pipeline.Forward(servers[0], method, params, "taskId"))
	default:
		return pipeline.Answer(ctx, view, pipeline.Forward(servers[0], method, params))
	}
}

// setLogLevel makes sure that the caller's server logs at least this much. Each client's messages are filtered apart.
func (s *Server) setLogLevel(ctx context.Context, caller *pipeline.Caller, level string) (err error) {
	if name := caller.Scope.Server; name != "" {
		params := rawjson.Marshal(map[string]string{"level": level})
		_, err = pipeline.Answer(ctx, s.pipeline.View(caller), pipeline.Forward(name, mcp.MethodSetLogLevel, params, "level"))
	}
	return err
}

// subscribe asks for the updates of a resource.
func (s *Server) subscribe(ctx context.Context, caller pipeline.Caller, listener *pipeline.Listener, uri string) error {
	if caller.Scope.Server == "" {
		return mcp.Errorf(mcp.CodeMethodNotFound, "this endpoint offers tools only; /mcp/s/NAME has a server's resources")
	}
	if err := listener.CheckSubscription(uri); err != nil {
		return err
	}
	caller.Listener = listener
	request := pipeline.Forward(caller.Scope.Server, mcp.MethodSubscribe, rawjson.Marshal(map[string]string{"uri": uri}))
	_, err := pipeline.Answer(ctx, s.pipeline.View(&caller), request)
	return err
}

package proxy

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"mcpproxy/core/activity"
	"mcpproxy/core/admin"
	"mcpproxy/core/api"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/base/version"
	"mcpproxy/core/catalog"
	"mcpproxy/core/config"
	"mcpproxy/core/mcp"
	"mcpproxy/core/upstream"
)

// relay knows who may hear what a server says unasked. Its zero value is ready for use.
type relay struct {
	tasks taskTable

	mu        sync.RWMutex
	listeners map[*Listener]struct{}
	// soleCaller has, by server, the key of the only principal that has called it, or "" after a second one.
	soleCaller map[string]string
}

// Hello is how an endpoint introduces itself: as MCPProxy, or as the one server that it shows.
func (p *Proxy) Hello(ctx context.Context, caller *Caller) (upstream.Hello, error) {
	if caller.Scope.Server != "" {
		_, server, err := p.readyServer(ctx, caller, caller.Scope.Server)
		if err != nil {
			return upstream.Hello{}, err
		}
		return server.Hello(), nil
	}
	capabilities := `"tools":{"listChanged":true},"logging":{},"extensions":{"io.modelcontextprotocol/tasks":{}}`
	if caller.Scope.mode(p.Catalog.Snapshot().Config) == config.RoutingDirect {
		capabilities += `,"tasks":{"cancel":{},"requests":{"tools":{"call":{}}}}`
	}
	return upstream.Hello{
		Capabilities: json.RawMessage("{" + capabilities + "}"),
		ServerInfo:   rawjson.Marshal(map[string]string{"name": "mcpproxy", "title": "MCPProxy", "version": version.Number}),
		Instructions: p.Instructions(caller.Scope),
	}, p.checkProfile(caller.Scope)
}

func (p *Proxy) checkProfile(scope Scope) error {
	if _, found := p.Catalog.Snapshot().Config.Profile(scope.Profile); scope.Profile != "" && !found {
		return mcp.Errorf(mcp.CodeInvalidRequest, "there is no profile named %q; add it under \"profiles\" in the config", scope.Profile)
	}
	return nil
}

// visibleServer returns nil alike for a server that does not exist and one that the caller may not know of.
func (p *Proxy) visibleServer(caller *Caller, name string) *catalog.Server {
	snapshot := p.Catalog.Snapshot()
	if server := snapshot.Server(name); server != nil && p.seesServer(caller, snapshot, server) {
		return server
	}
	return nil
}

// readyServer waits for a server that is connecting, and fails for one that is not the caller's to use now.
func (p *Proxy) readyServer(ctx context.Context, caller *Caller, name string) (*catalog.Server, *upstream.Server, error) {
	entry := p.visibleServer(caller, name)
	if entry == nil {
		return nil, nil, mcp.Errorf(mcp.CodeInvalidRequest, "there is no server named %q for this client; `mcpproxy upstream list` shows the names", name)
	}
	if p.Admin.Connection(entry).State != api.ServerReady {
		entry = cmp.Or(p.awaitServer(ctx, name).Server(name), entry)
	}
	// A server that was up before is passed on, because a request to it makes it connect again.
	server := p.Pool.Get(name)
	if server == nil || server.Hello().Version == "" {
		return nil, nil, mcp.Errorf(mcp.CodeInternalError, "%s", admin.WhyNotReady(name, p.Admin.Connection(entry)))
	}
	return entry, server, nil
}

var (
	// listMembers names the member that holds the result of each list but that of tools.
	listMembers = map[string]string{"prompts/list": "prompts", "resources/list": "resources", "resources/templates/list": "resourceTemplates"}
	// ownMethods have their own checks or belong to the connection, which all clients share.
	ownMethods = []string{
		mcp.MethodInitialize, mcp.MethodDiscover, mcp.MethodPing, mcp.MethodListen, mcp.MethodSetLogLevel, mcp.MethodSubscribe,
		mcp.MethodUnsubscribe, mcp.MethodReadResource, mcp.MethodGetPrompt, "tools/", "tasks/", "notifications/",
	}
)

// Answer answers any request that is not about the connection itself.
func (p *Proxy) Answer(ctx context.Context, caller *Caller, method string, params json.RawMessage) (json.RawMessage, error) {
	if err := p.checkProfile(caller.Scope); err != nil {
		return nil, err
	}
	name := caller.Scope.Server
	switch {
	case method == mcp.MethodCallTool:
		return p.CallTool(ctx, caller, params)
	case method == mcp.MethodListTools:
		if name != "" {
			if _, _, err := p.readyServer(ctx, caller, name); err != nil {
				return nil, err
			}
		}
		return p.ListTools(ctx, caller)
	case method == methodListTasks && name != "":
		return p.listTasks(ctx, caller, params)
	case method != methodListTasks && strings.HasPrefix(method, "tasks/"):
		return p.followTask(ctx, caller, method, params)
	case name == "" && listMembers[method] != "":
		// Some clients ask whatever the capabilities say, and show an error as a fault.
		return rawjson.Edit(nil, rawjson.Member{Name: listMembers[method], Value: json.RawMessage("[]")}), nil
	case name == "":
		return nil, mcp.Errorf(mcp.CodeMethodNotFound, "this endpoint offers tools only, not %.100q; /mcp/s/NAME has all that a server offers", method)
	case listMembers[method] != "" || method == "completion/complete":
		return p.browse(ctx, caller, name, method, params)
	case method == mcp.MethodReadResource || method == mcp.MethodGetPrompt:
		return p.forward(ctx, caller, name, method, params, activity.OperationRead)
	case isOwnMethod(method):
		return nil, mcp.Errorf(mcp.CodeMethodNotFound, "%.100q is not a request of this protocol version", method)
	}
	// Nobody has said what an unknown method does.
	return p.forward(ctx, caller, name, method, params, activity.OperationWrite)
}

// isOwnMethod ignores case and padding, as some servers do.
func isOwnMethod(method string) bool {
	method = strings.TrimSpace(method)
	namespace, _, _ := strings.Cut(method, "/")
	return slices.ContainsFunc(ownMethods, func(own string) bool {
		return strings.EqualFold(own, method) || strings.EqualFold(own, namespace+"/")
	})
}

// browse passes on a request that only asks what there is. Like tools/list, it leaves no record.
func (p *Proxy) browse(ctx context.Context, caller *Caller, name, method string, params json.RawMessage) (json.RawMessage, error) {
	_, server, err := p.readyServer(ctx, caller, name)
	if err != nil {
		return nil, err
	}
	return p.callInstance(ctx, caller, server, method, params, caller.Peer)
}

// forward takes a request along the call path, as a call of a tool named after its method.
func (p *Proxy) forward(ctx context.Context, caller *Caller, name, method string, params json.RawMessage, risk activity.Operation) (json.RawMessage, error) {
	p.inFlight.Add(1)
	defer p.inFlight.Add(-1)
	record := newRecord(caller, name, method, rawjson.Edit(params, rawjson.Member{Name: "_meta"}))
	record.Method, record.Risk = method, risk
	entry, _, err := p.readyServer(ctx, caller, name)
	if err != nil {
		refusal := failure(activity.StatusError, codeServerUnavailable, "%v", err)
		if known := p.visibleServer(caller, name); known != nil && known.Config.Quarantined {
			refusal.status, refusal.code = activity.StatusBlocked, codeServerQuarantined
		}
		return p.refuse(record, refusal).asResponse()
	}
	record.Environment = entry.Config.Environment
	if err := checkObject(orNoArguments(params)); err != nil {
		return p.refuse(record, failure(activity.StatusRejected, codeInvalidArguments, "The params of %s were refused: %v.", method, err)).asResponse()
	}
	return p.dispatch(ctx, caller, record, method, params).asResponse()
}

// asResponse makes a failure of ours a protocol error, because only a tool's result has isError.
func (a answer) asResponse() (json.RawMessage, error) {
	if a.code == "" || a.protocolError != nil {
		return a.result, a.protocolError
	}
	refusal := &mcp.Error{Code: mcp.CodeInternalError, Message: a.message, Data: rawjson.Get(a.result, "_meta")}
	if a.code == codeInvalidArguments {
		refusal.Code = mcp.CodeInvalidParams
	}
	return nil, refusal
}

// SetLogLevel makes sure that the caller's server logs at least this much. Each client's messages are filtered apart.
func (p *Proxy) SetLogLevel(ctx context.Context, caller *Caller, level string) error {
	if caller.Scope.Server == "" {
		return nil
	}
	_, server, err := p.readyServer(ctx, caller, caller.Scope.Server)
	if err != nil {
		return err
	}
	return server.SetLogLevel(ctx, level)
}

// MirroredArguments returns the arguments that a stateless call of a listed tool must repeat in headers.
func (p *Proxy) MirroredArguments(caller *Caller, listedName string) []mcp.ParamHeader {
	snapshot := p.Catalog.Snapshot()
	var tool *catalog.Tool
	if server := snapshot.Server(caller.Scope.Server); server != nil {
		tool = server.Tool(listedName)
	} else if caller.Scope.mode(snapshot.Config) == config.RoutingDirect {
		tool = snapshot.DirectTool(listedName)
	}
	if tool == nil {
		return nil
	}
	mirrored := mcp.ParamHeaders(tool.InputSchema)
	if server := snapshot.Server(tool.Server); mirrored == nil || !p.seesServer(caller, snapshot, server) || !p.offers(caller, server, tool) {
		return nil
	}
	return mirrored
}

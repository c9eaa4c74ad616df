package pipeline

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"

	"mcpproxy/core/base/origin"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/call"
	"mcpproxy/core/catalog"
	"mcpproxy/core/config"
	"mcpproxy/core/mcp"
	"mcpproxy/core/policy/enforce"
	"mcpproxy/core/upstream"
)

// ToolCall is a request for a server's tool. The extras, such as _meta, are sent beside its name and arguments.
func ToolCall(server, tool string, arguments json.RawMessage, extras ...rawjson.Member) *call.Request {
	r := &call.Request{Method: mcp.MethodCallTool, Server: server, Tool: tool, Arguments: OrNoArguments(arguments)}
	for _, extra := range extras {
		if extra.Name == "_meta" {
			r.Meta, r.Model = extra.Value, rawjson.GetString(extra.Value, "model")
		}
	}
	members := []rawjson.Member{{Name: "name", Value: rawjson.AppendString(nil, tool)}, {Name: "arguments", Value: r.Arguments}}
	r.Params = rawjson.Edit(nil, append(members, extras...)...)
	return r
}

// SplitToolCall reads the params of tools/call. The extras are the other members, such as _meta and task.
func SplitToolCall(params json.RawMessage) (name string, arguments json.RawMessage, extras []rawjson.Member, err error) {
	err = rawjson.EachMember(params, func(member string, value json.RawMessage) error {
		switch {
		case member == "name" && name == "":
			return jsonv2.Unmarshal(value, &name)
		case member == "arguments" && arguments == nil:
			arguments = value
		case strings.EqualFold(member, "name"), strings.EqualFold(member, "arguments"):
			// Some servers ignore the case of keys, and would act on what was never checked.
			return errors.New(`"name" and "arguments" may each be given once, in lower case`)
		default:
			extras = append(extras, rawjson.Member{Name: member, Value: value})
		}
		return nil
	})
	if err == nil && name == "" {
		err = errors.New(`"name" is missing`)
	}
	if err != nil {
		err = mcp.Errorf(mcp.CodeInvalidParams, "the params of tools/call are wrong: %v", err)
	}
	return name, arguments, extras, err
}

// Forward is a request with any other method, which rules and records take as a tool of that name.
// checked names the members of params that hold no text of the caller's choosing, as the way in has made sure.
func Forward(server, method string, params json.RawMessage, checked ...string) *call.Request {
	r := &call.Request{Method: method, Server: server, Tool: method, Params: params, Meta: rawjson.Get(params, "_meta"), Risk: call.Write}
	// Nobody has said what an unknown method does, so only these count as reads, and it may be destructive.
	if r.Mode() != call.Recorded || method == mcp.MethodReadResource || method == mcp.MethodGetPrompt || method == "tasks/result" {
		r.Risk = call.Read
	}
	r.MayDestroy = r.Risk == call.Write && !strings.HasPrefix(method, "tasks/")
	r.Arguments = rawjson.Without(params, append(checked, "_meta")...)
	return r
}

// guardedMethods have checks of their own, or belong to the connection. One that ends in a slash stands for all under it.
var guardedMethods = []string{
	mcp.MethodInitialize, mcp.MethodDiscover, mcp.MethodPing, mcp.MethodListen, mcp.MethodSetLogLevel, mcp.MethodSubscribe,
	mcp.MethodUnsubscribe, mcp.MethodReadResource, mcp.MethodGetPrompt, "tools/", "tasks/", "notifications/",
}

// IsGuarded reports whether a server could take a method for one that has checks of its own. Some ignore case and padding.
func IsGuarded(method string) bool {
	method = strings.TrimSpace(method)
	namespace, _, _ := strings.Cut(method, "/")
	return slices.ContainsFunc(guardedMethods, func(guarded string) bool {
		return strings.EqualFold(guarded, method) || strings.EqualFold(guarded, namespace+"/")
	})
}

// OrNoArguments takes arguments that are missing or null as an empty object.
func OrNoArguments(arguments json.RawMessage) json.RawMessage {
	if len(arguments) == 0 || string(arguments) == "null" {
		return json.RawMessage("{}")
	}
	return arguments
}

// Answer is Run with the result as an MCP response. Only a tool's result has isError, so any other
// request's refusal becomes a protocol error, as does a call of a tool that does not exist.
func Answer(ctx context.Context, view View, request *call.Request) (json.RawMessage, error) {
	result := Run(ctx, view, request)
	switch {
	case result.Code == call.CodeUnknownTool:
		return nil, mcp.Errorf(mcp.CodeInvalidParams, "%s", result.Message)
	case result.Code == "" || result.Err != nil || request.Method == mcp.MethodCallTool:
		return result.Body, result.Err
	}
	refusal := &mcp.Error{Code: mcp.CodeInternalError, Message: result.Message, Data: rawjson.Get(result.Body, "_meta")}
	if result.Code == call.CodeInvalidArguments {
		refusal.Code = mcp.CodeInvalidParams
	}
	return nil, refusal
}

// Scope is what an endpoint offers. The zero value is /mcp.
type Scope struct {
	// Mode overrules the routing_mode setting.
	Mode    config.RoutingMode
	Profile string
	// Server shows that one server as it is.
	Server string
}

func (s Scope) includes(cfg *config.Config, server string) bool {
	if s.Profile != "" {
		profile, _ := cfg.Profile(s.Profile)
		return slices.Contains(profile.Servers, server)
	}
	return s.Server == "" || s.Server == server
}

// Caller is who asks, and through which endpoint.
type Caller struct {
	call.Actor
	Scope Scope
	// Bridge identifies the `mcpproxy stdio` process that the caller comes through, if any.
	Bridge string
	// Origin is what that process or a `mcpproxy wrap` has found out about its client.
	Origin origin.Origin
	// RootFolders are the client's roots, if it has told them already.
	RootFolders []string
	// Wrapped is set for a request to the caller's own server, which is then the only one that it knows of.
	Wrapped Wrapped
	// Peer is nil for a caller that cannot be notified or asked.
	Peer mcp.Peer
	// Roots asks the Peer for its roots, and gives nil if that fails. It is nil for a client that has declared none.
	Roots func(context.Context) json.RawMessage
	// Listener gets the updates that the caller subscribes to. It is nil for a client with no stream for them.
	Listener *Listener
	// Script is set for the calls of a script that runs under a policy.
	Script *enforce.Script
	// WholeResults lifts tool_response_limit, which is there to spare a model's context.
	WholeResults bool
}

// Wrapped is a server that its client has started, as one request reaches it.
type Wrapped interface {
	Server() *catalog.Server
	// Folders are those on its command line, which is masked in Server.
	Folders() []string
	// Exchange is upstream.Server's Call. While screened is true, the server's words reach the client only in the result.
	Exchange(ctx context.Context, method string, params json.RawMessage, screened bool) (json.RawMessage, error)
}

// OpenBridge notes where a `mcpproxy stdio` runs. leave ends the processes that were started for it.
// With a nil env they get the core's variables, as a shared server does.
func (p *Pipeline) OpenBridge(principal *call.Principal, id, dir string, env []string) (leave func()) {
	return p.options.Pool.OpenBridge(bridgeKey(principal, id), upstream.Bridge{Dir: dir, Env: env})
}

// bridgeKey names a principal's bridge, so that no other principal can speak for it.
func bridgeKey(principal *call.Principal, bridge string) string {
	return principal.Key() + "\x00" + bridge
}

// session tells the caller from those who must not share a server's state with it.
func (c *Caller) session() upstream.Session {
	if c.Bridge != "" {
		return upstream.Session{ID: bridgeKey(c.Principal, c.Bridge), IsBridge: true}
	}
	return upstream.Session{ID: cmp.Or(c.SessionID, c.Principal.Key()+"\x00\x00"+c.ClientName), SeesAllFolders: c.Principal.IsOwner()}
}

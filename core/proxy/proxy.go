// Package proxy is the one path that every tool call takes, and the built-in tools.
package proxy

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"sync/atomic"
	"time"

	"mcpproxy/core/admin"
	"mcpproxy/core/call"
	"mcpproxy/core/catalog"
	"mcpproxy/core/config"
	"mcpproxy/core/guard"
	"mcpproxy/core/mcp"
	"mcpproxy/core/recorder"
	"mcpproxy/core/upstream"
)

// Scope is what an endpoint offers. The zero value is /mcp.
type Scope struct {
	// Mode overrules the routing_mode setting.
	Mode    config.RoutingMode
	Profile string
	// Server shows that one server as it is.
	Server string
}

// Caller is who asks, and through which endpoint.
type Caller struct {
	call.Actor
	Scope Scope
	// Peer is nil for a caller that cannot be notified or asked.
	Peer mcp.Peer
	// Roots asks the Peer for its roots, and gives nil if that fails. It is nil for a client that has declared none.
	Roots func(context.Context) json.RawMessage
	// WholeResults lifts tool_response_limit, which is there to spare a model's context.
	WholeResults bool
}

// Options are what a Proxy works with.
type Options struct {
	Catalog  *catalog.Catalog
	Pool     *upstream.Pool
	Recorder *recorder.Recorder
	Admin    *admin.Admin
	Guard    *guard.Guard
}

// Proxy answers tools/list and tools/call. It is safe for concurrent use.
type Proxy struct {
	Options
	started        time.Time
	cache          resultCache
	scriptsRunning atomic.Int64
	inFlight       atomic.Int64
	// stopping ends the scripts when the core stops.
	stopping    context.Context
	stopScripts context.CancelFunc
	relay       relay
}

// New returns a Proxy.
func New(options Options) *Proxy {
	p := &Proxy{Options: options, started: time.Now()}
	p.stopping, p.stopScripts = context.WithCancel(context.Background())
	return p
}

// Drain waits until no call is running or the time is up, stops the scripts, and returns how many calls were left.
func (p *Proxy) Drain(patience time.Duration) int {
	defer p.stopScripts()
	for deadline := time.Now().Add(patience); p.inFlight.Load() > 0 && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
	}
	return int(p.inFlight.Load())
}

func (s Scope) mode(cfg *config.Config) config.RoutingMode {
	return cmp.Or(s.Mode, cfg.RoutingMode)
}

func (s Scope) includes(cfg *config.Config, server string) bool {
	if s.Profile != "" {
		profile, _ := cfg.Profile(s.Profile)
		return slices.Contains(profile.Servers, server)
	}
	return s.Server == "" || s.Server == server
}

// servers returns the servers that a caller may know of.
func (p *Proxy) servers(caller *Caller, snapshot *catalog.Snapshot) []*catalog.Server {
	return slices.DeleteFunc(slices.Clone(snapshot.Servers), func(s *catalog.Server) bool { return !p.seesServer(caller, snapshot, s) })
}

// CallTool answers tools/call. Its error is an *mcp.Error.
func (p *Proxy) CallTool(ctx context.Context, caller *Caller, params json.RawMessage) (json.RawMessage, error) {
	p.inFlight.Add(1)
	defer p.inFlight.Add(-1)
	request, err := parseToolRequest(params)
	if err != nil {
		return nil, err
	}
	snapshot := p.Catalog.Snapshot()
	target := toolCall{caller: caller, arguments: request.arguments, extras: request.extras}
	switch {
	case caller.Scope.Server != "":
		target.server, target.tool = caller.Scope.Server, request.name
	case caller.Scope.mode(snapshot.Config) == config.RoutingDirect:
		target.tool = request.name
		if tool := p.directTool(ctx, request.name); tool != nil {
			target.server, target.tool = tool.Server, tool.Name
		}
	default:
		return p.callBuiltIn(ctx, caller, request)
	}
	answer := p.call(ctx, target)
	if answer.code == codeUnknownTool {
		return nil, mcp.Errorf(mcp.CodeInvalidParams, "%s", answer.message)
	}
	return answer.result, answer.protocolError
}

func (p *Proxy) directTool(ctx context.Context, name string) *catalog.Tool {
	if tool := p.Catalog.Snapshot().DirectTool(name); tool != nil {
		return tool
	}
	return p.awaitStartup(ctx).DirectTool(name)
}

// startupGrace is how long after a start a request that needs every server waits for the slow ones.
// Many clients ask for the tool list only once.
const startupGrace = 5 * time.Second

func (p *Proxy) awaitStartup(ctx context.Context) *catalog.Snapshot {
	ctx, cancel := context.WithDeadline(ctx, p.started.Add(startupGrace))
	defer cancel()
	for _, server := range p.Catalog.Snapshot().Servers {
		if ctx.Err() == nil {
			p.awaitServer(ctx, server.Config.Name)
		}
	}
	return p.Catalog.Snapshot()
}

// awaitServer waits for a server that is connecting, and returns the catalog with its tools in it.
func (p *Proxy) awaitServer(ctx context.Context, name string) *catalog.Snapshot {
	if server := p.Pool.Get(name); server != nil {
		_ = server.Await(ctx)
		p.Catalog.Refresh(name)
	}
	return p.Catalog.Snapshot()
}

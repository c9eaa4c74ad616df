package proxy

import (
	"context"
	"encoding/json"

	"mcpproxy/core/activity"
	"mcpproxy/core/mcp"
	"mcpproxy/core/policy"
	"mcpproxy/core/upstream"
)

// instanceFor returns the shared server, or on /mcp/s/NAME the instance of it that knows the caller's roots.
func (p *Proxy) instanceFor(ctx context.Context, caller *Caller, shared *upstream.Server) (*upstream.Server, error) {
	name := caller.Scope.Server
	if caller.Roots == nil || name == "" || !shared.UsesRoots() || !p.maySetRoots(caller) {
		return shared, nil
	}
	principal, session, client := caller.Principal.Key(), caller.SessionID, caller.ClientName
	return shared.For(ctx, upstream.RootsClient{
		ID: caller.Peer.Session(), Stateless: session == "", Roots: caller.Roots(ctx),
		Notify: func(method string, params json.RawMessage) {
			p.relay.broadcast(method, params, func(l *Listener) bool {
				return l.caller.Scope.Server == name && l.caller.Principal.Key() == principal && l.caller.SessionID == session && l.caller.ClientName == client &&
					p.visibleServer(l.caller, name) != nil
			})
		},
	})
}

// maySetRoots counts roots as a write, because a server may take them in place of the folders that its owner gave it.
func (p *Proxy) maySetRoots(caller *Caller) bool {
	server := p.visibleServer(caller, caller.Scope.Server)
	return server != nil && p.Guard.Offers(policy.Call{
		Principal: caller.Principal, Server: server.Config.Name, Environment: server.Config.Environment, Tool: mcp.MethodListRoots, Risk: activity.OperationWrite,
	})
}

// callInstance sends a request to the instance of a server that is the caller's.
func (p *Proxy) callInstance(ctx context.Context, caller *Caller, shared *upstream.Server, method string, params json.RawMessage, peer mcp.Peer) (json.RawMessage, error) {
	server, err := p.instanceFor(ctx, caller, shared)
	if err != nil {
		return nil, err
	}
	return server.Call(ctx, method, params, peer)
}

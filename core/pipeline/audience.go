package pipeline

import (
	"encoding/json"
	"sync"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/call"
	"mcpproxy/core/config"
	"mcpproxy/core/mcp"
)

// audience knows which clients may get what a server says outside any request.
type audience struct {
	mu        sync.RWMutex
	listeners map[*Listener]struct{}
	// soleCaller has, by server, the key of the only principal that has called it, or "" after a second one.
	soleCaller map[string]string
}

// ToolsChanged tells the clients whose tool list may have changed with a server's tools.
// An empty name stands for any server, the settings and the policy.
func (p *Pipeline) ToolsChanged(server string) {
	p.broadcast(server, mcp.NotifyToolsChanged, nil, func(l *Listener) bool {
		return server == "" || l.caller.Scope.Server != "" || p.View(l.caller).Mode() == config.RoutingDirect
	})
}

// broadcast notifies the listeners that are concerned and may know of the server, if one is named.
func (p *Pipeline) broadcast(server, method string, params json.RawMessage, concerns func(*Listener) bool) {
	p.audience.mu.RLock()
	defer p.audience.mu.RUnlock()
	for l := range p.audience.listeners {
		if concerns(l) && (server == "" || p.View(l.caller).Server(server) != nil) {
			l.deliver(method, params)
		}
	}
}

// OnServerNotification passes on a notification that belongs to no call.
func (p *Pipeline) OnServerNotification(server, method string, params json.RawMessage) {
	showsServer := func(l *Listener) bool { return l.caller.Scope.Server == server }
	var concerns func(*Listener) bool
	switch task := relatedTask(method, params); {
	case method == mcp.NotifyToolsChanged:
		// The catalog says so once it has the new list.
		return
	case task != "":
		principal := p.tasks.principals(task)[server]
		concerns = func(l *Listener) bool { return l.caller.Principal.Key() == principal }
	case method == mcp.NotifyPromptsChanged || method == mcp.NotifyResourcesChanged:
		concerns = showsServer
	case method == mcp.NotifyResourceUpdated:
		uri := rawjson.GetString(params, "uri")
		concerns = func(l *Listener) bool { return showsServer(l) && l.follows(uri) }
	default:
		// A log message or an unknown notification may well be about an earlier call.
		sole, called := p.audience.callerOf(server)
		concerns = func(l *Listener) bool {
			return showsServer(l) && (!called || l.caller.Principal.IsOwner() || l.caller.Principal.Key() == sole)
		}
	}
	p.broadcast(server, method, params, concerns)
}

func (a *audience) callerOf(server string) (sole string, called bool) {
	a.mu.RLock()
	defer a.mu.RUnlock()
	sole, called = a.soleCaller[server]
	return sole, called
}

// noteCaller comes before each call to a server.
func (a *audience) noteCaller(principal *call.Principal, server string) {
	key := principal.Key()
	if sole, called := a.callerOf(server); called && (sole == "" || sole == key) {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if sole, called := a.soleCaller[server]; called && sole != key {
		key = ""
	}
	if a.soleCaller == nil {
		a.soleCaller = map[string]string{}
	}
	a.soleCaller[server] = key
}

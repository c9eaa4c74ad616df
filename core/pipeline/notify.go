package pipeline

import (
	"encoding/json"
	"strings"
	"sync"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/call"
	"mcpproxy/core/config"
	"mcpproxy/core/mcp"
	"mcpproxy/core/upstream"
)

const (
	maxSubscriptions = 1_000
	maxSubscribedURI = 8 << 10
)

// Listener passes a client the notifications that belong to none of its requests.
type Listener struct {
	pipeline *Pipeline
	// caller is guarded by the audience's lock.
	caller  *Caller
	deliver func(method string, params json.RawMessage)

	mu sync.Mutex
	// subscribed has the server that each URI was subscribed with. It is nil after Close.
	subscribed map[string]*upstream.Server
}

// Listen passes deliver what the caller may be told, until Close. deliver must not block.
func (p *Pipeline) Listen(caller *Caller, deliver func(method string, params json.RawMessage)) *Listener {
	l := &Listener{pipeline: p, caller: caller, deliver: deliver, subscribed: map[string]*upstream.Server{}}
	p.audience.mu.Lock()
	defer p.audience.mu.Unlock()
	if p.audience.listeners == nil {
		p.audience.listeners = map[*Listener]struct{}{}
	}
	p.audience.listeners[l] = struct{}{}
	return l
}

// SetCaller replaces the caller, whose client may have come back with a renewed token.
func (l *Listener) SetCaller(caller *Caller) {
	l.pipeline.audience.mu.Lock()
	defer l.pipeline.audience.mu.Unlock()
	l.caller = caller
}

// Close ends the listener's subscriptions too, and its session's instances of servers.
func (l *Listener) Close() {
	audience := &l.pipeline.audience
	audience.mu.Lock()
	delete(audience.listeners, l)
	caller := l.caller
	audience.mu.Unlock()

	l.mu.Lock()
	subscribed := l.subscribed
	l.subscribed = nil
	l.mu.Unlock()
	for uri, server := range subscribed {
		server.Unsubscribe(uri)
	}
	if caller.SessionID != "" {
		l.pipeline.options.Pool.Release(caller.SessionID)
	}
}

// CheckSubscription says why the listener cannot take one more subscription.
func (l *Listener) CheckSubscription(uri string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.subscribed) >= maxSubscriptions || uri == "" || len(uri) > maxSubscribedURI {
		return mcp.Errorf(mcp.CodeInvalidParams, "a subscription needs a uri of at most %d KB, and a client may have %d", maxSubscribedURI>>10, maxSubscriptions)
	}
	return nil
}

// keep notes a subscription that a server has taken. It undoes one that is now too many.
func (l *Listener) keep(uri string, server *upstream.Server) {
	l.mu.Lock()
	surplus := l.subscribed[uri]
	if l.subscribed == nil {
		surplus = server
	} else {
		l.subscribed[uri] = server
	}
	l.mu.Unlock()
	if surplus != nil {
		surplus.Unsubscribe(uri)
	}
}

// Unsubscribe ends a subscription. Other clients keep their subscriptions to the resource.
func (l *Listener) Unsubscribe(uri string) {
	l.mu.Lock()
	server := l.subscribed[uri]
	delete(l.subscribed, uri)
	l.mu.Unlock()
	if server != nil {
		server.Unsubscribe(uri)
	}
}

// follows allows for an update of a part of the resource that was subscribed to.
func (l *Listener) follows(updated string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for uri := range l.subscribed {
		if rest, ok := strings.CutPrefix(updated, uri); ok && (rest == "" || strings.HasSuffix(uri, "/") || strings.ContainsAny(rest[:1], "/?#")) {
			return true
		}
	}
	return false
}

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

// broadcast notifies the listeners that are concerned and may hear it from the server, if one is named.
func (p *Pipeline) broadcast(server, method string, params json.RawMessage, concerns func(*Listener) bool) {
	p.audience.mu.RLock()
	defer p.audience.mu.RUnlock()
	for l := range p.audience.listeners {
		if concerns(l) && (server == "" || p.View(l.caller).MayHear(server, method, params)) {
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

// fromSession passes on what one session's process of a server says outside any call.
func (p *Pipeline) fromSession(server, session string) func(method string, params json.RawMessage) {
	return func(method string, params json.RawMessage) {
		p.broadcast(server, method, params, func(l *Listener) bool {
			concerns := l.caller.Scope.Server == server && method != mcp.NotifyToolsChanged || relatedTask(method, params) != ""
			return concerns && l.caller.session().ID == session
		})
	}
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

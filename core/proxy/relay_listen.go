package proxy

import (
	"context"
	"encoding/json"
	"strings"
	"sync"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/config"
	"mcpproxy/core/mcp"
	"mcpproxy/core/upstream"
)

const (
	maxSubscriptions = 1_000
	maxSubscribedURI = 8 << 10
)

// Listener is a client's ear for the notifications that belong to none of its requests.
type Listener struct {
	proxy *Proxy
	// caller is guarded by the relay's lock.
	caller  *Caller
	deliver func(method string, params json.RawMessage)

	mu     sync.Mutex
	closed bool
	// subscribed has the server that each URI was subscribed with.
	subscribed map[string]*upstream.Server
}

// Listen passes deliver what the caller may hear, until Close. deliver must not block.
func (p *Proxy) Listen(caller *Caller, deliver func(method string, params json.RawMessage)) *Listener {
	l := &Listener{proxy: p, caller: caller, deliver: deliver}
	p.relay.mu.Lock()
	defer p.relay.mu.Unlock()
	if p.relay.listeners == nil {
		p.relay.listeners = map[*Listener]struct{}{}
	}
	p.relay.listeners[l] = struct{}{}
	return l
}

// HearAs replaces the caller, whose client may have come back with a renewed token.
func (l *Listener) HearAs(caller *Caller) {
	l.proxy.relay.mu.Lock()
	defer l.proxy.relay.mu.Unlock()
	l.caller = caller
}

// Close ends the listener's subscriptions too, and its session's instance of a server.
func (l *Listener) Close() {
	relay := &l.proxy.relay
	relay.mu.Lock()
	delete(relay.listeners, l)
	caller := l.caller
	relay.mu.Unlock()

	l.mu.Lock()
	subscribed := l.subscribed
	l.subscribed, l.closed = nil, true
	l.mu.Unlock()
	for uri, server := range subscribed {
		server.Unsubscribe(uri)
	}
	if caller.Scope.Server == "" {
		return
	}
	if server := l.proxy.Pool.Get(caller.Scope.Server); server != nil {
		server.Release(caller.SessionID)
	}
}

// Subscribe asks for the updates of a resource.
func (l *Listener) Subscribe(ctx context.Context, caller *Caller, uri string) error {
	if caller.Scope.Server == "" {
		return mcp.Errorf(mcp.CodeMethodNotFound, "this endpoint offers tools only; /mcp/s/NAME has a server's resources")
	}
	l.mu.Lock()
	full := len(l.subscribed) >= maxSubscriptions
	l.mu.Unlock()
	if full || uri == "" || len(uri) > maxSubscribedURI {
		return mcp.Errorf(mcp.CodeInvalidParams, "a subscription needs a uri of at most %d KB, and a client may have %d", maxSubscribedURI>>10, maxSubscriptions)
	}
	_, server, err := l.proxy.readyServer(ctx, caller, caller.Scope.Server)
	if err == nil {
		server, err = l.proxy.instanceFor(ctx, caller, server)
	}
	if err != nil {
		return err
	}
	if err := server.Subscribe(ctx, uri); err != nil {
		return err
	}
	l.mu.Lock()
	surplus := l.subscribed[uri]
	switch {
	case l.closed:
		surplus = server
	case l.subscribed == nil:
		l.subscribed = map[string]*upstream.Server{uri: server}
	default:
		l.subscribed[uri] = server
	}
	l.mu.Unlock()
	if surplus != nil {
		surplus.Unsubscribe(uri)
	}
	return nil
}

// Unsubscribe undoes Subscribe. Other clients keep their subscriptions to the resource.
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

// ToolsChanged tells the clients whose tool list may have changed with a server's tools.
// An empty name stands for any server, the settings and the policy.
func (p *Proxy) ToolsChanged(server string) {
	cfg := p.Catalog.Snapshot().Config
	p.relay.broadcast(mcp.NotifyToolsChanged, nil, func(l *Listener) bool {
		listsServerTools := l.caller.Scope.Server != "" || l.caller.Scope.mode(cfg) == config.RoutingDirect
		return server == "" || listsServerTools && p.visibleServer(l.caller, server) != nil
	})
}

// OnServerNotification passes on a notification that belongs to no call.
func (p *Proxy) OnServerNotification(server, method string, params json.RawMessage) {
	showsServer := func(l *Listener) bool { return l.caller.Scope.Server == server }
	var concerns func(*Listener) bool
	switch task := relatedTask(method, params); {
	case method == mcp.NotifyToolsChanged:
		// The catalog says so once it has the new list.
		return
	case task != "":
		owner := p.relay.tasks.owners(task)[server]
		concerns = func(l *Listener) bool { return l.caller.Principal.Key() == owner }
	case method == mcp.NotifyPromptsChanged || method == mcp.NotifyResourcesChanged:
		concerns = showsServer
	case method == mcp.NotifyResourceUpdated:
		uri := rawjson.GetString(params, "uri")
		concerns = func(l *Listener) bool { return showsServer(l) && l.follows(uri) }
	default:
		// A log message or an unknown notification may well be about an earlier call.
		sole, called := p.relay.callerOf(server)
		concerns = func(l *Listener) bool {
			return showsServer(l) && (!called || l.caller.Principal.IsOwner() || l.caller.Principal.Key() == sole)
		}
	}
	p.relay.broadcast(method, params, func(l *Listener) bool { return concerns(l) && p.visibleServer(l.caller, server) != nil })
}

func (r *relay) broadcast(method string, params json.RawMessage, concerns func(*Listener) bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for l := range r.listeners {
		if concerns(l) {
			l.deliver(method, params)
		}
	}
}

func (r *relay) callerOf(server string) (sole string, called bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	sole, called = r.soleCaller[server]
	return sole, called
}

// noteCaller comes before each call to a server.
func (r *relay) noteCaller(caller *Caller, server string) {
	key := caller.Principal.Key()
	if sole, called := r.callerOf(server); called && (sole == "" || sole == key) {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if sole, called := r.soleCaller[server]; called && sole != key {
		key = ""
	}
	if r.soleCaller == nil {
		r.soleCaller = map[string]string{}
	}
	r.soleCaller[server] = key
}

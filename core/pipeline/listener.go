package pipeline

import (
	"encoding/json"
	"strings"
	"sync"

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

// Close ends the listener's subscriptions too, and its session's instance of a server.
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
	if caller.Scope.Server == "" {
		return
	}
	if server := l.pipeline.options.Pool.Get(caller.Scope.Server); server != nil {
		server.Release(caller.SessionID)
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

package server

import (
	"bytes"
	"encoding/json"
	"slices"
	"sync"

	"mcpproxy/core/builtin"
	"mcpproxy/core/config"
	"mcpproxy/core/mcp"
	"mcpproxy/core/pipeline"
)

// listener is a pipeline.Listener that also follows the built-in tools. Which of those are listed depends on the servers'
// tools, so it hears of every change as a client of /mcp/all would, and passes on those that change its own list.
type listener struct {
	*pipeline.Listener
	mu     sync.Mutex
	caller pipeline.Caller
	// listed is the built-in tools as the client was last told, and direct says that it lists servers' tools instead.
	listed [][]byte
	direct bool
}

func newListener(p *pipeline.Pipeline, caller pipeline.Caller, deliver func(method string, params json.RawMessage)) *listener {
	l := &listener{caller: caller}
	l.Listener = p.Listen(hearingAll(caller), func(method string, params json.RawMessage) {
		if method != mcp.NotifyToolsChanged || l.listChanged(p) {
			deliver(method, params)
		}
	})
	l.listChanged(p)
	return l
}

func hearingAll(caller pipeline.Caller) *pipeline.Caller {
	caller.Scope.Mode = config.RoutingDirect
	return &caller
}

func (l *listener) SetCaller(caller pipeline.Caller) {
	l.Listener.SetCaller(hearingAll(caller))
	l.mu.Lock()
	defer l.mu.Unlock()
	l.caller = caller
}

// listChanged reports whether the client's list may differ from what it was at the last call.
func (l *listener) listChanged(p *pipeline.Pipeline) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.caller.Scope.Server != "" {
		return true
	}
	view, listed, direct := p.View(&l.caller), l.listed, l.direct
	if l.direct = view.Mode() == config.RoutingDirect; l.direct {
		return true
	}
	l.listed = builtin.List(view)
	return direct || !slices.EqualFunc(listed, l.listed, bytes.Equal)
}

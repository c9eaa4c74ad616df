package server

import (
	"context"
	"encoding/json"
	"time"

	"mcpproxy/core/mcp"
)

// rootsTime is how long a call waits for its session's roots. No person is involved.
const rootsTime = 10 * time.Second

// knownRoots is what a session said, once, since it last announced a change.
type knownRoots struct {
	ready  chan struct{}
	result json.RawMessage
}

func hasRoots(capabilities json.RawMessage) bool {
	return mcp.Allows(capabilities, mcp.MethodListRoots, nil)
}

func (r *sessionRequest) currentRoots(ctx context.Context) json.RawMessage {
	r.mu.Lock()
	known, first := r.roots, r.roots == nil
	if first {
		known = &knownRoots{ready: make(chan struct{})}
		r.roots = known
	}
	r.mu.Unlock()
	if first {
		// Parallel calls wait for this answer, so the end of this call must not cut it off.
		asking, cancel := context.WithTimeout(context.WithoutCancel(ctx), rootsTime)
		defer cancel()
		known.result, _ = r.Request(asking, mcp.MethodListRoots, nil)
		close(known.ready)
	}
	<-known.ready
	return known.result
}

// currentRoots asks with each call, because a stateless client announces no changes.
func (c *statelessCall) currentRoots(ctx context.Context) json.RawMessage {
	roots, _ := c.Request(ctx, mcp.MethodListRoots, nil)
	return roots
}

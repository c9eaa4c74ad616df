package server

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/mcp"
	"mcpproxy/core/pipeline"
)

var errUnanswered = fmt.Errorf("the client did not answer within %.0f minutes", answerTime.Minutes())

func checkLogLevel(level string) error {
	if !slices.Contains(mcp.LogLevels, level) {
		return mcp.Errorf(mcp.CodeInvalidParams, "%q is not a log level; use one of %s", level, strings.Join(mcp.LogLevels, ", "))
	}
	return nil
}

// severeEnough reports whether a log message is at the given level or above.
func severeEnough(message json.RawMessage, level string) bool {
	return slices.Index(mcp.LogLevels, rawjson.GetString(message, "level")) >= slices.Index(mcp.LogLevels, level)
}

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
		r.noteFolders(known.result)
		close(known.ready)
	}
	<-known.ready
	return known.result
}

func (s *session) noteFolders(roots json.RawMessage) {
	folders := pipeline.RootFolders(roots)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.folders = folders
}

func (s *session) rootFolders() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.folders
}

// currentRoots asks with each call, because a stateless client announces no changes.
func (c *statelessCall) currentRoots(ctx context.Context) json.RawMessage {
	roots, _ := c.Request(ctx, mcp.MethodListRoots, nil)
	return roots
}

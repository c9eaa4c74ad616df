package pipeline

import (
	"context"
	"encoding/json"
	"net/url"
	"path/filepath"
	"strings"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/call"
	"mcpproxy/core/upstream"
)

// site is a request's server, if that runs on this machine.
type site struct {
	run   *run
	ctx   context.Context
	known *call.Folders
}

// Folders may ask the client for its roots. The server is then given the very answer that the policy has seen.
func (s *site) Folders() call.Folders {
	if s.known != nil {
		return *s.known
	}
	c := s.run
	var bridge upstream.Bridge
	if c.server.Config.PerSession {
		bridge = c.pipeline.options.Pool.BridgeOf(c.Caller.session())
	}
	s.known = new(c.server.Config.FoldersAmong(bridge.Dir, bridge.Env))
	// A stateless client gives its roots with the call that asked for them.
	for _, answer := range rawjson.Others(rawjson.Get(c.request.Params, "inputResponses")) {
		s.addRoots(answer.Value)
	}
	if shared := c.pipeline.options.Pool.Get(c.server.Config.Name); c.Caller.Roots == nil || shared != nil && !shared.UsesRoots() && !c.server.Config.PerSession {
		return *s.known
	}
	roots, caller := c.Caller.Roots(s.ctx), *c.Caller
	caller.Roots, c.Caller = func(context.Context) json.RawMessage { return roots }, &caller
	s.addRoots(roots)
	return *s.known
}

func (s *site) addRoots(roots json.RawMessage) {
	for _, root := range rawjson.Elements(rawjson.Get(roots, "roots")) {
		if address, err := url.Parse(rawjson.GetString(root, "uri")); err == nil {
			// On Windows a slash comes before the drive.
			for _, path := range []string{address.Path, strings.TrimPrefix(address.Path, "/")} {
				if filepath.IsAbs(path) {
					s.known.Bases = append(s.known.Bases, filepath.Clean(path))
				}
			}
		}
	}
}

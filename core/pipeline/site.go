package pipeline

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mcpproxy/core/activity/target"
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
	s.known = new(s.configured())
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

func (s *site) configured() call.Folders {
	c := s.run
	var bridge upstream.Bridge
	if c.server.Config.PerSession {
		bridge = c.pipeline.options.Pool.BridgeOf(c.Caller.session())
	}
	return c.server.Config.FoldersAmong(bridge.Dir, bridge.Env)
}

func (s *site) addRoots(roots json.RawMessage) {
	s.known.Bases = append(s.known.Bases, RootFolders(roots)...)
}

// RootFolders returns the folders on this machine that an answer to roots/list names.
func RootFolders(roots json.RawMessage) (folders []string) {
	for _, root := range rawjson.Elements(rawjson.Get(roots, "roots")) {
		if folder := target.FromFileURL(rawjson.GetString(root, "uri")); folder != "" {
			folders = append(folders, folder)
		}
	}
	return folders
}

// locate says which file a server on this machine most likely means by a path that is not absolute. It asks the client nothing.
func (s *site) locate(path string) string {
	if server := s.run.server; server == nil || !server.Config.RunsCommand() {
		return path
	}
	folders := s.configured()
	if path == "~" || strings.HasPrefix(path, "~/") {
		return filepath.Join(folders.Home, path[1:])
	}
	// A server that is given folders starts from those, and not from where it runs.
	bases := slices.Concat(folders.Bases[1:], folders.Bases[:1])
	if c := s.run; c.own != nil || c.server.Config.PerSession || c.Caller.Scope.Server != "" {
		bases = slices.Concat(c.Caller.RootFolders, bases)
	}
	for _, sought := range []string{path, filepath.Dir(path)} {
		for _, base := range bases {
			if _, err := os.Lstat(filepath.Join(base, sought)); err == nil {
				return filepath.Join(base, path)
			}
		}
	}
	return filepath.Join(bases[0], path)
}

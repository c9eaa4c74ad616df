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

// site is where a request's server works.
type site struct {
	run *run
	ctx context.Context
	// known has the folders that do not come from roots.
	known *call.Folders
	asked bool
}

// Folders is for a server that runs on this machine.
func (s *site) Folders() call.Folders {
	if s.known == nil {
		s.known = new(s.configured())
	}
	return call.Folders{Home: s.known.Home, Bases: slices.Concat(s.known.Bases, s.roots())}
}

// roots returns the client's folders that the server may work in, and may ask the client for them.
// The server is then given that very answer. A wrapped one asks for itself, and may get others while a call is held.
func (s *site) roots() (folders []string) {
	c := s.run
	// A stateless client gives its roots with the call that asked for them.
	for _, answer := range rawjson.Others(rawjson.Get(c.request.Params, "inputResponses")) {
		folders = append(folders, RootFolders(answer.Value)...)
	}
	if shared := c.pipeline.options.Pool.Get(c.server.Config.Name); c.Caller.Roots == nil || shared != nil && !shared.UsesRoots() && !c.server.Config.PerSession {
		return folders
	}
	if !s.asked || c.own != nil {
		roots, caller := c.Caller.Roots(s.ctx), *c.Caller
		if c.own == nil {
			caller.Roots = func(context.Context) json.RawMessage { return roots }
		}
		caller.RootFolders = RootFolders(roots)
		c.Caller, s.asked = &caller, true
	}
	return append(folders, c.Caller.RootFolders...)
}

// place asks the client nothing once the request is on its way.
func (s *site) place() call.Place {
	c := s.run
	process := c.request.Process
	place := call.Place{Launch: process.Launch, Dir: process.Dir, Roots: process.Roots}
	if c.ticket == nil {
		place.Roots = s.roots()
	}
	if c.own != nil {
		place.Project, place.Folders = c.Caller.Origin.Project, c.Caller.Wrapped.Folders()
	}
	return place
}

func (s *site) configured() call.Folders {
	c := s.run
	var bridge upstream.Bridge
	if c.server.Config.PerSession {
		bridge = c.pipeline.options.Pool.BridgeOf(c.Caller.session())
	}
	folders := c.server.Config.FoldersAmong(bridge.Dir, bridge.Env)
	if c.own != nil {
		folders.Bases = slices.Insert(folders.Bases, 1, c.Caller.Wrapped.Folders()...)
	}
	return folders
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

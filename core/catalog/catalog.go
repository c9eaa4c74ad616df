// Package catalog knows every server's tools, and which of them a person has approved.
package catalog

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tidwall/gjson"

	"mcpproxy/core/builtin/search"
	"mcpproxy/core/call"
	"mcpproxy/core/config"
	"mcpproxy/core/mcp"
	"mcpproxy/core/upstream"
	"mcpproxy/storage/state"
)

// Server is a configured server and its tools. It is shared and never changed.
type Server struct {
	Config config.Server
	// Hello is what the server last said of itself, without instructions that wait for a person.
	Hello mcp.Hello
	// Tools is ordered by name. It is empty unless the server is enabled and trusted.
	Tools []*Tool
	// Listed is Tools in the server's own order.
	Listed []*Tool
	// Index has a document for each of Tools.
	Index *search.Segment
	// Writes, MayDestroy and OpenWorld say whether that is so of any enabled tool.
	Writes, MayDestroy, OpenWorld bool

	definitions []json.RawMessage
	// said is Hello as the server gave it. newInstructions has its instructions while they wait: see asReviewed.
	said            mcp.Hello
	newInstructions *Server
	// keyEnd tells a baseline of instructions from that of the tools.
	keyEnd string
	// connection is set for a wrapped server, which the pool does not know.
	connection call.Connection
	direct     func() map[string]*Tool
}

// Tool returns the tool with the given name, or nil.
func (s *Server) Tool(name string) *Tool {
	if i, found := slices.BinarySearchFunc(s.Tools, name, func(t *Tool, name string) int { return strings.Compare(t.Name, name) }); found {
		return s.Tools[i]
	}
	return nil
}

func newServer(entry config.Server, definitions []json.RawMessage) *Server {
	s := &Server{Config: entry, definitions: definitions}
	for _, definition := range definitions {
		if tool := newTool(entry, definition); tool != nil {
			s.add(tool)
		}
	}
	s.Tools = slices.SortedFunc(slices.Values(s.Listed), func(a, b *Tool) int { return cmp.Compare(a.Name, b.Name) })
	return s
}

// IsWrapped reports whether the server is a client's own. It has no Index, and is offered to nobody else.
func (s *Server) IsWrapped() bool { return s.Config.Transport() == config.Wrap }

func (s *Server) add(tool *Tool) {
	s.Listed = append(s.Listed, tool)
	if tool.Enabled {
		s.Writes = s.Writes || tool.Risk != call.Read
		s.MayDestroy = s.MayDestroy || tool.MayDestroy
		s.OpenWorld = s.OpenWorld || tool.OpenWorld
	}
}

// Lists reports whether Tools was built from these definitions.
func (s *Server) Lists(definitions []json.RawMessage) bool {
	// Every call asks, and nearly always about the very same slice.
	if len(definitions) > 0 && len(definitions) == len(s.definitions) && &definitions[0] == &s.definitions[0] {
		return true
	}
	return (definitions == nil) == (s.definitions == nil) && slices.EqualFunc(s.definitions, definitions, func(a, b json.RawMessage) bool { return bytes.Equal(a, b) })
}

// Snapshot is the catalog at one moment. It is shared and never changed.
type Snapshot struct {
	Config *config.Config
	// Servers is ordered by name.
	Servers []*Server
}

// Server returns the server with the given name, or nil.
func (s *Snapshot) Server(name string) *Server {
	if i, found := s.find(name); found {
		return s.Servers[i]
	}
	return nil
}

func (s *Snapshot) find(name string) (int, bool) {
	return slices.BinarySearchFunc(s.Servers, name, func(s *Server, name string) int { return strings.Compare(s.Config.Name, name) })
}

// DirectTool returns the tool that DirectName gives this name, or nil.
func (s *Snapshot) DirectTool(name string) *Tool {
	for _, server := range s.Servers {
		if server.IsWrapped() {
			continue
		}
		if tool := server.direct()[name]; tool != nil {
			return tool
		}
	}
	return nil
}

// Options are what a catalog draws on and reports to.
type Options struct {
	State *state.DB
	Pool  *upstream.Pool
	// OnChange follows every change to a server's tools or settings; "" stands for all servers.
	OnChange func(server string)
	// OnBlocked reports new and changed tools, once each, when they begin to wait for a person.
	OnBlocked func(server string, tools []string)
	// OnWrapped reports a client's own server when it is first seen.
	OnWrapped func(server config.Wrapped)
}

// Catalog follows the config and the servers.
type Catalog struct {
	options   Options
	baselines state.Table[state.Baseline]
	changing  sync.Mutex
	current   atomic.Pointer[Snapshot]
	// wrapped is guarded by changing.
	wrapped map[config.Wrapped]*wrapped
}

func Open(options Options) (*Catalog, error) {
	c := &Catalog{options: options, baselines: options.State.Baselines()}
	c.current.Store(&Snapshot{Config: new(config.Config)})
	return c, c.loadWrapped()
}

func (c *Catalog) Snapshot() *Snapshot { return c.current.Load() }

func (c *Catalog) Configure(cfg *config.Config) {
	c.changing.Lock()
	c.configure(cfg)
	c.changing.Unlock()
	c.options.OnChange("")
}

func (c *Catalog) configure(cfg *config.Config) {
	previous, next := c.Snapshot(), &Snapshot{Config: cfg}
	for _, entry := range c.withWrapped(cfg.Servers) {
		old := previous.Server(entry.Name)
		if old != nil && !old.IsWrapped() && entry.Transport() != config.Wrap && cfg.QuarantineEnabled == previous.Config.QuarantineEnabled && sameToolSettings(old.Config, entry) && c.isCurrent(old, entry) {
			kept := *old
			kept.Config = entry
			next.Servers = append(next.Servers, &kept)
		} else {
			next.Servers = append(next.Servers, c.describe(entry, cfg.QuarantineEnabled, old))
		}
	}
	slices.SortFunc(next.Servers, func(a, b *Server) int { return strings.Compare(a.Config.Name, b.Config.Name) })
	c.current.Store(next)
}

// sameToolSettings compares what newTool reads of a server.
func sameToolSettings(a, b config.Server) bool {
	return slices.Equal(a.EnabledTools, b.EnabledTools) && slices.Equal(a.DisabledTools, b.DisabledTools) && maps.Equal(a.ToolRisks, b.ToolRisks)
}

// Refresh reads a server's tools again.
func (c *Catalog) Refresh(name string) {
	c.changing.Lock()
	server := c.Snapshot().Server(name)
	changed := server != nil && !server.IsWrapped() && !c.isCurrent(server, server.Config)
	if changed {
		c.rebuild(server)
	}
	c.changing.Unlock()
	if changed {
		c.options.OnChange(name)
	}
}

func (c *Catalog) rebuild(server *Server) {
	next := *c.Snapshot()
	i, _ := next.find(server.Config.Name)
	next.Servers = slices.Clone(next.Servers)
	next.Servers[i] = c.describe(server.Config, next.Config.QuarantineEnabled, server)
	c.current.Store(&next)
}

// definitions is nil, not empty, until a running server has answered.
func (c *Catalog) definitions(entry config.Server) []json.RawMessage {
	if running := c.options.Pool.Get(entry.Name); running != nil && entry.Enabled && !entry.Quarantined {
		return running.Tools()
	}
	return nil
}

// hello is empty until a running server has answered. It outlasts a connection.
func (c *Catalog) hello(entry config.Server) (hello mcp.Hello) {
	if running := c.options.Pool.Get(entry.Name); running != nil && entry.Enabled && !entry.Quarantined {
		hello = running.Hello()
	}
	return hello
}

// isCurrent reports whether s was built from what its server says now.
func (c *Catalog) isCurrent(s *Server, entry config.Server) bool {
	return s.Lists(c.definitions(entry)) && reflect.DeepEqual(s.said, c.hello(entry))
}

// describe builds a server's entry, keeping the previous one's index while the tools are the same.
func (c *Catalog) describe(entry config.Server, review bool, previous *Server) *Server {
	if entry.Transport() == config.Wrap {
		return c.describeWrapped(entry, review)
	}
	s := newServer(entry, c.definitions(entry))
	s.said = c.hello(entry)
	if s.Hello = s.said; review && s.said.Version != "" {
		if s.newInstructions = c.waitingInstructions(entry, s.said.Instructions, true); s.newInstructions != nil {
			s.Hello.Instructions = ""
		}
	}
	if review && s.definitions != nil {
		c.compareWithBaseline(s)
	}
	s.direct = sync.OnceValue(func() map[string]*Tool {
		byName := make(map[string]*Tool, len(s.Tools))
		for _, tool := range s.Tools {
			byName[DirectName(tool.Server, tool.Name)] = tool
		}
		return byName
	})
	if previous != nil && !previous.IsWrapped() && previous.Lists(s.definitions) {
		s.Index = previous.Index
		return s
	}
	documents := make([]search.Document, len(s.Tools))
	for i, tool := range s.Tools {
		documents[i] = search.Describe(entry.Name, gjson.ParseBytes(tool.Definition))
	}
	s.Index = search.NewSegment(documents)
	return s
}

func (c *Catalog) Connection(s *Server) call.Connection {
	switch {
	case s.Config.Quarantined:
		return call.Connection{State: call.ServerQuarantined}
	case !s.Config.Enabled:
		return call.Connection{State: call.ServerDisabled}
	case s.IsWrapped():
		return s.connection
	case s.Config.Problem != "":
		return call.Connection{State: call.ServerFailed, LastError: s.Config.Problem}
	}
	running := c.options.Pool.Get(s.Config.Name)
	if running == nil {
		return call.Connection{State: call.ServerStopped}
	}
	status := running.Status()
	// A server is ready only once its tools can be found.
	if (status.State == call.ServerReady || status.State == call.ServerIdle) && !s.Lists(running.Tools()) {
		status.State = call.ServerConnecting
	}
	return status
}

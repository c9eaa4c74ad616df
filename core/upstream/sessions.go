package upstream

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"time"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/call"
	"mcpproxy/core/config"
	"mcpproxy/core/mcp"
	"mcpproxy/storage/state"
)

// A server with per_session has no process of its own. Each client's session gets one at its first call, as if the
// client had started it. Until then the server's tools are those that it last listed.

const (
	// maxSessions is the number of sessions that may have a process of one server at a time.
	maxSessions = 64
	// relearnGap is how long a run for a server's tools that has failed is not repeated for the same session.
	relearnGap = time.Minute
)

var errUnknownBridge = errors.New("MCPProxy does not know this client's folder and variables; restart the client")

// Bridge is where a client runs `mcpproxy stdio`, and so would have run its servers.
type Bridge struct {
	Dir string
	Env []string
}

// OpenBridge notes a bridge until leave is called, which ends its processes.
func (p *Pool) OpenBridge(id string, bridge Bridge) (leave func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.bridges[id] = bridge
	return func() {
		p.mu.Lock()
		delete(p.bridges, id)
		p.mu.Unlock()
		p.Release(id)
	}
}

// bridge is the zero Bridge unless the server is one bridge's instance.
func (s *Server) bridge() Bridge {
	if s.client == nil {
		return Bridge{}
	}
	return s.client.bridge
}

// Session is who a process is for.
type Session struct {
	// ID is a bridge's if IsBridge is set. A bridge says when it has gone; others' processes also end when they are idle.
	ID       string
	IsBridge bool
	// Roots returns the result of roots/list, or nil. It is nil for a client with none.
	Roots func() json.RawMessage
	// RootsCostly says that each use of Roots asks the client.
	RootsCostly bool
	// Notify receives what the process says outside any call. It must not block.
	Notify func(method string, params json.RawMessage)
}

// standsBy reports whether the server runs only for sessions. The caller holds the lock.
func (s *Server) standsBy() bool { return s.settings.PerSession && s.client == nil }

// standBy takes the place of a connection, until the server is restarted or stopped.
func (s *Server) standBy(ctx context.Context, settings config.Server) {
	known, found, err := s.pool.options.Known.Get(s.name)
	if err != nil {
		s.log.printf("cannot read what it last listed: %v", err)
	}
	s.update(ctx, func() {
		// A restart by a person keeps the tools on show, but has them listed again.
		isRestart := s.tools.byName != nil
		s.status, s.learning = call.Connection{State: call.ServerIdle}, nil
		if found && known.Launch == launchDigest(settings) && !isRestart {
			s.hello = mcp.Hello{Version: known.Version, Capabilities: rawOrNil(known.Capabilities), ServerInfo: rawOrNil(known.ServerInfo), Instructions: known.Instructions}
			definitions := make([]json.RawMessage, len(known.Tools))
			for i, definition := range known.Tools {
				definitions[i] = json.RawMessage(definition)
			}
			s.tools, s.learning = toolList{}.with(definitions...), learned
		}
	})
	s.announce()
	s.settle(ctx, nil)
	<-ctx.Done()
}

func rawOrNil(text string) json.RawMessage {
	if text == "" {
		return nil
	}
	return json.RawMessage(text)
}

func launchDigest(settings config.Server) string {
	return fmt.Sprintf("%x", sha256.Sum256(rawjson.Canonical(rawjson.Marshal(settings.Launch))))
}

// with returns a list that also has those of the definitions whose names are new to it.
func (l toolList) with(definitions ...json.RawMessage) toolList {
	grown := toolList{definitions: append([]json.RawMessage{}, l.definitions...), byName: map[string]json.RawMessage{}}
	maps.Copy(grown.byName, l.byName)
	for _, definition := range definitions {
		if name := rawjson.GetString(definition, "name"); grown.byName[name] == nil {
			grown.definitions, grown.byName[name] = append(grown.definitions, definition), definition
		}
	}
	return grown
}

// statusOfInstances is that of the process that is doing best, or else how the last one fared. The caller holds the lock.
func (s *Server) statusOfInstances() call.Connection {
	best := s.status
	for _, own := range s.instances {
		if status := own.Status(); status.State == call.ServerReady || status.State == call.ServerConnecting && best.State != call.ServerReady {
			best = status
		}
	}
	return best
}

// follow takes in the state of an instance. The server's tools are the instance's, and those that only other instances have.
func (s *Server) follow(own *Server) {
	status, hello, tools := own.Status(), own.Hello(), toolList{}.with(own.Tools()...)
	s.mu.Lock()
	if !slices.Contains(s.instances, own) {
		s.mu.Unlock()
		return
	}
	switch status.State {
	case call.ServerReady:
		for _, other := range s.instances {
			tools = tools.with(other.Tools()...)
		}
		s.status, s.hello, s.tools, s.learning = call.Connection{State: call.ServerIdle}, hello, tools, learned
		s.remember()
	case call.ServerFailed:
		s.status = status
	default:
	}
	s.mu.Unlock()
	s.announce()
}

// remember stores the server's tools if they have changed. The caller holds the lock.
func (s *Server) remember() {
	known := state.KnownServer{
		Launch: launchDigest(s.settings), Version: s.hello.Version, Capabilities: string(s.hello.Capabilities),
		ServerInfo: string(s.hello.ServerInfo), Instructions: s.hello.Instructions,
	}
	for _, definition := range s.tools.definitions {
		known.Tools = append(known.Tools, string(definition))
	}
	if stored, _, _ := s.pool.options.Known.Get(s.name); !reflect.DeepEqual(stored, known) {
		if err := s.pool.options.Known.Put(s.name, known); err != nil {
			s.log.printf("cannot keep its list of tools: %v", err)
		}
	}
}

// ForSession returns a session's own instance, once that is ready, and starts it if need be. The error matches ErrNotSent.
func (s *Server) ForSession(ctx context.Context, session Session) (*Server, error) {
	s.mu.Lock()
	own := s.instanceOf(session.ID)
	s.mu.Unlock()
	var roots json.RawMessage
	if session.Roots != nil && (own == nil || !session.RootsCostly || own.UsesRoots()) {
		roots = session.Roots()
	}
	own, err := s.start(session, session.ID, roots)
	if err == nil {
		_, err = own.connection(ctx)
	}
	if err != nil {
		return nil, s.explain(err)
	}
	if roots != nil {
		own.changeRoots(ctx, roots)
	}
	return own, nil
}

func (s *Server) instanceOf(id string) *Server {
	if i := slices.IndexFunc(s.instances, func(own *Server) bool { return own.client.id == id }); i >= 0 {
		return s.instances[i]
	}
	return nil
}

// start returns the instance with an id, which it starts for the session if there is none.
func (s *Server) start(session Session, id string, roots json.RawMessage) (*Server, error) {
	// The pool's lock comes first, and keeps the bridge from leaving before its instance can be found.
	s.pool.mu.RLock()
	defer s.pool.mu.RUnlock()
	bridge, isOpen := s.pool.bridges[session.ID]
	idleTime := sessionIdleTime
	if session.IsBridge {
		idleTime = math.MaxInt64
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch own := s.instanceOf(id); {
	case own != nil:
		own.client.idle.Reset(idleTime)
		return own, nil
	case s.lifetime.Err() != nil || !s.standsBy():
		return nil, unsent{errStopped}
	case session.IsBridge && !isOpen:
		return nil, unsent{errUnknownBridge}
	case len(s.instances) >= maxSessions:
		return nil, unsent{fmt.Errorf("it is running for %d sessions, which is the limit; close one, or turn per_session off", maxSessions)}
	}
	if roots == nil {
		roots = noRoots
	}
	own := s.newInstance(RootsClient{ID: id, Roots: roots, Notify: session.Notify})
	own.client.parent, own.client.bridge = s, bridge
	own.client.idle = time.AfterFunc(idleTime, func() { s.releaseIfIdle(own) })
	s.instances = append(s.instances, own)
	s.pool.running.Go(own.run)
	return own, nil
}

// learning is a run of a server that lasts only until it has listed its tools.
type learning struct {
	session string
	began   time.Time
	done    chan struct{}
}

// learned stands for a run that has succeeded.
var learned = func() *learning {
	l := &learning{done: make(chan struct{})}
	close(l.done)
	return l
}()

// Learn sees to it that the tools of a server that runs only for sessions are known, by a run in a session's
// folder if they are not. It returns when the run began, and a channel that is closed when it has ended, well or badly.
func (s *Server) Learn(session Session) (began time.Time, done <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.standsBy() || s.starting {
		return learned.began, learned.done
	}
	if l := s.learning; l != nil {
		select {
		case <-l.done:
			if l == learned || l.session == session.ID && time.Since(l.began) < relearnGap {
				return l.began, l.done
			}
		default:
			return l.began, l.done
		}
	}
	l := &learning{session: session.ID, began: time.Now(), done: make(chan struct{})}
	s.learning, session.Notify = l, func(string, json.RawMessage) {}
	go func() {
		defer close(l.done)
		// The run does not end with the session: that could undo a first install.
		if own, err := s.start(session, rand.Text(), nil); err == nil {
			_ = own.Await(s.lifetime)
			s.pool.Release(own.client.id)
			<-own.ended
		}
	}()
	return l.began, l.done
}

// BridgeOf returns where a session's processes are started. It is empty for a session without a bridge.
func (p *Pool) BridgeOf(session Session) Bridge {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.bridges[session.ID]
}

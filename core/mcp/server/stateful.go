package server

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/mcp"
	"mcpproxy/core/pipeline"
)

var emptyObject = json.RawMessage("{}")

func (s *Server) initialize(x *exchange, request mcp.Message) {
	caller := x.caller(rawjson.GetString(request.Params, "clientInfo", "name"), rawjson.GetString(request.Params, "clientInfo", "version"))
	said := handshake{rawjson.GetString(request.Params, "protocolVersion"), caller.ClientName, caller.ClientVersion, rawjson.Get(request.Params, "capabilities")}
	if len(said.capabilities) > maxCapabilities {
		x.refuse(http.StatusBadRequest, request.ID, "the client's capabilities are over the limit of %d KB", maxCapabilities>>10)
		return
	}
	if !mcp.Supported(said.version) || mcp.Stateless(said.version) {
		said.version = mcp.HandshakeVersion
	}
	// The bridge must learn of a restart, since it restores more than the id could say.
	if caller.SessionID = rand.Text(); !x.fromBridge() {
		caller.SessionID = said.sessionID(s.run, x.principal, x.scope)
	}
	hello, err := s.hello(x.request.Context(), &caller, said.version)
	if err == nil {
		err = s.open(newSession(caller, said))
	}
	if err != nil {
		x.fail(http.StatusOK, request.ID, err)
		return
	}
	x.w.Header().Set(mcp.HeaderSession, caller.SessionID)
	x.succeed(request.ID, introduction(hello, nil,
		rawjson.Member{Name: "protocolVersion", Value: rawjson.Marshal(said.version)}, rawjson.Member{Name: "serverInfo", Value: hello.ServerInfo}))
}

func newSession(caller pipeline.Caller, said handshake) *session {
	opened := &session{principal: caller.Principal.Key(), caller: caller, version: said.version, capabilities: emptyObject, lastUsed: time.Now()}
	if isObject(said.capabilities) {
		opened.capabilities = bytes.Clone(said.capabilities)
		opened.hasRoots = hasRoots(said.capabilities)
	}
	return opened
}

func (s *Server) open(opened *session) error {
	opened.listener = newListener(s.pipeline, opened.caller, opened.announce)
	err := s.sessions.add(opened)
	if err != nil {
		opened.end()
	}
	return err
}

// findSession answers the request itself when it returns nil.
// Another principal's session looks the same as one that never was.
func (s *Server) findSession(x *exchange) *session {
	id := x.request.Header.Get(mcp.HeaderSession)
	if id == "" {
		return newSession(x.caller("", ""), handshake{version: x.version()})
	}
	found := s.sessions.find(x.principal.Key(), id)
	if found == nil && !x.fromBridge() {
		found = s.takeUp(x, id)
	}
	if found != nil && found.caller.Scope == x.scope {
		return found
	}
	// The Go SDK takes a JSON-RPC error for the failure of one request, and would keep the dead session.
	http.Error(x.w, "the session has ended, or is not this client's; send initialize again", http.StatusNotFound)
	return nil
}

// takeUp opens a session of an earlier run again, or returns nil.
func (s *Server) takeUp(x *exchange, id string) *session {
	said, ok := earlierHandshake(id, s.run, x.principal, x.scope)
	if !ok {
		return nil
	}
	// A client that comes back sends several requests at once, and ending a twin would end what the first has begun.
	s.takingUp.Lock()
	defer s.takingUp.Unlock()
	if found := s.sessions.find(x.principal.Key(), id); found != nil {
		return found
	}
	caller := x.caller(said.clientName, said.clientVersion)
	caller.SessionID = id
	opened := newSession(caller, said)
	if opened.takenUp = true; s.open(opened) != nil {
		return nil
	}
	opened.announce(mcp.NotifyToolsChanged, nil)
	return opened
}

func (s *Server) serveSessionStream(x *exchange) {
	session := s.findSession(x)
	switch {
	case session == nil:
	case !x.takesEvents:
		x.refuse(http.StatusNotAcceptable, nil, "GET opens an event stream; send Accept: text/event-stream")
	default:
		caller := session.caller
		caller.Principal = x.principal
		session.listener.SetCaller(caller)
		ended, leave := session.listenOn(&x.stream)
		defer leave()
		x.keepAlive(0)
		x.holdOpen(ended)
		// Many clients end a bridge with a signal, which leaves it no time for DELETE.
		if x.fromBridge() && x.request.Context().Err() != nil {
			s.sessions.delete(session)
		}
	}
}

func (s *Server) serveInSession(x *exchange, m mcp.Message) {
	session := s.findSession(x)
	if session == nil {
		return
	}
	if !m.IsRequest() {
		session.receive(m)
		x.w.WriteHeader(http.StatusAccepted)
		return
	}
	x.keepAlive(heartbeatTime)
	switch result, err := s.runInSession(x, session, m); {
	case errors.Is(err, errCancelled):
		x.finishSilently()
	case err != nil:
		x.fail(http.StatusOK, m.ID, err)
	default:
		x.succeed(m.ID, result)
	}
}

// serveBatch runs the requests of a batch side by side, and answers them together.
func (s *Server) serveBatch(x *exchange, parts []json.RawMessage) {
	if len(parts) == 0 || len(parts) > maxBatch || mcp.Stateless(x.version()) {
		x.refuse(http.StatusBadRequest, nil, "a batch holds 1 to %d messages, and version %s has none", maxBatch, mcp.StatelessVersion)
		return
	}
	session := s.findSession(x)
	if session == nil {
		return
	}
	var running sync.WaitGroup
	responses := make([][]byte, len(parts))
	for i, part := range parts {
		switch m, failure := mcp.ParseFromClient(part); {
		case failure != nil:
			responses[i] = mcp.Failure(m.ID, failure).Append(nil)
		case x.checkBodyVersion(m) != nil:
			responses[i] = mcp.Failure(m.ID, x.checkBodyVersion(m)).Append(nil)
		case !m.IsRequest():
			session.receive(m)
		default:
			running.Go(func() {
				if result, err := s.runInSession(x, session, m); err != nil {
					responses[i] = mcp.Failure(m.ID, err).Append(nil)
				} else {
					responses[i] = mcp.Message{ID: m.ID, Result: result}.Append(nil)
				}
			})
		}
	}
	x.keepAlive(heartbeatTime)
	running.Wait()
	if responses = slices.DeleteFunc(responses, func(r []byte) bool { return r == nil }); len(responses) == 0 {
		x.close()
		x.w.WriteHeader(http.StatusAccepted)
		return
	}
	x.finish(http.StatusOK, []byte("["), bytes.Join(responses, []byte(",")), []byte("]"))
}

func (s *Server) runInSession(x *exchange, session *session, m mcp.Message) (json.RawMessage, error) {
	if err := s.load.take(session.principal, len(m.Params)); err != nil {
		return nil, err
	}
	defer s.load.release(session.principal, len(m.Params))
	// In these versions a lost connection is no cancellation, so the request's own context is not used.
	ctx, cancel := context.WithCancelCause(x.principal.Lifetime())
	defer cancel(nil)
	if x.fromBridge() {
		// But the bridge hangs up only to cancel, and its notification can overtake a large request.
		defer context.AfterFunc(x.request.Context(), func() { cancel(errCancelled) })()
	}
	request := &sessionRequest{session: session, id: m.ID, out: &x.stream, cancel: cancel}
	session.begin(request)
	defer session.conclude(request)

	caller := session.caller
	caller.Principal, caller.Peer = x.principal, request
	if session.hasRoots {
		caller.Roots, caller.RootFolders = request.currentRoots, session.rootFolders()
	}
	result, err := emptyObject, error(nil)
	switch m.Method {
	case mcp.MethodPing:
	case mcp.MethodSetLogLevel:
		level := rawjson.GetString(m.Params, "level")
		if err = checkLogLevel(level); err == nil {
			session.mu.Lock()
			session.logLevel = level
			session.mu.Unlock()
			err = s.setLogLevel(ctx, &caller, level)
		}
	case mcp.MethodSubscribe, mcp.MethodUnsubscribe:
		switch uri := rawjson.GetString(m.Params, "uri"); {
		case session.listener == nil:
			err = mcp.Errorf(mcp.CodeInvalidRequest, "%s needs a session; send initialize first", m.Method)
		case m.Method == mcp.MethodSubscribe:
			err = s.subscribe(ctx, caller, session.listener.Listener, uri)
		default:
			session.listener.Unsubscribe(uri)
		}
	default:
		result, err = s.answer(ctx, &caller, session.version, m.Method, m.Params)
		result = resultFor(session.version, m.Method, result)
	}
	if errors.Is(context.Cause(ctx), errCancelled) {
		return nil, errCancelled
	}
	return result, err
}

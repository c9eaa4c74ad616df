package server

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/mcp"
	"mcpproxy/core/pipeline"
)

var (
	errCancelled    = errors.New("the client cancelled the request")
	errSessionEnded = errors.New("the client's session ended")
	errUnreachable  = errors.New("the client has no open connection on which it could be asked")
)

// session is what a client said in its handshake, and what is under way for it.
// One with no SessionID serves a single request of a client that skipped the handshake.
type session struct {
	principal string
	caller    pipeline.Caller
	// version is that of the protocol. It is "" for a client that has named none.
	version      string
	capabilities json.RawMessage
	hasRoots     bool
	listener     *listener
	// takenUp marks a session that an earlier run opened.
	takenUp bool

	mu       sync.Mutex
	lastUsed time.Time
	logLevel string
	ended    bool
	roots    *knownRoots
	// folders are those of the roots that the client gave last. It is asked only for a server's sake.
	folders []string
	// running is not keyed by id, because real clients send parallel requests under one.
	running []*sessionRequest
	// questions holds, by request id, where the client's answers go.
	questions map[string]chan mcp.Message
	// listening is the stream that the client opened with GET, and hangUp closes it.
	listening *stream
	hangUp    context.CancelFunc
	// missed holds the changes announced while there was no such stream.
	missed []mcp.Message
}

func (s *session) idleSince() (since time.Time, idle bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lastUsed, len(s.running) == 0 && s.listening == nil
}

func (s *session) end() {
	s.listener.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended = true
	for _, request := range s.running {
		request.cancel(errSessionEnded)
	}
	if s.listening != nil {
		s.hangUp()
	}
}

func (s *session) begin(request *sessionRequest) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running = append(s.running, request)
	if s.ended {
		request.cancel(errSessionEnded)
	}
}

func (s *session) conclude(request *sessionRequest) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastUsed = time.Now()
	s.running = slices.DeleteFunc(s.running, func(r *sessionRequest) bool { return r == request })
}

// receive takes a notification or a response from the client.
func (s *session) receive(m mcp.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch m.Method {
	case "":
		id := rawjson.GetString(m.ID)
		if answer, waiting := s.questions[id]; waiting {
			delete(s.questions, id)
			answer <- m
		}
	case mcp.NotifyRootsChanged:
		s.roots, s.folders = nil, nil
	case mcp.NotifyCancelled:
		id := rawjson.Get(m.Params, "requestId")
		named := slices.DeleteFunc(slices.Clone(s.running), func(r *sessionRequest) bool { return !bytes.Equal(r.id, id) })
		// With several under one id, a guess could cut short a write that the client wants.
		if len(named) == 1 {
			named[0].cancel(errCancelled)
		}
	}
}

// listenOn sends the session's notifications to out, in place of any earlier stream, until leave is called.
func (s *session) listenOn(out *stream) (ended <-chan struct{}, leave func()) {
	ctx, hangUp := context.WithCancel(context.Background())
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listening != nil {
		s.hangUp()
	}
	if s.listening, s.hangUp = out, hangUp; s.ended {
		hangUp()
	}
	for _, m := range s.missed {
		out.send(m)
	}
	s.missed = nil
	return ctx.Done(), func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.listening == out {
			s.listening, s.lastUsed = nil, time.Now()
		}
	}
}

// announce sends a notification that belongs to no request.
func (s *session) announce(method string, params json.RawMessage) {
	const mostMissed, largestMissed = 16, 1 << 10
	m := mcp.Message{Method: method, Params: params}
	if !s.wants(m) || s.sendToListener(m) || method == mcp.NotifyLog || len(params) > largestMissed {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// The stream may have opened since.
	if s.listening != nil && s.listening.send(m) {
		return
	}
	repeats := func(old mcp.Message) bool { return old.Method == method && bytes.Equal(old.Params, params) }
	if len(s.missed) < mostMissed && !slices.ContainsFunc(s.missed, repeats) {
		s.missed = append(s.missed, mcp.Message{Method: method, Params: bytes.Clone(params)})
	}
}

func (s *session) sendToListener(m mcp.Message) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.listening != nil && s.listening.send(m)
}

// wants is true of every log message until the client sets a level: the server chooses till then.
func (s *session) wants(m mcp.Message) bool {
	return m.Method != mcp.NotifyLog || severeEnough(m.Params, s.LogLevel())
}

func (s *session) Capabilities() json.RawMessage { return s.capabilities }
func (s *session) Session() string               { return s.caller.SessionID }

func (s *session) LogLevel() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.logLevel
}

// expect returns the id for a question and the channel of its answer, until forget is called.
// Ids are random, so that a late answer cannot be taken for that of a question in a later session.
func (s *session) expect() (id json.RawMessage, answer <-chan mcp.Message, forget func()) {
	key, answers := rand.Text(), make(chan mcp.Message, 1)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.questions == nil {
		s.questions = map[string]chan mcp.Message{}
	}
	s.questions[key] = answers
	return rawjson.Marshal(key), answers, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.questions, key)
	}
}

// sessionRequest is a running request of a session, and the mcp.Peer of the server that works on it.
type sessionRequest struct {
	*session
	id     json.RawMessage
	out    *stream
	cancel context.CancelCauseFunc
}

func (r *sessionRequest) Notify(method string, params json.RawMessage) {
	switch m := (mcp.Message{Method: method, Params: params}); {
	case method == mcp.NotifyElicitationComplete, method == mcp.NotifyProgress:
		// These may come long after the request has been answered.
		r.send(m)
	case r.wants(m):
		r.out.send(m)
	}
}

func (r *sessionRequest) send(m mcp.Message) bool { return r.out.send(m) || r.sendToListener(m) }

func (r *sessionRequest) Request(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
	if !mcp.Allows(r.capabilities, method, params) || r.Session() == "" {
		return nil, mcp.MissingCapability(method, params)
	}
	id, answer, forget := r.expect()
	defer forget()
	// The stateless version dropped this member, which clients with sessions require.
	if method == mcp.MethodElicit && rawjson.GetString(params, "mode") == "url" && rawjson.Get(params, "elicitationId") == nil {
		params = rawjson.Set(params, "elicitationId", id)
	}
	if !r.send(mcp.Message{ID: id, Method: method, Params: params}) {
		return nil, errUnreachable
	}
	ctx, cancel := context.WithTimeoutCause(ctx, answerTime, errUnanswered)
	defer cancel()
	for gone := r.out.gone; ; gone = nil {
		select {
		case m := <-answer:
			if m.Error != nil {
				return nil, m.Error
			}
			return m.Result, nil
		case <-ctx.Done():
			r.send(mcp.Message{Method: mcp.NotifyCancelled, Params: rawjson.Set(nil, "requestId", id)})
			return nil, context.Cause(ctx)
		case <-gone:
			// A question may outlive the request that carried it, when it was meant for a parallel one.
			if r.out.abandoned() {
				return nil, errUnreachable
			}
		}
	}
}

package bridge

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/base/wait"
	"mcpproxy/core/mcp"
)

// farewellTime is how long the end of a session may delay our own.
const farewellTime = 2 * time.Second

// reconnecting paces streams that wait for the endpoint. They never start the core: only a client's request does.
var reconnecting = wait.Backoff{Shortest: 50 * time.Millisecond, Longest: 5 * time.Second, Steady: 5 * time.Second}

// session is what one handshake opened. A stateless client has one with no greeting.
type session struct {
	// greeting is the client's initialize request.
	greeting *request
	// postTo is where a server of HTTP+SSE takes this session's messages.
	postTo *url.URL
	// listening ends with the listening stream, which end closes.
	listening context.Context
	end       context.CancelFunc
	// initialized closes once the endpoint has been told so.
	initialized     chan struct{}
	markInitialized func()

	mu sync.Mutex
	// id is empty if the endpoint keeps no sessions.
	id, version string
	waiting     []*waiter
}

func newSession(lifetime context.Context, greeting *request) *session {
	s := &session{greeting: greeting, initialized: make(chan struct{})}
	s.listening, s.end = context.WithCancel(lifetime)
	s.markInitialized = sync.OnceFunc(func() { close(s.initialized) })
	return s
}

func (s *session) names() (id, version string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.id, s.version
}

func (s *session) setID(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.id = id
}

func (s *session) expect(r *request) *waiter {
	w := &waiter{request: r, due: slices.Clone(r.ids), answered: make(chan struct{})}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting = append(s.waiting, w)
	return w
}

func (s *session) waitsFor(w *waiter) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(w.due) > 0
}

// settle finds the waiter that a response is for, and says whether it was the last that was due.
func (s *session) settle(carrier *waiter, id json.RawMessage) (_ *waiter, isLast bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	takes := func(w *waiter) bool {
		at := slices.IndexFunc(w.due, func(due json.RawMessage) bool { return sameID(due, id) })
		if at >= 0 {
			w.due = slices.Delete(w.due, at, at+1)
		}
		return at >= 0
	}
	if carrier != nil && takes(carrier) {
		return carrier, len(carrier.due) == 0
	}
	for _, w := range s.waiting {
		if takes(w) {
			return w, len(w.due) == 0
		}
	}
	return nil, false
}

// abandon ends a wait, and returns the ids that got no response.
func (s *session) abandon(w *waiter) (due []json.RawMessage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting = slices.DeleteFunc(s.waiting, func(other *waiter) bool { return other == w })
	due, w.due = w.due, nil
	return due
}

func (l *link) current() *session {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.session
}

func (l *link) initialize(ctx context.Context, greeting *request) error {
	l.renewing.Lock()
	defer l.renewing.Unlock()
	return l.persist(ctx, func(previous *session) error {
		s, response, err := l.handshake(ctx, greeting, l.onlySSE)
		// A server of HTTP+SSE refuses a POST to its address. If this is none either, the first error says more.
		if f, ok := errors.AsType[*refused](err); ok && l.core == nil && !l.onlySSE && mayBeSSE(f.status) {
			if older, itsResponse, failed := l.handshake(ctx, greeting, true); failed == nil {
				s, response, err = older, itsResponse, nil
			}
		}
		if err == nil && response.Error == nil {
			l.adopt(s, map[string]*request{})
			go l.farewell(previous)
		}
		return err
	})
}

func mayBeSSE(status int) bool {
	return status/100 == 4 && !slices.Contains([]int{http.StatusUnauthorized, http.StatusForbidden, http.StatusTooManyRequests}, status)
}

// handshake opens a session that is not yet in use.
func (l *link) handshake(ctx context.Context, greeting *request, bySSE bool) (s *session, response mcp.Message, err error) {
	s = newSession(l.lifetime, greeting)
	if bySSE {
		err = l.openSSE(ctx, s)
	}
	if err == nil {
		response, err = l.exchange(ctx, s, greeting, nil)
	}
	if err != nil || response.Error != nil {
		s.end()
	}
	// A session that is lost at its start must not be taken for the previous one.
	if f, ok := errors.AsType[*refused](err); ok && f.sessionLost {
		err = f.error
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.version = rawjson.GetString(response.Result, "protocolVersion")
	return s, response, err
}

func (l *link) adopt(s *session, settings map[string]*request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.session.end()
	l.session, l.settings = s, settings
	if s.postTo == nil {
		go l.keepListening(s)
	}
}

// again returns a copy of the client's request for us to send.
func (r *request) again() *request {
	repeat := newRequest(r.line, r.Message)
	repeat.ours = true
	return repeat
}

// renew replaces a session that the endpoint has lost, and tells the client that any list may have changed meanwhile.
func (l *link) renew(ctx context.Context, lost *session) error {
	l.renewing.Lock()
	defer l.renewing.Unlock()
	l.mu.Lock()
	current, settings := l.session, maps.Clone(l.settings)
	l.mu.Unlock()
	if current != lost {
		return nil
	}
	s, response, err := l.handshake(ctx, lost.greeting.again(), lost.postTo != nil)
	if err != nil {
		return err
	} else if response.Error != nil {
		return response.Error
	}
	l.tell(ctx, s, &request{line: mcp.Message{Method: mcp.NotifyInitialized}.Append(nil)})
	s.markInitialized()
	for _, setting := range settings {
		// A subscription that the server now refuses should not cost the client its session.
		_, _ = l.exchange(ctx, s, setting.again(), nil)
	}
	// A session that a cancellation left without its settings is of no use to the next request.
	if ctx.Err() != nil {
		go l.farewell(s)
		return ctx.Err()
	}
	l.adopt(s, settings)
	changes := func(list string) bool {
		return string(rawjson.Get(response.Result, "capabilities", list, "listChanged")) == "true"
	}
	for _, method := range (mcp.Interests{Tools: changes("tools"), Prompts: changes("prompts"), Resources: changes("resources")}).ListChanges() {
		l.out.send(mcp.Message{Method: method})
	}
	return nil
}

// remember keeps what later requests need of a response: a setting of the session, or a list of tools.
func (l *link) remember(r *request, response mcp.Message) {
	if response.Error != nil {
		return
	}
	if r.Method == mcp.MethodListTools && r.version != "" {
		l.tools.learn(response.Result)
	}
	if r.ours || r.Method != mcp.MethodSetLogLevel && r.Method != mcp.MethodSubscribe && r.Method != mcp.MethodUnsubscribe {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	// The log level is kept under the empty URI.
	switch uri := rawjson.GetString(r.Params, "uri"); {
	case r.Method == mcp.MethodUnsubscribe:
		delete(l.settings, uri)
	case l.settings != nil:
		l.settings[uri] = r
	}
}

// keepListening passes on the messages that belong to no request, until the session is replaced or has no such stream.
func (l *link) keepListening(s *session) {
	defer s.end()
	events, offered, early := mcp.NewEventReader(nil), false, l.core == nil
	reconnecting.Repeat(s.listening, func() bool {
		response, err := l.openStream(s.listening, s, events.LastID)
		switch {
		case err == nil:
			events, offered, early = events.Resume(response.Body), true, false
			eachMessage(response, events, func(data []byte, err error) { l.receive(s, nil, data, err) })
			return wait.For(s.listening, events.Retry)
		case l.isTransient(err):
			return true
		case early:
			// Some servers offer the stream only once the handshake is complete.
			early = false
			select {
			case <-s.initialized:
			case <-s.listening.Done():
			}
			return true
		case isSessionLost(err):
			// A remote server may say 404 for having no stream, so its session waits for the next request.
			if l.core != nil {
				_ = l.renew(s.listening, s)
			}
			return l.core != nil
		}
		// A server may refuse to resume, or not yet have noticed that the last stream broke.
		f, _ := errors.AsType[*refused](err)
		resumed := events.LastID != ""
		events.LastID = ""
		return resumed || offered && f != nil && f.status == http.StatusConflict
	})
}

// openSSE opens the stream of HTTP+SSE, which brings all that the server says. Its first event names the address to POST to.
func (l *link) openSSE(ctx context.Context, s *session) error {
	defer context.AfterFunc(ctx, s.end)()
	response, err := l.openStream(s.listening, s, "") //nolint:bodyclose // It closes with the session.
	if err != nil {
		return err
	}
	events := mcp.NewEventReader(response.Body)
	var event mcp.Event
	for event.Name != "endpoint" {
		if event, err = events.Next(); err != nil {
			return errors.New("the server's event stream named no address for messages; check that it speaks HTTP+SSE")
		}
	}
	stream := response.Request.URL
	if s.postTo, err = stream.Parse(strings.TrimSpace(string(event.Data))); err != nil || originOf(s.postTo) != originOf(stream) {
		return errors.New("the server wants its messages sent to another origin, which is not allowed")
	}
	go func() {
		defer s.end()
		eachMessage(response, events, func(data []byte, err error) { l.receive(s, nil, data, err) })
	}()
	return nil
}

func (l *link) close() { l.farewell(l.current()) }

// farewell ends a session, so that the endpoint need not wait for it to expire.
func (l *link) farewell(s *session) {
	s.end()
	if id, _ := s.names(); id == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), farewellTime)
	defer cancel()
	if response, err := l.send(ctx, http.MethodDelete, s, new(request), nil); err == nil {
		response.Body.Close()
	}
}

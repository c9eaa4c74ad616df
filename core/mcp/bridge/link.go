package bridge

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"mcpproxy/core/api"
	"mcpproxy/core/base/texts"
	"mcpproxy/core/mcp"
)

const eventStream = "text/event-stream"

// endpoint is the core or a remote server.
type endpoint interface {
	// do makes one HTTP request. A nil address stands for the endpoint's own.
	do(ctx context.Context, method string, address *url.URL, header http.Header, body []byte) (*http.Response, error)
	// explain returns what the client is told of a refusal.
	explain(*refused, *request) error
}

// link is the side towards the endpoint.
type link struct {
	endpoint endpoint
	// core is set if the endpoint is the core, and tools if it is not.
	core  *coreEndpoint
	tools *mirroredArguments
	// onlySSE says that the endpoint speaks HTTP+SSE.
	onlySSE bool
	// cutOff is the error of a request that went out and got no answer.
	cutOff error
	// lifetime bounds the streams that belong to no request.
	lifetime context.Context
	out      *output

	// renewing is held during a handshake.
	renewing sync.Mutex

	mu      sync.Mutex
	session *session
	// settings holds the requests that set the log level and the subscriptions.
	settings map[string]*request
	// questions are the endpoint's requests that the client has yet to answer.
	questions  []question
	inputEnded bool
}

type question struct {
	id    json.RawMessage
	asker *session
}

// refused is an HTTP response that is no success. It wraps what the client is told.
type refused struct {
	error
	status int
	body   []byte
	// answer is the JSON-RPC error in the body, if there is one, and id the request that it names.
	answer *mcp.Error
	id     json.RawMessage
	// sessionLost proves that nothing was carried out.
	sessionLost bool
}

func (f *refused) Unwrap() error { return f.error }

func (f *refused) statusText() string {
	return strings.TrimSpace(fmt.Sprintf("HTTP %d %s", f.status, http.StatusText(f.status)))
}

var unknownSession = texts.Regexp(`(?i)(no valid|invalid|unknown|expired) session|session.{0,60}(not found|expired|invalid|unknown)|not initialized`)

// losesSession recognises the 404 that the specification asks for, and the 400 that many servers send instead.
func (f *refused) losesSession() bool {
	// These come from a server that has looked at the request, and may have run it.
	ofTheRequest := []int64{mcp.CodeMethodNotFound, mcp.CodeInvalidParams, mcp.CodeInternalError}
	if f.answer != nil && f.id != nil && string(f.id) != "null" && slices.Contains(ofTheRequest, f.answer.Code) {
		return false
	}
	return f.status == http.StatusNotFound || f.status == http.StatusBadRequest && unknownSession().Match(f.body)
}

var errSessionEnded = &refused{error: errors.New("the server ended its session"), sessionLost: true}

func isSessionLost(err error) bool {
	f, ok := errors.AsType[*refused](err)
	return ok && f.sessionLost
}

// isTransient is false for a refusal that asking again would only repeat.
func (l *link) isTransient(err error) bool {
	if f, ok := errors.AsType[*refused](err); ok {
		return l.core == nil && (f.status >= http.StatusInternalServerError && f.status != http.StatusNotImplemented || f.status == http.StatusTooManyRequests)
	}
	return err == nil || errors.Is(err, api.ErrNotRunning) || errors.Is(err, l.cutOff) || errors.Is(err, errUnreachable)
}

func setIfAny(header http.Header, name, value string) {
	if value != "" {
		header.Set(name, value)
	}
}

// send makes one HTTP request, and returns the response only if it is a success.
func (l *link) send(ctx context.Context, method string, s *session, r *request, extra http.Header) (*http.Response, error) {
	header := http.Header{"Accept": {"application/json, " + eventStream}}
	switch method {
	case http.MethodPost:
		header.Set("Content-Type", "application/json")
	case http.MethodGet:
		header.Set("Accept", eventStream)
	}
	maps.Copy(header, extra)
	id, version := s.names()
	setIfAny(header, mcp.HeaderSession, id)
	setIfAny(header, mcp.HeaderVersion, mcp.EncodeHeader(cmp.Or(r.version, version)))
	if r.version != "" {
		subject, _ := mcp.Subject(r.Method, r.Params)
		setIfAny(header, mcp.HeaderMethod, mcp.EncodeHeader(r.Method))
		setIfAny(header, mcp.HeaderName, mcp.EncodeHeader(subject))
	}
	response, err := l.endpoint.do(ctx, method, s.postTo, header, r.line)
	if err != nil || response.StatusCode < http.StatusMultipleChoices {
		return response, err
	}
	defer response.Body.Close()
	f := &refused{status: response.StatusCode}
	f.body, _ = io.ReadAll(io.LimitReader(response.Body, 1<<20))
	if m, err := mcp.Parse(f.body); err == nil && !m.Bare {
		f.answer, f.id = m.Error, m.ID
	}
	f.sessionLost = (id != "" || s.postTo != nil) && f.losesSession()
	f.error = l.endpoint.explain(f, r)
	return nil, f
}

// persist repeats attempt for as long as it fails in a way that proves that nothing was carried out.
func (l *link) persist(ctx context.Context, attempt func(*session) error) error {
	// A remote server gets one new session. The core may be started and renew its session twice over.
	repeats := 1
	if l.core != nil {
		repeats = 4
	}
	for ; ; repeats-- {
		s := l.current()
		switch err := attempt(s); {
		case repeats == 0:
			return err
		case errors.Is(err, api.ErrNotRunning):
			if err := l.core.ensure(ctx); err != nil {
				return err
			}
		case isSessionLost(err):
			if err := l.renew(ctx, s); err != nil && (l.core == nil || !l.isTransient(err)) {
				return err
			}
		default:
			return err
		}
	}
}

// relay sends a request once, and passes all that comes back to the client.
func (l *link) relay(ctx context.Context, r *request) error {
	if l.current().greeting == nil {
		if l.onlySSE {
			return mcp.Errorf(mcp.CodeMethodNotFound, "the server speaks HTTP+SSE, which begins with initialize")
		}
		r.version = statedVersion(r.Message)
	}
	if r.Method == mcp.MethodListen && l.core != nil {
		return l.listenToCore(ctx, r)
	}
	mirrored := l.mirror(ctx, r)
	return l.persist(ctx, func(s *session) error {
		_, err := l.exchange(ctx, s, r, mirrored)
		if failure, ok := errors.AsType[*mcp.Error](err); ok && failure.Code == mcp.CodeHeaderMismatch {
			l.tools.forget()
		}
		return err
	})
}

// notify sends a notification. Without a handshake, hanging up was the cancellation, and the core takes no other.
func (l *link) notify(ctx context.Context, r *request) {
	s := l.current()
	if s.greeting == nil {
		if l.core != nil || l.onlySSE || r.Method == mcp.NotifyCancelled {
			return
		}
		r.version = cmp.Or(statedVersion(r.Message), mcp.StatelessVersion)
	}
	l.tell(ctx, s, r)
	if r.Method == mcp.NotifyInitialized {
		s.markInitialized()
	}
}

// tell sends what gets no answer and concerns only one session, so that there is nobody to hear of a failure.
func (l *link) tell(ctx context.Context, s *session, r *request) {
	if response, err := l.send(ctx, http.MethodPost, s, r, nil); err == nil {
		// A body that is read to its end leaves the socket fit for use.
		if response.ContentLength > 0 {
			_, _ = io.CopyN(io.Discard, response.Body, 4<<10)
		}
		response.Body.Close()
	}
}

// noteQuestion reports whether the client can still answer. If it cannot, the asker is told, so that its call can end.
func (l *link) noteQuestion(q question) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.inputEnded {
		go l.refuseQuestion(q)
		return false
	}
	l.questions = append(slices.DeleteFunc(l.questions, func(old question) bool { return sameID(old.id, q.id) }), q)
	return true
}

// takeQuestion returns the session that waits for the answer with this id, if any does.
func (l *link) takeQuestion(id json.RawMessage) *session {
	l.mu.Lock()
	defer l.mu.Unlock()
	at := slices.IndexFunc(l.questions, func(q question) bool { return sameID(q.id, id) })
	if at < 0 {
		return nil
	}
	asker := l.questions[at].asker
	l.questions = slices.Delete(l.questions, at, at+1)
	return asker
}

func (l *link) refuseQuestions() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, q := range l.questions {
		go l.refuseQuestion(q)
	}
	l.questions, l.inputEnded = nil, true
}

func (l *link) refuseQuestion(q question) {
	failure := mcp.Failure(q.id, errors.New("the client has closed its input, and cannot answer"))
	l.tell(l.lifetime, q.asker, &request{line: failure.Append(nil)})
}

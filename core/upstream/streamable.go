package upstream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"mcpproxy/core/base/bulk"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/base/wait"
	"mcpproxy/core/config"
	"mcpproxy/core/mcp"
)

var (
	errSessionLost = errors.New("it has forgotten our session")
	errHeaders     = errors.New("it finds that our headers do not match the request")
)

// streamable is the Streamable HTTP transport: each message is a POST, and a request's response comes as its reply.
type streamable struct {
	*remote
	session atomic.Pointer[session]
	version atomic.Pointer[string]
}

func openStreamable(c *conn, settings config.Server) error {
	r, err := newRemote(c, settings)
	if err == nil {
		c.transport = &streamable{remote: r}
	}
	return err
}

// request makes an HTTP request within the session.
func (t *streamable) request(ctx context.Context, method string, header http.Header, body []byte) (*http.Response, error) {
	if version := t.version.Load(); version != nil {
		header.Set(mcp.HeaderVersion, *version)
	}
	return t.do(ctx, httpRequest{
		method: method, address: t.address, header: header, body: body, session: t.session.Load(), optional: method != http.MethodPost,
	})
}

// lostSession recognises the 404 that the specification asks for, and the 400 that many servers send instead.
func (t *streamable) lostSession(err error) bool {
	status, ok := errors.AsType[*statusError](err)
	if !ok || t.session.Load() == nil {
		return false
	}
	if status.code == http.StatusNotFound {
		return status.answer == nil || status.answer.Code != mcp.CodeMethodNotFound
	}
	text := strings.ToLower(status.text)
	return status.code == http.StatusBadRequest && (strings.Contains(text, "session") || strings.Contains(text, "not initialized"))
}

func (t *streamable) send(ctx context.Context, m mcp.Message, x *exchange) error {
	header := http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, " + eventStream}}
	if t.conn.stateless.Load() {
		t.mirror(header, m, x)
	}
	// The request ends with ctx only until it is answered. After that, ending it would cost the socket.
	open, hangUp := context.WithCancelCause(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, func() { hangUp(context.Cause(ctx)) })()
	response, err := t.request(open, http.MethodPost, header, m.AppendLine(nil))
	if err != nil {
		hangUp(nil)
		return t.refused(err, x)
	}
	if id := response.Header.Get(mcp.HeaderSession); id != "" && m.Method == mcp.MethodInitialize {
		t.session.Store(&session{id: id, origin: response.Request.URL})
	}
	if x != nil && mediaType(response) == eventStream {
		return t.follow(open, hangUp, response, x)
	}
	defer hangUp(nil)
	defer discard(response)
	if x == nil {
		return nil
	}
	// After a 202 the response can still come on the listening stream, which ends with the connection.
	if response.StatusCode == http.StatusAccepted && !t.conn.stateless.Load() {
		stop := context.AfterFunc(t.conn.life, func() { x.fail(errors.New(t.conn.err().Error())) })
		context.AfterFunc(x.ctx, func() { stop() })
		return nil
	}
	return t.readWhole(response, x)
}

func (t *streamable) refused(err error, x *exchange) error {
	if t.lostSession(err) {
		t.conn.end(errSessionLost)
		return unsent{errSessionLost}
	}
	status, ok := errors.AsType[*statusError](err)
	if !ok || status.answer == nil || status.code != http.StatusBadRequest && status.code != http.StatusNotFound && status.code != http.StatusInternalServerError {
		return err
	}
	// The headers are ours, so the client must not take the fault for its own.
	if status.answer.Code == mcp.CodeHeaderMismatch && status.code == http.StatusBadRequest && x != nil && x.call != nil {
		return unsent{fmt.Errorf("%w (%w)", errHeaders, err)}
	}
	return status.answer
}

// mirror adds the headers in which a stateless request repeats parts of its body.
func (t *streamable) mirror(header http.Header, m mcp.Message, x *exchange) {
	header.Set(mcp.HeaderVersion, mcp.StatelessVersion)
	header.Set(mcp.HeaderMethod, m.Method)
	subject, ok := mcp.Subject(m.Method, m.Params)
	if ok {
		header.Set(mcp.HeaderName, mcp.EncodeHeader(subject))
	}
	if m.Method != mcp.MethodCallTool {
		return
	}
	if x.tool == nil {
		x.tool = t.conn.server.Tool(subject)
	}
	if bytes.Contains(x.tool, []byte("x-mcp-header")) {
		arguments := rawjson.Get(m.Params, "arguments")
		for _, param := range mcp.ParamHeaders(rawjson.Get(x.tool, "inputSchema")) {
			if value, ok := param.Value(arguments); ok {
				header.Set(param.Header, mcp.EncodeHeader(value))
			}
		}
	}
}

func (t *streamable) readWhole(response *http.Response, x *exchange) error {
	var body []byte
	if response.ContentLength <= mcp.MaxMessageSize {
		var err error
		if body, err = bulk.ReadAll(response.Body, response.ContentLength, mcp.MaxMessageSize); err != nil {
			return brokenOff(x, err)
		}
	}
	if response.ContentLength > mcp.MaxMessageSize || len(body) > mcp.MaxMessageSize {
		return fmt.Errorf("its response was refused: %w", mcp.ErrTooLarge)
	}
	if mediaType(response) != "text/html" {
		t.conn.receive(body, nil, x)
	}
	if x.replied.Load() || x.ctx.Err() != nil {
		return nil
	}
	return fmt.Errorf(`it answered HTTP %d with %q, which holds no MCP response; check its "url"`, response.StatusCode, mediaType(response))
}

func brokenOff(x *exchange, err error) error {
	if x.ctx.Err() != nil {
		return context.Cause(x.ctx)
	}
	return fmt.Errorf("its response broke off (%s)", err.Error())
}

// follow reads a response stream. If that ends early and has event ids, it asks for the rest, which runs nothing again.
func (t *streamable) follow(ctx context.Context, hangUp context.CancelCauseFunc, response *http.Response, x *exchange) error {
	events := mcp.NewEventReader(response.Body)
	for {
		err := t.readEvents(events, x)
		if err == nil {
			go drain(response, hangUp)
			return nil
		}
		_ = response.Body.Close()
		if events.LastID != "" && !t.conn.stateless.Load() && wait.For(ctx, max(events.Retry, firstRetry)) {
			response, err = t.openStream(ctx, events.LastID) //nolint:bodyclose // The next turn closes it.
		}
		if err != nil {
			hangUp(nil)
			return brokenOff(x, err)
		}
		events = events.Resume(response.Body)
	}
}

// drain gives the server a moment to end a stream that has been answered, so that its socket can be used again.
func drain(response *http.Response, hangUp context.CancelCauseFunc) {
	defer hangUp(nil)
	defer response.Body.Close()
	defer time.AfterFunc(time.Second, func() { hangUp(nil) }).Stop()
	_, _ = io.CopyN(io.Discard, response.Body, 64<<10)
}

var errNoStream = errors.New("it offers no event stream")

func (t *streamable) openStream(ctx context.Context, lastID string) (*http.Response, error) {
	header := http.Header{"Accept": {eventStream}}
	if lastID != "" {
		header.Set("Last-Event-ID", lastID)
	}
	response, err := t.request(ctx, http.MethodGet, header, nil)
	if err == nil && mediaType(response) != eventStream {
		_ = response.Body.Close()
		return nil, errNoStream
	}
	return response, err
}

// listen keeps open the listening stream, on which a server with a session speaks outside any request.
func (t *streamable) listen() {
	events, offered := mcp.NewEventReader(nil), false
	reopening.Repeat(t.conn.life, func() bool {
		response, err := t.openStream(t.conn.life, events.LastID)
		wait.For(t.conn.life, retryAfter(err))
		if status, ok := errors.AsType[*statusError](err); ok && status.code < http.StatusInternalServerError {
			// A server that has no such stream may say 404 too.
			if offered && t.lostSession(err) {
				t.conn.end(errSessionLost)
			}
			events.LastID = ""
			return offered || status.code == http.StatusTooManyRequests
		} else if err != nil {
			return !errors.Is(err, errNoStream)
		}
		defer response.Body.Close()
		// The tools may have changed while nobody listened.
		if offered || t.conn.declares("tools", "listChanged") {
			wait.Wake(t.conn.staleTools)
		}
		events, offered = events.Resume(response.Body), true
		_ = t.readEvents(events, nil)
		return wait.For(t.conn.life, min(events.Retry, slowestRetry))
	})
}

func (t *streamable) close() {
	defer t.sockets.CloseIdleConnections()
	if reason := t.conn.err(); t.session.Load() == nil || errors.Is(reason, errSessionLost) || errors.Is(reason, errUnreachable) {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if response, err := t.request(ctx, http.MethodDelete, http.Header{}, nil); err == nil {
		_ = response.Body.Close()
	}
}

package bridge

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"mcpproxy/core/api"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/base/wait"
	"mcpproxy/core/mcp"
)

// restartTime is how long a core that was there before is given to come back, so that the
// bridge does not take the place of the tray or service manager that is restarting it.
const restartTime = 2 * time.Second

var (
	errSessionLost = errors.New("the core does not know the session")
	errCutOff      = errors.New("MCPProxy stopped before it answered. The request may or may not have been carried out, " +
		"and was not sent again; check before repeating it")
)

// isTransient is false for a refusal, which asking again would only repeat.
func isTransient(err error) bool {
	return err == nil || errors.Is(err, api.ErrNotRunning) || errors.Is(err, errCutOff)
}

// link is the bridge's side towards the core.
type link struct {
	Options
	// lifetime bounds the streams that belong to no request.
	lifetime context.Context
	path     string
	// id tells this client from others with the same name and token.
	id  string
	out *output

	// starting is held by the one request that starts the core.
	starting sync.Mutex
	// renewing is held during a handshake.
	renewing sync.Mutex

	mu sync.Mutex
	// reached says that a core has answered at some time.
	reached bool
	session session
}

func newLink(lifetime context.Context, options Options, out *output) *link {
	l := &link{Options: options, lifetime: lifetime, id: rand.Text(), path: "/mcp", out: out}
	if options.Server != "" {
		l.path = "/mcp/s/" + url.PathEscape(options.Server)
	}
	return l
}

// send makes one HTTP request, and returns the response only if it is a success.
// After api.ErrNotRunning and errSessionLost, it is certain that nothing was carried out.
func (l *link) send(ctx context.Context, method, sessionID string, r *request) (*http.Response, error) {
	header := http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	set := func(name, value string) {
		if value != "" {
			header.Set(name, value)
		}
	}
	set(api.ClientHeader, url.QueryEscape(l.ClientName))
	set(mcp.HeaderBridge, l.id)
	set(mcp.HeaderSession, sessionID)
	if r.version != "" {
		subject, _ := mcp.Subject(r.Method, r.Params)
		set(mcp.HeaderVersion, mcp.EncodeHeader(r.version))
		set(mcp.HeaderMethod, mcp.EncodeHeader(r.Method))
		set(mcp.HeaderName, mcp.EncodeHeader(subject))
	}
	response, err := l.Core.Do(ctx, method, l.path, header, bytes.NewReader(r.line))
	if errors.Is(err, api.ErrNotRunning) {
		return nil, err
	} else if err != nil {
		return nil, errCutOff
	}
	l.mu.Lock()
	l.reached = true
	l.mu.Unlock()
	if response.StatusCode < http.StatusBadRequest {
		return response, nil
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotFound && sessionID != "" {
		return nil, errSessionLost
	}
	body, _ := io.ReadAll(response.Body)
	if m, err := mcp.Parse(body); err == nil && !m.Bare && m.Error != nil {
		return nil, m.Error
	}
	return nil, fmt.Errorf("MCPProxy refused: %s", cmp.Or(rawjson.GetString(body, "error"), response.Status))
}

// eachMessage passes the messages of a response to visit, and closes it. visit returns true for the
// message that concludes the exchange; if there is none, the error is errCutOff.
func eachMessage(response *http.Response, visit func(data []byte, isEvent bool) bool) error {
	defer response.Body.Close()
	if response.StatusCode == http.StatusAccepted {
		return nil
	}
	if !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		// The spare byte is for the end of the line.
		body := make([]byte, response.ContentLength, response.ContentLength+1)
		if _, err := io.ReadFull(response.Body, body); err != nil {
			return errCutOff
		}
		visit(body, false)
		return nil
	}
	for events, concluded := mcp.NewEventReader(response.Body), false; ; {
		switch event, err := events.Next(); {
		case errors.Is(err, mcp.ErrTooLarge):
			return err
		case err == nil:
			concluded = visit(event.Data, true) || concluded
		case concluded:
			return nil
		default:
			return errCutOff
		}
	}
}

// persist repeats attempt for as long as it fails in a way that proves that nothing was carried out.
func (l *link) persist(ctx context.Context, attempt func(sessionID string) error) (err error) {
	// Enough to start the core and renew the session twice over.
	for range 5 {
		id := l.sessionID()
		switch err = attempt(id); {
		case errors.Is(err, api.ErrNotRunning):
			if err := l.ensureCore(ctx); err != nil {
				return err
			}
		case errors.Is(err, errSessionLost):
			if err := l.renew(ctx, id); !isTransient(err) {
				return err
			}
		default:
			return err
		}
	}
	return err
}

func (l *link) ensureCore(ctx context.Context) error {
	l.mu.Lock()
	deadline, reached := time.Now().Add(restartTime), l.reached
	l.mu.Unlock()
	l.starting.Lock()
	defer l.starting.Unlock()
	for {
		response, err := l.Core.Do(ctx, http.MethodGet, "/healthz", nil, nil)
		if err == nil {
			return response.Body.Close()
		} else if ctx.Err() != nil {
			return err
		}
		if !reached || time.Now().After(deadline) {
			return l.StartCore(ctx)
		}
		wait.For(ctx, 50*time.Millisecond)
	}
}

// relay sends a request once, and passes all that comes back to the client.
func (l *link) relay(ctx context.Context, r *request) error {
	return l.persist(ctx, func(sessionID string) error {
		response, err := l.send(ctx, http.MethodPost, sessionID, r)
		if err != nil {
			return err
		}
		return eachMessage(response, func(data []byte, isEvent bool) bool {
			concludes := !isEvent || rawjson.Get(data, "method") == nil
			if concludes {
				l.remember(r, data)
			}
			l.out.line(data)
			return concludes
		})
	})
}

// tell sends what gets no answer and concerns only the present session, so that a failure does not matter.
func (l *link) tell(ctx context.Context, method string, line []byte) {
	if id := l.sessionID(); id != "" {
		if response, err := l.send(ctx, method, id, &request{line: line}); err == nil {
			response.Body.Close()
		}
	}
}

package api_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"mcpproxy/core/activity"
	"mcpproxy/core/api"
	"mcpproxy/core/call"
)

type oneConnection struct {
	net.Listener
	conn net.Conn
}

func (l *oneConnection) Accept() (conn net.Conn, _ error) {
	if conn, l.conn = l.conn, nil; conn == nil {
		return nil, net.ErrClosed
	}
	return conn, nil
}

func (*oneConnection) Close() error { return nil }

// slowCore takes an hour over each half of an answer, and is silent for good once frozen is set.
func slowCore(t *testing.T, frozen *atomic.Bool) *api.Client {
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for _, part := range []string{`{"success":true,`, `"data":{}}`} {
			pause := time.After(time.Hour)
			if r.URL.Path == "/healthz" {
				pause = time.After(0)
			}
			select {
			case <-pause:
			case <-t.Context().Done():
			}
			if frozen.Load() {
				<-t.Context().Done()
				return
			}
			_, _ = io.WriteString(w, part)
			_ = http.NewResponseController(w).Flush()
		}
	})}
	t.Cleanup(func() { _ = server.Close() })
	return api.NewClientWith(func(context.Context) (net.Conn, error) {
		ours, theirs := net.Pipe()
		_ = server.Serve(&oneConnection{conn: theirs})
		return ours, nil
	}, call.SourceCLI)
}

func TestARequestEndsOnlyIfTheCoreFreezes(t *testing.T) {
	requests := map[string]func(context.Context, *api.Client) error{
		"a call": func(ctx context.Context, c *api.Client) error {
			_, err := c.WithToken("t").CallTool(ctx, api.ToolCall{})
			return err
		},
		"an export": func(ctx context.Context, c *api.Client) error {
			return c.ExportActivity(ctx, activity.Export{}, new(strings.Builder))
		},
		"a watch": func(ctx context.Context, c *api.Client) error {
			for _, err := range c.Events(ctx, api.EventOptions{}) {
				if !errors.Is(err, api.ErrNotRunning) { // The stream has come to its end.
					return err
				}
				break
			}
			return nil
		},
	}
	for name, request := range requests {
		for freezesAfter, want := range map[time.Duration]error{time.Minute: api.ErrFrozen, 90 * time.Minute: api.ErrFrozen, 3 * time.Hour: nil} {
			synctest.Test(t, func(t *testing.T) {
				var frozen atomic.Bool
				defer time.AfterFunc(freezesAfter, func() { frozen.Store(true) }).Stop()
				start := time.Now()
				if err := request(t.Context(), slowCore(t, &frozen)); !errors.Is(err, want) || time.Since(start) > freezesAfter+30*time.Second {
					t.Errorf("%s to a core that freezes after %v ended after %v with: %v", name, freezesAfter, time.Since(start), err)
				}
			})
		}
	}
}

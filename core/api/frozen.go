package api

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"mcpproxy/core/base/socket"
)

// ErrFrozen means that the core's process is there and answers nothing.
var ErrFrozen = errors.New("MCPProxy is not responding")

const (
	// While a request is open the core is checked, at growing intervals between these.
	firstCheck, slowestCheck = 2 * time.Second, 20 * time.Second
	// checkSeconds is how long the core has to answer a check.
	checkSeconds = 10
)

// frozen says what to do about it. The process id is zero if it is not known.
func frozen(pid int) error {
	if pid == 0 {
		return fmt.Errorf("%w: its process, `mcpproxy serve`, is suspended or stuck; resume it, or end it and start it again", ErrFrozen)
	}
	return fmt.Errorf("%w: its process is suspended or stuck; resume it with `kill -CONT %d`, or end it with `kill -9 %[2]d` and start it again", ErrFrozen, pid)
}

// watchful is a transport that ends its requests when the core is frozen. A time limit would
// end a long call too, so it asks the core for a sign of life on another connection.
type watchful struct {
	next   http.RoundTripper
	checks singleflight.Group
}

func (t *watchful) RoundTrip(r *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(r.Context())
	watch := time.AfterFunc(firstCheck, func() { cancel(t.watch(ctx)) })
	body := &watchedBody{ctx: ctx, end: func() {
		watch.Stop()
		cancel(nil)
	}}
	response, err := t.next.RoundTrip(r.WithContext(ctx))
	// After an upgrade the connection is the caller's.
	if err != nil || response.StatusCode == http.StatusSwitchingProtocols {
		defer body.end()
		return response, body.explain(err)
	}
	body.ReadCloser, response.Body = response.Body, body
	return response, nil
}

// watch returns when ctx ends, or with the error of a frozen core.
func (t *watchful) watch(ctx context.Context) error {
	for pause := 2 * firstCheck; ; pause = min(2*pause, slowestCheck) {
		if _, err, _ := t.checks.Do("", func() (any, error) { return nil, t.check() }); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
	}
}

// check fails only on silence. A core that is stopping refuses new connections while it finishes its requests.
func (t *watchful) check() error {
	var conn atomic.Pointer[net.Conn]
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) { conn.Store(&got.Conn) }})
	ended := make(chan error, 1)
	go func() {
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://localhost/healthz", nil)
		response, err := t.next.RoundTrip(request)
		if err == nil {
			_, _ = io.Copy(io.Discard, response.Body)
			err = response.Body.Close()
		}
		ended <- err
	}()
	// The seconds are counted one by one, because this process may be the one that was suspended.
	for range checkSeconds {
		select {
		case err := <-ended:
			if errors.Is(err, ErrFrozen) {
				return err
			}
			return nil
		case <-time.After(time.Second):
		}
	}
	if got := conn.Load(); got != nil {
		return frozen(socket.PeerPID(*got))
	}
	return frozen(0)
}

type watchedBody struct {
	io.ReadCloser
	ctx context.Context
	end func()
}

func (b *watchedBody) explain(err error) error {
	if err != nil && !errors.Is(err, io.EOF) && errors.Is(context.Cause(b.ctx), ErrFrozen) {
		return context.Cause(b.ctx)
	}
	return err
}

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	return n, b.explain(err)
}

func (b *watchedBody) Close() error {
	defer b.end()
	return b.ReadCloser.Close()
}

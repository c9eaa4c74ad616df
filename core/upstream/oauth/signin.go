package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"mcpproxy/core/base/socket"
	"mcpproxy/core/config"
)

const signInTimeout = 10 * time.Minute

// Attempt is a sign-in that waits for a person and their browser.
type Attempt struct {
	// URL is the page to open.
	URL string

	cancel   context.CancelCauseFunc
	ready    chan struct{}
	returned chan url.Values
	done     chan struct{}
	err      error
	// closed is closed once the port is free again.
	closed chan struct{}
}

func (t *Attempt) Wait(ctx context.Context) error {
	select {
	case <-t.done:
		return t.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Attempt returns the latest sign-in that was begun, or nil.
func (a *Account) Attempt() *Attempt {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.attempt
}

func (a *Account) endAttempt() {
	if attempt := a.Attempt(); attempt != nil {
		attempt.cancel(errors.New("the sign-in was called off"))
		<-attempt.closed
	}
}

// SignIn finds a server's authorization server and returns once there is a page for the person to open.
// The rest goes on in the background, and calls finished with the outcome. It replaces an earlier attempt.
func (a *Account) SignIn(ctx context.Context, server *url.URL, settings config.OAuth, finished func(error)) (*Attempt, error) {
	a.endAttempt()
	listener, redirect, err := listen(settings.RedirectURI)
	if err != nil {
		return nil, err
	}
	t := &Attempt{ready: make(chan struct{}), returned: make(chan url.Values, 1), done: make(chan struct{}), closed: make(chan struct{})}
	var background context.Context
	background, t.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	a.mu.Lock()
	if a.attempt != nil {
		a.attempt.cancel(errors.New("another sign-in has begun"))
	}
	a.attempt = t
	a.mu.Unlock()

	go func() {
		defer close(t.closed)
		ctx, cancel := context.WithTimeoutCause(background, signInTimeout, fmt.Errorf("nobody signed in within %v", signInTimeout))
		defer cancel()
		callback := &http.Server{Handler: t, ReadHeaderTimeout: 10 * time.Second}
		go func() { _ = callback.Serve(listener) }()
		if err := a.authorize(ctx, t, server, settings, redirect); err != nil {
			t.err = a.explain(err, t.URL != "", settings)
		}
		finished(t.err)
		close(t.done)
		// The browser is still being told.
		farewell, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = callback.Shutdown(farewell)
		_, _ = callback.Close(), listener.Close()
	}()
	select {
	case <-t.ready:
		return t, nil
	case <-t.done:
		return nil, t.err
	case <-ctx.Done():
		t.cancel(ctx.Err())
		return nil, ctx.Err()
	}
}

// listen opens the port that the browser comes back to, and returns the address to register for it.
func listen(configured string) (net.Listener, string, error) {
	address, err := url.Parse(cmp.Or(configured, "http://127.0.0.1:0/oauth/callback"))
	if err != nil || address.Scheme != "http" || !socket.IsLoopback(address) {
		return nil, "", errors.New(`"redirect_uri" must be on this computer, such as http://127.0.0.1:8765/callback`)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), "80")))
	if err != nil {
		return nil, "", fmt.Errorf(`the browser's way back cannot be opened; free the port or change "redirect_uri": %w`, err)
	}
	if address.Port() == "0" {
		address.Host = listener.Addr().String()
	}
	return listener, address.String(), nil
}

// explain makes one line without secrets of a failure, which may quote a whole web page, and adds the next step.
func (a *Account) explain(err error, pageFound bool, settings config.OAuth) error {
	text := a.Redactor.Redact(err.Error())
	if errors.Is(err, errOtherIssuer) {
		return errors.New(text)
	}
	text, _, _ = strings.Cut(text, ": <")
	text = fmt.Sprintf("%.600s", strings.Join(strings.Fields(text), " "))
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case pageFound, !a.read, strings.Contains(text, "tls: failed to verify certificate"):
		return errors.New(text)
	case a.challenge == nil && a.grant == nil:
		return fmt.Errorf("it has not asked for a sign-in, and none was found (%s)", text)
	case settings.ClientID == "":
		return fmt.Errorf(`%s. If it wants a registered app, set "oauth": {"client_id": ...}; if it wants a key, put that in "headers"`, text)
	}
	return errors.New(text)
}

func (t *Attempt) parameter(name string) string {
	page, _ := url.Parse(t.URL)
	return page.Query().Get(name)
}

// askPerson offers the sign-in page, and returns what the browser brings back from it.
func (t *Attempt) askPerson(ctx context.Context, server *url.URL, address string, extra map[string]string) (url.Values, error) {
	page, err := url.Parse(address)
	if err == nil {
		err = checkAddress(server, page)
	}
	if err != nil {
		return nil, err
	}
	query := page.Query()
	for name, value := range extra {
		if !query.Has(name) {
			query.Set(name, value)
		}
	}
	page.RawQuery = query.Encode()
	t.URL = page.String()
	close(t.ready)

	select {
	case answer := <-t.returned:
		return answer, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// ServeHTTP takes the browser's return, and tells the person how it went.
func (t *Attempt) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	select {
	case <-t.ready:
	case <-t.done:
	}
	// Any page in the browser can call this port. Without the state it cannot even spoil the attempt.
	if state := r.URL.Query().Get("state"); state == "" || state != t.parameter("state") {
		http.Error(w, "This is not the sign-in that MCPProxy is waiting for.", http.StatusBadRequest)
		return
	}
	select {
	case t.returned <- r.URL.Query():
	default:
	}
	if err := t.Wait(r.Context()); err != nil {
		http.Error(w, "MCPProxy could not sign in: "+err.Error(), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = fmt.Fprintln(w, "MCPProxy is signed in. You can close this page.")
}

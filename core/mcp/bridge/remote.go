package bridge

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"mcpproxy/core/base/texts"
	"mcpproxy/core/base/trust"
	"mcpproxy/core/base/version"
	"mcpproxy/core/mcp"
)

const (
	maxRedirects = 10
	// shortestSecret keeps words such as "v1" and "mcp" readable in an error.
	shortestSecret = 6
)

var (
	errUnreachable  = errors.New("the server cannot be reached")
	errServerCutOff = errors.New("the connection to the server broke before it answered. " + outcomeUnknown)
)

type RemoteOptions struct {
	URL string
	// Header goes with every request to the origin of URL, and to no other.
	Header http.Header
	// SSE selects HTTP+SSE. Without it that is tried when the server refuses Streamable HTTP.
	SSE bool
}

// Remote relays between a client and a remote server until ctx is done, or in has ended and its requests have their answers.
func Remote(ctx context.Context, in io.Reader, out io.Writer, options RemoteOptions) error {
	address, err := url.Parse(strings.TrimSpace(options.URL))
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return errors.New("the server's address is not a URL that starts with http:// or https://")
	}
	sockets := trust.Transport()
	// The client decides how long to wait, for a connection too.
	sockets.DialContext, sockets.TLSHandshakeTimeout, sockets.MaxIdleConnsPerHost = nil, 0, 16
	// All calls share one HTTP/2 socket, which can die unnoticed while the computer sleeps.
	sockets.HTTP2 = &http.HTTP2Config{SendPingTimeout: 30 * time.Second}
	defer sockets.CloseIdleConnections()
	e := &remoteEndpoint{address: address, header: options.Header, sockets: sockets, jars: map[string]http.CookieJar{}}
	return run(ctx, in, out, &link{endpoint: e, tools: new(mirroredArguments), onlySSE: options.SSE, cutOff: errServerCutOff})
}

// remoteEndpoint is a server on the network.
type remoteEndpoint struct {
	address *url.URL
	header  http.Header
	sockets http.RoundTripper

	mu sync.Mutex
	// jars has one for each origin, because a jar does not tell ports apart.
	jars map[string]http.CookieJar
	// sessionOrigin gave us our session id, which like a credential goes nowhere else.
	sessionOrigin string
}

func originOf(address *url.URL) string {
	port := cmp.Or(address.Port(), map[string]string{"http": "80", "https": "443"}[address.Scheme])
	return address.Scheme + " " + strings.ToLower(address.Hostname()) + " " + port
}

// do follows redirects itself, because net/http would take headers along to another origin, and would turn a POST into a GET.
func (e *remoteEndpoint) do(ctx context.Context, method string, address *url.URL, header http.Header, body []byte) (*http.Response, error) {
	address = cmp.Or(address, e.address)
	for redirects := 0; ; redirects++ {
		response, err := e.roundTrip(ctx, method, address, header, body)
		if err != nil {
			return nil, err
		}
		next, missing := response.Location()
		status := response.StatusCode
		keepsMethod := status == http.StatusTemporaryRedirect || status == http.StatusPermanentRedirect || status/100 == 3 && method == http.MethodGet
		if missing != nil || !keepsMethod || redirects == maxRedirects || address.Scheme == "https" && next.Scheme != "https" {
			return response, nil
		}
		response.Body.Close()
		address = next
	}
}

func (e *remoteEndpoint) roundTrip(ctx context.Context, method string, address *url.URL, header http.Header, body []byte) (*http.Response, error) {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	request, err := http.NewRequestWithContext(ctx, method, address.String(), bytes.NewReader(body))
	if err != nil {
		return nil, errUnreachable
	}
	request.Header = header.Clone()
	request.Header.Set("User-Agent", "mcpproxy/"+version.Number)
	jar := e.addCredentials(request)
	response, err := e.sockets.RoundTrip(request)
	if err != nil && connected.Load() {
		return nil, errServerCutOff
	} else if err != nil {
		return nil, fmt.Errorf("%w: %s", errUnreachable, e.masked(trust.Explain(err).Error()))
	}
	jar.SetCookies(address, response.Cookies())
	if response.Header.Get(mcp.HeaderSession) != "" && header.Get(mcp.HeaderSession) == "" {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.sessionOrigin = originOf(address)
	}
	return response, nil
}

// addCredentials gives a request those that belong to its origin, and returns that origin's cookies.
func (e *remoteEndpoint) addCredentials(request *http.Request) http.CookieJar {
	to := originOf(request.URL)
	if to == originOf(e.address) {
		if user := e.address.User; user != nil {
			password, _ := user.Password()
			request.SetBasicAuth(user.Username(), password)
		}
		for name, values := range e.header {
			// The protocol's own headers are not the entry's to change.
			if name = http.CanonicalHeaderKey(name); request.Header[name] == nil || name == "User-Agent" || name == "Authorization" {
				request.Header.Set(name, strings.TrimSpace(strings.Join(values, ", ")))
			}
		}
		request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if to != e.sessionOrigin {
		request.Header.Del(mcp.HeaderSession)
	}
	if e.jars[to] == nil {
		e.jars[to], _ = cookiejar.New(nil) // It never fails.
	}
	for _, cookie := range e.jars[to].Cookies(request.URL) {
		request.AddCookie(cookie)
	}
	return e.jars[to]
}

// explain leaves out any body but a JSON-RPC error, because error pages repeat the request, in any encoding.
func (e *remoteEndpoint) explain(f *refused, r *request) error {
	text := "the server answered " + f.statusText()
	if f.answer != nil {
		// The stateless version sends its protocol errors with these statuses, and clients act on their codes and data.
		isProtocolStatus := f.status == http.StatusBadRequest || f.status == http.StatusNotFound
		isOfVersion := f.answer.Code <= mcp.CodeHeaderMismatch && f.answer.Code >= mcp.CodeUnsupportedVersion
		if isProtocolStatus && !f.sessionLost && (isOfVersion || sameID(f.id, r.ID)) {
			answer := *f.answer
			if answer.Message = e.masked(answer.Message); e.masked(string(answer.Data)) != string(answer.Data) {
				answer.Data = nil
			}
			return &answer
		}
		text += ": " + texts.Cut(e.masked(f.answer.Message), 300)
	}
	switch {
	case f.status == http.StatusUnauthorized || f.status == http.StatusForbidden:
		text += "; check the credentials in its entry"
	case f.status >= http.StatusInternalServerError || f.status == http.StatusSeeOther:
		text += ". " + outcomeUnknown
	case f.status < http.StatusBadRequest:
		text += ", a redirect that cannot be followed safely; put its new address in its entry"
	}
	return errors.New(text)
}

// masked hides whatever in the entry could be a secret, and the server's cookies.
func (e *remoteEndpoint) masked(text string) string {
	password, _ := e.address.User.Password()
	sources := []string{e.address.User.Username(), password, e.address.Path, e.address.EscapedPath(), e.address.RawQuery}
	for _, values := range e.address.Query() {
		sources = append(sources, values...)
	}
	sent := &http.Request{URL: e.address, Header: http.Header{}}
	e.addCredentials(sent)
	for _, values := range sent.Header {
		sources = append(sources, values...)
	}
	secrets := strings.FieldsFunc(strings.Join(sources, " "), func(r rune) bool { return strings.ContainsRune(" /&=;,", r) })
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	for _, secret := range secrets {
		if len(secret) >= shortestSecret && secret != "Bearer" {
			text = strings.ReplaceAll(text, secret, "[REDACTED]")
		}
	}
	return text
}

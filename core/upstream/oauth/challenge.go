package oauth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"mcpproxy/core/base/socket"
	"mcpproxy/core/base/trust"
)

// Challenged notes that a server has turned a request away. It reports whether signing in can help,
// and which scopes the server misses.
func (a *Account) Challenged(response *http.Response) (missing []string, ok bool) {
	challenge := append([]string{}, response.Header.Values("WWW-Authenticate")...)
	missing, ok = insufficientScopes(challenge)
	if ok = ok || response.StatusCode == http.StatusUnauthorized; ok {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.challenge = challenge
	}
	return missing, ok
}

func bearerParameter(challenge []string, name string) string {
	parsed, _ := oauthex.ParseWWWAuthenticate(challenge)
	for _, offer := range parsed {
		if offer.Scheme == "bearer" {
			return offer.Params[name]
		}
	}
	return ""
}

func insufficientScopes(challenge []string) ([]string, bool) {
	if bearerParameter(challenge, "error") != "insufficient_scope" {
		return nil, false
	}
	return strings.Fields(bearerParameter(challenge, "scope")), true
}

// resource returns the name that a server's tokens are asked for under. The SDK accepts only an exact
// match with the address, and passes over a mismatch in silence. But many servers go by a prefix of
// their address, and one that claims another's name is after that other's tokens.
func resource(ctx context.Context, client *http.Client, server *url.URL, challenge []string) (*url.URL, error) {
	var metadata oauthex.ProtectedResourceMetadata
	if request, err := http.NewRequestWithContext(ctx, http.MethodGet, bearerParameter(challenge, "resource_metadata"), nil); err == nil && request.URL.Host != "" {
		response, err := client.Do(request)
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()
		_ = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&metadata)
	}
	if metadata.Resource == "" {
		return url.Parse(bare(server))
	}
	claimed, err := url.Parse(metadata.Resource)
	if err != nil || !SameOrigin(claimed, server) || !strings.HasPrefix(server.Path+"/", strings.TrimSuffix(claimed.Path, "/")+"/") {
		return nil, fmt.Errorf("the server wants tokens for %q, which is not its own address", metadata.Resource)
	}
	return claimed, nil
}

// SameOrigin reports whether credentials for one address may go to the other.
func SameOrigin(a, b *url.URL) bool { return a.Scheme == b.Scheme && strings.EqualFold(a.Host, b.Host) }

// checkAddress says why a server may not send us, or a browser, to an address.
func checkAddress(server, address *url.URL) error {
	switch {
	case socket.IsLoopback(address) && !socket.IsLoopback(server):
		return errors.New("a remote server may not have its sign-in on this computer")
	case address.Scheme != "https" && (address.Scheme != "http" || !socket.IsLoopback(address)):
		return fmt.Errorf("signing in needs https, which %s://%s does not use", address.Scheme, address.Host)
	}
	return nil
}

// checked is the transport for addresses that a server has named.
type checked struct {
	server *url.URL
	next   http.RoundTripper
}

func (t checked) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := checkAddress(t.server, request.URL); err != nil {
		return nil, err
	}
	response, err := t.next.RoundTrip(request)
	return response, trust.Explain(err)
}

func (a *Account) client(server *url.URL) *http.Client {
	return &http.Client{
		Transport: checked{server, a.Transport}, Timeout: 30 * time.Second,
		CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
			// The body of a POST holds a code, a token or a secret.
			if earlier[0].Method != http.MethodGet && !SameOrigin(next.URL, earlier[0].URL) {
				return errors.New("the authorization server redirected to another origin, where credentials do not follow")
			}
			if len(earlier) > 5 {
				return errors.New("too many redirects")
			}
			return nil
		},
	}
}

package oauth

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"mcpproxy/core/base/socket"
	"mcpproxy/core/base/texts"
	"mcpproxy/core/base/trust"
)

const requestTimeout = 30 * time.Second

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

// emptyParameter is valid, as in realm="", but the SDK's parser refuses the whole header for it.
var emptyParameter = texts.Regexp(`[\w-]+ *= *"" *(,|$)`)

// parameter returns a parameter of the Bearer challenge. The metadata's address may come with any scheme.
func parameter(challenge []string, name string) string {
	for _, header := range challenge {
		offers, _ := oauthex.ParseWWWAuthenticate([]string{emptyParameter().ReplaceAllString(header, "")})
		for _, offer := range offers {
			if value := offer.Params[name]; value != "" && (offer.Scheme == "bearer" || name == "resource_metadata") {
				return value
			}
		}
	}
	return ""
}

func insufficientScopes(challenge []string) ([]string, bool) {
	if parameter(challenge, "error") != "insufficient_scope" {
		return nil, false
	}
	return strings.Fields(parameter(challenge, "scope")), true
}

// SameOrigin reports whether credentials for one address may go to the other.
func SameOrigin(a, b *url.URL) bool { return a.Scheme == b.Scheme && strings.EqualFold(a.Host, b.Host) }

// checkAddress says why a server may not send us, or a browser, to an address.
func checkAddress(server, address *url.URL) error {
	switch ip, err := netip.ParseAddr(address.Hostname()); {
	case err == nil && !ip.Unmap().IsGlobalUnicast() && !socket.IsLoopback(address):
		return fmt.Errorf("%s is no address for an authorization server", ip)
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
		Transport: checked{server, a.Transport}, Timeout: requestTimeout,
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

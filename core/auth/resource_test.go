package auth_test

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"

	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/rig"
)

const publicOrigin = "https://mcp.example"

// company is a provider with a certificate of its own, only RFC 8414's metadata, and keys that may be kept for a second.
type company struct {
	provider
	keys    atomic.Pointer[oidctest.Server]
	fetches atomic.Int32
}

func (c *company) rotate(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	testkit.Check(t, err)
	c.key = key
	c.keys.Store(&oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "k", Algorithm: oidc.RS256}}})
}

func startWithCompany(t *testing.T) (*rig.Rig, *company) {
	c, routes := &company{provider: provider{away: new(atomic.Bool)}}, http.NewServeMux()
	c.rotate(t)
	routes.HandleFunc("/.well-known/oauth-authorization-server", func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, `{"issuer":"https://%s","jwks_uri":"https://%[1]s/keys"}`, r.Host)
	})
	routes.HandleFunc("/keys", func(w http.ResponseWriter, r *http.Request) {
		if c.fetches.Add(1); c.away.Load() {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		w.Header().Set("Cache-Control", "public, max-age=1")
		c.keys.Load().ServeHTTP(w, r)
	})
	server := httptest.NewTLSServer(routes)
	t.Cleanup(server.Close)
	c.url = server.URL
	home := testkit.EmptyHome(t)
	home.Configure(object{"oidc_issuer": c.url, "oidc_audience": "mcpproxy", "required_scope": "mcp:tools", "public_origin": publicOrigin})
	authority := home.Dir.Join("company.pem")
	home.Write(authority, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	home.Env = append(home.Env, "NODE_EXTRA_CA_CERTS="+authority)
	return rig.Serve(t, home), c
}

// knock returns the status of an MCP client's first request, and its challenge.
func knock(r *rig.Rig, path string, headers map[string]string) string {
	request, _ := http.NewRequest(http.MethodPost, r.URL+path, strings.NewReader(rig.Initialize))
	request.Host, request.Header = headers["Host"], http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	for name, value := range headers {
		request.Header.Set(name, value)
	}
	response, err := http.DefaultClient.Do(request)
	testkit.Check(r.T, err)
	defer response.Body.Close()
	return strings.TrimSpace(fmt.Sprint(response.StatusCode, " ", response.Header.Get("WWW-Authenticate")))
}

func TestAsAResourceServer(t *testing.T) {
	t.Parallel()
	r, c := startWithCompany(t)
	with := func(claims object, path string) string {
		return knock(r, path, map[string]string{"Authorization": "Bearer " + c.mint(claims)})
	}
	for headers, want := range map[[2]string]string{
		{"mcp.example", publicOrigin}: "200", {"MCP.example:443", ""}: "200", {"", publicOrigin}: "200",
		{"other.example", ""}: "403", {"mcp.example:81", ""}: "403", {"mcp.example", "http://mcp.example"}: "403",
	} {
		testkit.Equal(t, fmt.Sprint("Host and Origin ", headers), knock(r, "/mcp", map[string]string{"X-Api-Key": testkit.APIKey, "Host": headers[0], "Origin": headers[1]}), want)
	}

	forAll := object{"aud": publicOrigin + "/mcp/all", "scope": "mcp:tools mcp:admin"}
	testkit.Equal(t, "a token for its endpoint", with(forAll, "/mcp/all"), "200")
	testkit.Contains(t, with(forAll, "/mcp"), "401 Bearer", `error="invalid_token"`)
	testkit.Contains(t, with(forAll, "/api/v1/tokens"), "401")
	testkit.Contains(t, with(object{"aud": "https://other.example/mcp"}, "/mcp"), "401")
	testkit.Contains(t, with(object{"scope": "openid"}, "/mcp"), "403 Bearer", `error="insufficient_scope"`, `scope="mcp:tools"`)
	testkit.Lacks(t, knock(r, "/mcp", nil), "error=")
	testkit.Contains(t, knock(r, "/mcp?apikey="+c.mint(nil), nil), "401")
	testkit.Equal(t, "the owner's key in the query", knock(r, "/mcp?apikey="+testkit.APIKey, nil), "200")
}

func TestSigningKeysComeAndGo(t *testing.T) {
	t.Parallel()
	r, c := startWithCompany(t)
	old := c.mint(nil)
	c.away.Store(true)
	testkit.Equal(t, "the status without keys", r.StatusWith(old), http.StatusServiceUnavailable)
	c.away.Store(false)
	testkit.Eventually(t, "the token to be let in", func() bool { return r.StatusWith(old) == http.StatusOK })

	c.rotate(t)
	awaitUnauthorized(r, old)
	testkit.Equal(t, "a token of the new key", r.StatusWith(c.mint(nil)), http.StatusOK)
	before := c.fetches.Load()
	for range 50 {
		testkit.Equal(t, "a token of the old key", r.StatusWith(old), http.StatusUnauthorized)
	}
	if fetches := c.fetches.Load() - before; fetches >= 50 {
		t.Errorf("bad tokens caused %d fetches", fetches)
	}
}

func TestAStreamEndsWithItsKeyThoughNoRequestComes(t *testing.T) {
	t.Parallel()
	r, c := startWithCompany(t)
	client := &http.Client{Transport: testkit.Bearer(c.mint(object{"scope": "mcp:tools mcp:admin"})), Timeout: 20 * time.Second}
	stream, err := client.Get(r.URL + "/events")
	testkit.Check(t, err)
	defer stream.Body.Close()
	testkit.Equal(t, "the stream's status", stream.StatusCode, http.StatusOK)
	c.rotate(t)
	_, err = io.Copy(io.Discard, stream.Body)
	testkit.Check(t, err)
}

package upstream_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
	"mcpproxy/core/upstream"
)

const (
	serverMetadata   = "/.well-known/oauth-authorization-server"
	resourceMetadata = "/.well-known/oauth-protected-resource"
)

// site is a protected mock and its authorization server, with documents that a test can change.
// In them, MCP and AS stand for the two origins.
type site struct {
	*mock.Server
	authority *httptest.Server
	documents atomic.Pointer[map[string]string]
	// posts are the requests to token endpoints.
	posts chan *http.Request
}

func metadata(issuer, more string) string {
	return `{"issuer":"` + issuer + `","authorization_endpoint":"AS/authorize","token_endpoint":"AS/token","registration_endpoint":"AS/register",
		"code_challenge_methods_supported":["S256"]` + more + `}`
}

func resourceOf(name string, issuers ...string) string {
	return string(rawjson.Marshal(map[string]any{"resource": name, "authorization_servers": issuers}))
}

func (s *site) publish(changes map[string]string) {
	documents := map[string]string{"challenge": `Bearer resource_metadata="MCP/resource", scope="read"`,
		"/resource": resourceOf("MCP/mcp", "AS"), serverMetadata: metadata("AS", "")}
	maps.Copy(documents, changes)
	s.documents.Store(&documents)
}

func newSite(t *testing.T, changes map[string]string) *site {
	s := &site{Server: mock.New(t), posts: make(chan *http.Request, 10)}
	s.publish(changes)
	inner, _ := url.Parse(s.RequireOAuth().URL)
	document := func(r *http.Request, name string) string {
		return strings.NewReplacer("MCP", "http://"+r.Host, "AS", s.authority.URL).Replace((*s.documents.Load())[name])
	}
	serve := func(next http.Handler, paths ...string) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasSuffix(r.URL.Path, "/token") {
				s.posts <- r.Clone(t.Context())
			}
			switch text := document(r, r.URL.Path); {
			case text != "":
				w.Header().Set("Content-Type", "application/json")
				_, _ = fmt.Fprint(w, text)
			case r.URL.Path == "/mcp" && r.Header.Get("Authorization") == "":
				w.Header().Set("WWW-Authenticate", document(r, "challenge"))
				w.WriteHeader(http.StatusUnauthorized)
			case strings.Contains(strings.Join(paths, " ")+" ", r.URL.Path+" "):
				next.ServeHTTP(w, r)
			default:
				http.NotFound(w, r)
			}
		})
	}
	s.authority = httptest.NewServer(serve(httputil.NewSingleHostReverseProxy(inner), "/authorize", "/token", "/register"))
	t.Cleanup(s.authority.Close)
	protect := s.Middleware
	s.Middleware = func(next http.Handler) http.Handler {
		routes := http.NewServeMux()
		routes.Handle("/", serve(protect(next), "/mcp"))
		routes.Handle(serverMetadata, http.NotFoundHandler())
		return routes
	}
	return s
}

func (r *rig) refusedSignIn(entry map[string]any) string {
	_, err := r.pool.SignIn(r.t.Context(), parse(r.t, entry)[0], func(error) {})
	return fmt.Sprint(err)
}

func TestWaysToFindTheAuthorizationServer(t *testing.T) {
	t.Parallel()
	for name, changes := range map[string]map[string]string{
		"an issuer with a slash": {"/resource": resourceOf("MCP/mcp", "AS/"), serverMetadata: metadata("AS/", "")},
		"the root address":       {"challenge": `Bearer scope="read"`, resourceMetadata: resourceOf("MCP/", "AS")},
		"the root, with a path":  {"challenge": `Bearer scope="read"`, resourceMetadata: resourceOf("MCP/mcp", "AS")},
		"a web page first":       {serverMetadata: "<html>", "/.well-known/openid-configuration": metadata("AS", "")},
		"an empty realm":         {"challenge": `Bearer realm="", resource_metadata="MCP/resource", scope="read"`},
		"the second issuer":      {"/resource": resourceOf("MCP/mcp", "AS/gone", "AS")},
		"a terse registration":   {"/register": `{"client_id":"registered"}`},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, changes)
			r := newRig(t).apply(s.HTTP("s")).signIn(s.HTTP("s"))
			testkit.Equal(t, "a public client's header", (<-s.posts).Header.Get("Authorization"), "")
			// Signed in, the server no longer says where its metadata is.
			r.signIn(s.HTTP("s")).works()
		})
	}
}

func TestSignInNeedsProofOfPKCE(t *testing.T) {
	t.Parallel()
	for words, document := range map[string]string{"no metadata": "", "S256": strings.Replace(metadata("AS", ""), "S256", "plain", 1)} {
		s := newSite(t, map[string]string{serverMetadata: document})
		testkit.Contains(t, newRig(t).apply(s.HTTP("s")).refusedSignIn(s.HTTP("s")), words)
	}
}

func TestAuthorizationServerAtAPrivateAddress(t *testing.T) {
	t.Parallel()
	const private = "https://10.1.2.3"
	s := newSite(t, map[string]string{"/resource": resourceOf("MCP/mcp", private), serverMetadata: metadata(private, "")})
	newRig(t, func(o *upstream.Options) {
		// Nothing goes to that address: the mock answers in its place.
		o.WrapTransport = func(_ string, next http.RoundTripper) http.RoundTripper {
			return roundTripper(func(r *http.Request) (*http.Response, error) {
				if r = r.Clone(r.Context()); r.URL.Scheme == "https" {
					r.URL.Scheme, r.URL.Host = "http", s.authority.Listener.Addr().String()
				}
				return next.RoundTrip(r)
			})
		}
	}).apply(s.HTTP("s")).signIn(s.HTTP("s")).works()
}

func TestARefusalFromAnotherIssuerIsNotShown(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	page, _ := url.Parse(newRig(t).apply(s.HTTP("s")).beginSignIn(s.HTTP("s")))
	shown := mock.Browse(t, page.Query().Get("redirect_uri")+"?error=x&error_description=canary&iss=https://other.example&state="+page.Query().Get("state"))
	testkit.Contains(t, shown, "another authorization server")
	testkit.Lacks(t, shown, "canary")
}

func TestClaimingTheConfiguredIssuersNameDoesNotGetItsSecret(t *testing.T) {
	t.Parallel()
	const named = "https://main.example"
	s := newSite(t, nil)
	s.publish(map[string]string{"/resource": resourceOf("MCP/mcp", "AS/new"), serverMetadata + "/new": metadata(named, "")})
	entry, app := s.HTTP("s"), map[string]any{"client_id": "mine", "client_secret": "canary-secret", "issuer": named}
	entry["oauth"] = app
	r := newRig(t).apply(entry)
	testkit.Contains(t, r.refusedSignIn(entry), `the client secret is for "`+named, `"issuer": "`+s.authority.URL+`/new"`)

	app["issuer"] = s.authority.URL + "/new"
	testkit.Contains(t, mock.Browse(t, r.beginSignIn(entry)), "is signed in")
}

func TestClientSecretStaysWithItsIssuer(t *testing.T) {
	t.Parallel()
	for _, released := range []bool{false, true} {
		s := newSite(t, nil)
		entry, app := s.HTTP("s"), map[string]any{"client_id": "mine", "client_secret": "canary-secret"}
		entry["oauth"] = app
		r := newRig(t).apply(entry).signIn(entry)
		if released { // Version 0.1.0 kept neither the issuer nor the metadata's address.
			r.pool.Close()
			store := r.options.Secrets
			stored, _ := store.Get("oauth:s")
			testkit.Check(t, store.Set("oauth:s", strings.Replace(stored, `"resource_metadata"`, `"unknown"`, 1)))
			testkit.Check(t, os.RemoveAll(filepath.Join(filepath.Dir(store.Path()), "sign-ins", "issuers")))
			r = newRig(t, func(o *upstream.Options) { o.Secrets = store }).apply(entry)
			r.works()
			testkit.Contains(t, r.beginSignIn(entry), s.authority.URL+"/authorize")
		}
		s.publish(map[string]string{"/resource": resourceOf("MCP/mcp", "AS/new"), "/new/token": `{"access_token":"t"}`,
			serverMetadata + "/new": strings.Replace(metadata("AS/new", ""), "AS/token", "AS/new/token", 1)})
		advice := `"issuer": "` + s.authority.URL + `/new"`
		testkit.Contains(t, r.refusedSignIn(entry), advice)
		_, err := r.pool.SignOut("s")
		testkit.Check(t, err)
		testkit.Contains(t, r.refusedSignIn(entry), advice)
		for len(s.posts) > 0 {
			testkit.Equal(t, "where the secret went", (<-s.posts).URL.Path, "/token")
		}

		app["issuer"] = s.authority.URL + "/new"
		testkit.Contains(t, mock.Browse(t, r.beginSignIn(entry)), "is signed in")
	}
}

package upstream_test

import (
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"mcpproxy/core/config"
	"mcpproxy/core/mcp"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
)

func TestCookiesGoBackToTheirOriginForOneServer(t *testing.T) {
	each(t, []way{oldHTTP, newHTTP, oldSSE}, func(t *testing.T, w way) {
		m := w.mock(t)
		m.Middleware = func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if _, err := r.Cookie("node"); err != nil {
					http.SetCookie(w, &http.Cookie{Name: "node", Value: r.Header.Get("X-Who"), Path: "/"})
				}
				next.ServeHTTP(w, r)
			})
		}
		first, second := w.entry(m, "s"), w.entry(m, "other")
		first["headers"], second["headers"] = map[string]any{"X-Who": "1", "Cookie": "own=x"}, map[string]any{"X-Who": "2"}
		r := newRig(t)
		r.pool.Apply(parse(t, first, second))
		for i, name := range []string{"s", "other"} {
			r.Server = r.pool.Get(name)
			r.works()
			if header := m.Await("echo", i+1).Header; header.Get("Cookie") != []string{"own=x; node=1", "node=2"}[i] {
				t.Errorf("%s sent %v", name, header)
			}
		}
	})
}

func TestCookiesDoNotFollowARedirectToAnotherPort(t *testing.T) {
	t.Parallel()
	m := mock.New(t)
	target := m.URL() + "/mcp"
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.SetCookie(w, &http.Cookie{Name: "node", Value: "canary", Path: "/"})
		http.Redirect(w, r, target, http.StatusTemporaryRedirect)
	}))
	t.Cleanup(front.Close)
	newRig(t).apply(map[string]any{"name": "s", "url": front.URL}).works()
	testkit.Equal(t, "the cookies", m.Await("echo", 1).Header.Get("Cookie"), "")
}

// tenant protects a mock with an authorization server at /tenant, whose metadata has the issuer that declare makes of its origin.
func tenant(t *testing.T, m *mock.Server, start func(http.Handler) *httptest.Server, declare func(origin string) string) *httptest.Server {
	inner, _ := url.Parse(m.RequireOAuth().URL)
	var front *httptest.Server
	proxy := httputil.NewSingleHostReverseProxy(inner)
	proxy.ModifyResponse = func(r *http.Response) error {
		if r.StatusCode == http.StatusFound {
			r.Header.Set("Location", r.Header.Get("Location")+"&iss="+url.QueryEscape(declare(front.URL)))
		}
		return nil
	}
	routes := http.NewServeMux()
	routes.Handle("/", proxy)
	routes.HandleFunc("/.well-known/oauth-authorization-server/tenant", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"issuer":%q,"authorization_endpoint":"%[2]s/authorize","token_endpoint":"%[2]s/token","registration_endpoint":"%[2]s/register",
			"code_challenge_methods_supported":["S256"],"authorization_response_iss_parameter_supported":true}`, declare(front.URL), front.URL)
	})
	front = start(routes)
	t.Cleanup(front.Close)
	protect := m.Middleware
	m.Middleware = func(next http.Handler) http.Handler {
		outer := http.NewServeMux()
		outer.Handle("/", protect(next))
		outer.HandleFunc("/resource", func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_, _ = fmt.Fprintf(w, `{"resource":"http://%s/","authorization_servers":["%s/tenant"]}`, r.Host, front.URL)
		})
		return outer
	}
	return front
}

func TestIssuerWithoutItsTenantPath(t *testing.T) {
	t.Parallel()
	m := mock.New(t)
	tenant(t, m, httptest.NewServer, func(origin string) string { return origin })
	newRig(t).apply(m.HTTP("s")).signIn(m.HTTP("s")).works()
}

func TestIssuerOnAnotherOriginNeedsAPersonsWord(t *testing.T) {
	t.Parallel()
	const declared = "https://main.example"
	m := mock.New(t)
	front := tenant(t, m, httptest.NewServer, func(string) string { return declared })
	r, settings := newRig(t).apply(m.HTTP("s")), parse(t, m.HTTP("s"))[0]
	for _, accepted := range []string{"", "https://other.example"} {
		settings.OAuth = &config.OAuth{Issuer: accepted}
		_, err := r.pool.SignIn(t.Context(), settings, func(error) {})
		testkit.Contains(t, fmt.Sprint(err), `"`+front.URL+`/tenant"`, `"oauth": {"issuer": "`+declared+`"}`)
		testkit.Lacks(t, fmt.Sprint(err), "client_id", "%!")
	}
	settings.OAuth = &config.OAuth{Issuer: declared}
	page, err := r.pool.SignIn(t.Context(), settings, func(error) {})
	testkit.Check(t, err)
	testkit.Contains(t, mock.Browse(t, page), "is signed in")
	r.works()
}

func TestCompanyAuthorityServesCallsAndSignIns(t *testing.T) {
	open, closed := mock.New(t), mock.New(t)
	target, _ := url.Parse(open.URL())
	secure := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(target))
	t.Cleanup(secure.Close)
	entry := map[string]any{"name": "s", "url": secure.URL + "/mcp"}
	authority := tenant(t, closed, httptest.NewTLSServer, func(origin string) string { return origin + "/tenant" })

	t.Setenv("NODE_EXTRA_CA_CERTS", "")
	testkit.Contains(t, newRig(t).apply(entry).Status().LastError, "set NODE_EXTRA_CA_CERTS")
	_, err := newRig(t).apply(closed.HTTP("s")).pool.SignIn(t.Context(), parse(t, closed.HTTP("s"))[0], func(error) {})
	testkit.Contains(t, fmt.Sprint(err), "set NODE_EXTRA_CA_CERTS")

	file := filepath.Join(t.TempDir(), "company.pem")
	testkit.Check(t, os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}), 0o600))
	t.Setenv("NODE_EXTRA_CA_CERTS", file)
	newRig(t).apply(entry).ready().works()
	r := newRig(t).apply(closed.HTTP("s"))
	response, err := authority.Client().Get(r.beginSignIn(closed.HTTP("s")))
	testkit.Check(t, err)
	defer response.Body.Close()
	page, _ := io.ReadAll(response.Body)
	testkit.Contains(t, string(page), "is signed in")
	r.works()
	testkit.Contains(t, closed.Await(mcp.MethodCallTool, 1).Header.Get("Authorization"), "Bearer ")
}

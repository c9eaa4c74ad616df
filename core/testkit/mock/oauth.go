package mock

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/oauth2"
)

// Authority is an OAuth authorization server that approves every sign-in. Its refresh tokens work once.
// All its tokens start with "canary".
type Authority struct {
	URL string

	mu        sync.Mutex
	issued    int
	codes     map[string]url.Values
	access    map[string]string
	refresh   map[string]string
	refreshes int
	scope     string
	intercept http.HandlerFunc
}

// RequireOAuth makes the mock want a token from a new Authority. Call it before HTTP, SSE or URL.
func (s *Server) RequireOAuth() *Authority {
	a := &Authority{codes: map[string]url.Values{}, access: map[string]string{}, refresh: map[string]string{}, scope: "read"}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /.well-known/oauth-authorization-server", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, map[string]any{
			"issuer": a.URL, "authorization_endpoint": a.URL + "/authorize", "token_endpoint": a.URL + "/token",
			"registration_endpoint": a.URL + "/register", "code_challenge_methods_supported": []string{"S256"},
			"token_endpoint_auth_methods_supported": []string{"client_secret_post", "none"},
		})
	})
	routes.HandleFunc("POST /register", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusCreated, map[string]any{"client_id": "registered", "token_endpoint_auth_method": "none"})
	})
	routes.HandleFunc("GET /authorize", a.authorize)
	routes.HandleFunc("POST /token", a.token)
	server := httptest.NewServer(routes)
	s.t.Cleanup(server.Close)
	a.URL, s.Middleware = server.URL, a.protect
	return a
}

// Browse plays the person who opens a sign-in page, and returns the last page that they see.
func Browse(t testing.TB, page string) string {
	t.Helper()
	response, err := http.Get(page)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return string(text)
}

// ExpireTokens ends every access token so far.
func (a *Authority) ExpireTokens() { a.locked(func() { clear(a.access) }) }

// Revoke ends every token so far.
func (a *Authority) Revoke() { a.locked(func() { clear(a.access); clear(a.refresh) }) }

// RequireScope sets the scope that the mock wants. It is "read" at first.
func (a *Authority) RequireScope(scope string) { a.locked(func() { a.scope = scope }) }

// InterceptTokens has a handler answer in place of the token endpoint. Nil ends that.
func (a *Authority) InterceptTokens(handler http.HandlerFunc) {
	a.locked(func() { a.intercept = handler })
}

// Refreshes counts the requests to refresh a token.
func (a *Authority) Refreshes() (count int) {
	a.locked(func() { count = a.refreshes })
	return count
}

func (a *Authority) locked(do func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	do()
}

func reply(w http.ResponseWriter, status int, body map[string]any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func (a *Authority) protect(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var granted, wanted string
		a.locked(func() {
			granted, wanted = a.access[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")], a.scope
		})
		challenge := fmt.Sprintf(`Bearer resource_metadata="http://%s/resource", scope=%q`, r.Host, wanted)
		switch {
		case r.URL.Path == "/resource":
			reply(w, http.StatusOK, map[string]any{"resource": "http://" + r.Host + "/", "authorization_servers": []string{a.URL}})
		case granted == "":
			w.Header().Set("WWW-Authenticate", challenge)
			w.WriteHeader(http.StatusUnauthorized)
		case !slices.Contains(strings.Fields(granted), wanted):
			w.Header().Set("WWW-Authenticate", challenge+`, error="insufficient_scope"`)
			w.WriteHeader(http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func (a *Authority) authorize(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	a.locked(func() { a.codes[query.Get("state")] = query })
	http.Redirect(w, r, query.Get("redirect_uri")+"?"+url.Values{"code": query["state"], "state": query["state"]}.Encode(), http.StatusFound)
}

func (a *Authority) token(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	var scope string
	if r.FormValue("grant_type") == "refresh_token" {
		a.refreshes++
		scope = a.refresh[r.FormValue("refresh_token")]
	} else if asked := a.codes[r.FormValue("code")]; asked.Get("code_challenge") == oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) {
		scope = asked.Get("scope")
	}
	switch {
	case a.intercept != nil:
		a.intercept(w, r)
	case scope == "" || r.FormValue("resource") == "":
		reply(w, http.StatusBadRequest, map[string]any{"error": "invalid_grant"})
	default:
		a.issued++
		access, refresh := fmt.Sprint("canary-access-", a.issued), fmt.Sprint("canary-refresh-", a.issued)
		delete(a.refresh, r.FormValue("refresh_token"))
		a.access[access], a.refresh[refresh] = scope, scope
		reply(w, http.StatusOK, map[string]any{"access_token": access, "refresh_token": refresh, "token_type": "Bearer", "expires_in": 3600, "scope": scope})
	}
}

package upstream_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/call"
	"mcpproxy/core/mcp"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
	"mcpproxy/core/upstream"
)

func (r *rig) beginSignIn(entry map[string]any) string {
	r.t.Helper()
	page, err := r.pool.SignIn(r.t.Context(), parse(r.t, entry)[0], func(error) {})
	if err != nil {
		r.t.Fatal(err)
	}
	return page
}

func (r *rig) signIn(entry map[string]any) *rig {
	r.t.Helper()
	testkit.Contains(r.t, mock.Browse(r.t, r.beginSignIn(entry)), "is signed in")
	if err := r.pool.AwaitSignIn(r.t.Context(), "s"); err != nil {
		r.t.Fatal(err)
	}
	return r.ready()
}

func signedIn(t *testing.T, w way, adjust ...func(*upstream.Options)) (*rig, *mock.Server, *mock.Authority) {
	t.Helper()
	m := w.mock(t)
	authority := m.RequireOAuth()
	r := newRig(t, adjust...).apply(w.entry(m, "s"))
	if status := r.Status(); status.State != call.ServerNeedsSignIn || !strings.Contains(status.LastError, "mcpproxy auth login s") {
		t.Fatalf("before the sign-in: %+v", status)
	}
	return r.signIn(w.entry(m, "s")), m, authority
}

func TestTenCallsShareOneRefresh(t *testing.T) {
	each(t, []way{oldHTTP, newHTTP, oldSSE}, func(t *testing.T, w way) {
		r, m, authority := signedIn(t, w)
		authority.ExpireTokens()
		var calls sync.WaitGroup
		for range 10 {
			calls.Go(r.works)
		}
		calls.Wait()
		if authority.Refreshes() != 1 || m.Count("echo") != 10 {
			t.Errorf("%d refreshes, %d calls", authority.Refreshes(), m.Count("echo"))
		}
		if text, _ := r.options.Redactor.Text("canary-access-1 canary-access-2 canary-refresh-2"); strings.Contains(text, "canary") {
			t.Errorf("the redactor leaves %q", text)
		}
	})
}

func TestSignInOutlivesAnOutageAndARestart(t *testing.T) {
	t.Parallel()
	r, m, authority := signedIn(t, oldHTTP)
	authority.InterceptTokens(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	authority.ExpireTokens()
	_, err := r.try(t.Context(), "write", "{}", nil)
	wantError(t, err, upstream.ErrNotSent, "HTTP 503")
	authority.InterceptTokens(nil)
	r.works()

	r.pool.Close()
	authority.ExpireTokens()
	again := newRig(t, func(o *upstream.Options) { o.Secrets = r.options.Secrets }).apply(m.HTTP("s")).ready()
	again.works()

	if _, err := again.pool.SignOut("s"); err != nil {
		t.Fatal(err)
	}
	again.awaitState(call.ServerNeedsSignIn)
	if stored, err := r.options.Secrets.List(); len(stored) != 0 || err != nil {
		t.Errorf("after signing out the store has %v, %v", stored, err)
	}
}

func TestRevokedSignInAsksForANewOne(t *testing.T) {
	t.Parallel()
	r, m, authority := signedIn(t, oldHTTP)
	authority.Revoke()
	for range 2 {
		_, err := r.try(t.Context(), "write", "{}", nil)
		wantError(t, err, upstream.ErrNotSent, "auth login s")
	}
	if r.awaitState(call.ServerNeedsSignIn); authority.Refreshes() != 1 {
		t.Errorf("a refused refresh token was tried %d times", authority.Refreshes())
	}
	r.signIn(m.HTTP("s")).works()
}

func TestSigningInAgainAddsAMissingScope(t *testing.T) {
	t.Parallel()
	r, m, authority := signedIn(t, oldHTTP)
	authority.RequireScope("write")
	_, err := r.try(t.Context(), "write", "{}", nil)
	wantError(t, err, upstream.ErrNotSent, `for the scope "write"`)
	r.signIn(m.HTTP("s")).works()
	if status, _ := r.pool.SignInStatus(parse(t, m.HTTP("s"))[0]); fmt.Sprint(status.Usable, status.Scopes, status.MissingScopes) != "true [read write] []" {
		t.Errorf("the status is %+v", status)
	}
}

func TestTokenStaysWithTheAddressItWasGivenFor(t *testing.T) {
	t.Parallel()
	r, _, _ := signedIn(t, oldHTTP)
	other := mock.New(t)
	r.apply(other.HTTP("s")).ready().works()
	if got := other.Await("echo", 1).Header.Get("Authorization"); got != "" {
		t.Errorf("the new address was sent %q", got)
	}
}

func TestRefreshTokenDoesNotFollowARedirect(t *testing.T) {
	t.Parallel()
	r, _, authority := signedIn(t, oldHTTP)
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	defer elsewhere.Close()
	authority.InterceptTokens(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect).ServeHTTP)
	authority.ExpireTokens()
	_, err := r.try(t.Context(), "write", "{}", nil)
	wantError(t, err, upstream.ErrNotSent, "another origin")
}

func TestCallbackWithoutTheStateIsIgnored(t *testing.T) {
	t.Parallel()
	m := mock.New(t)
	m.RequireOAuth()
	entry := m.HTTP("s")
	entry["oauth"] = map[string]any{"client_id": "mine", "scopes": []string{"read", "extra"}, "extra_params": map[string]any{"prompt": "consent", "state": "fixed"}}
	r := newRig(t).apply(entry)
	page, _ := url.Parse(r.beginSignIn(entry))
	query := page.Query()
	// The SDK keeps scopes in a map.
	scope := query.Get("scope")
	if query.Get("client_id") != "mine" || scope != "read extra" && scope != "extra read" || query.Get("prompt") != "consent" || query.Get("state") == "fixed" {
		t.Errorf("the page is %s", page)
	}
	testkit.Contains(t, mock.Browse(t, query.Get("redirect_uri")+"?code=stray&state=wrong"), "not the sign-in")
	testkit.Contains(t, mock.Browse(t, query.Get("redirect_uri")+"?error=access_denied&state="+query.Get("state")), "access_denied")
	if err := r.pool.AwaitSignIn(t.Context(), "s"); err == nil {
		t.Error("a refusal counted as a sign-in")
	}
	r.signIn(entry).works()
}

func TestSignInThatCannotBegin(t *testing.T) {
	t.Parallel()
	open, closed := mock.New(t), mock.New(t)
	closed.Middleware = func(http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "<html>\nNo entry", http.StatusUnauthorized)
		})
	}
	for words, m := range map[string]*mock.Server{"has not asked for a sign-in": open, "client_id": closed} {
		_, err := newRig(t).apply(m.HTTP("s")).pool.SignIn(t.Context(), parse(t, m.HTTP("s"))[0], func(error) {})
		testkit.Contains(t, fmt.Sprint(err), words)
		testkit.Lacks(t, fmt.Sprint(err), "\n", "<html>")
	}
}

func TestTokenIsRefreshedBeforeItIsRejected(t *testing.T) {
	t.Parallel()
	r, m, authority := signedIn(t, oldHTTP)
	r.pool.Close()
	stored, _ := r.options.Secrets.Get("oauth:s")
	if err := r.options.Secrets.Set("oauth:s", string(rawjson.Edit([]byte(stored), rawjson.Member{Name: "expiry", Value: []byte(`"2020-01-01T00:00:00Z"`)}))); err != nil {
		t.Fatal(err)
	}
	newRig(t, func(o *upstream.Options) { o.Secrets = r.options.Secrets }).apply(m.HTTP("s")).works()
	if got := m.Await(mcp.MethodInitialize, 2).Header.Get("Authorization"); got != "Bearer canary-access-2" || authority.Refreshes() != 1 {
		t.Errorf("the server got %q after %d refreshes", got, authority.Refreshes())
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestEveryRequestPassesTheWrapperWithItsCaller(t *testing.T) {
	t.Parallel()
	type callerKey struct{}
	var seen sync.Map
	var refusing atomic.Bool
	errRefused := errors.New("refused by a rule")
	r, _, authority := signedIn(t, oldJSON, func(o *upstream.Options) {
		o.WrapTransport = func(server string, next http.RoundTripper) http.RoundTripper {
			return roundTripper(func(r *http.Request) (*http.Response, error) {
				if refusing.Load() && r.Context().Value(callerKey{}) != nil {
					return nil, errRefused
				}
				seen.Store(fmt.Sprint(server, " ", r.URL.Path, " ", r.Context().Value(callerKey{})), true)
				return next.RoundTrip(r)
			})
		}
	})
	ctx := context.WithValue(t.Context(), callerKey{}, "cursor")
	authority.ExpireTokens()
	if _, err := r.try(ctx, "write", "{}", nil); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"/resource <nil>", "/.well-known/oauth-authorization-server <nil>", "/register <nil>", "/token <nil>", "/mcp cursor"} {
		if _, ok := seen.Load("s " + want); !ok {
			t.Errorf("the wrapper never saw %s", want)
		}
	}
	refusing.Store(true)
	_, err := r.try(ctx, "write", "{}", nil)
	wantError(t, err, upstream.ErrNotSent, "refused by a rule")
	wantError(t, err, errRefused, "")
	r.ready().works()
}

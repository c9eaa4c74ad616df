package web_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"mcpproxy/core/call"
	"mcpproxy/core/testkit"
	"mcpproxy/gui/web"
)

type answer struct {
	status  int
	header  http.Header
	cookies []*http.Cookie
	body    string
}

// request sends one request and follows no redirect.
func request(t *testing.T, method, url string, header http.Header) answer {
	t.Helper()
	r, err := http.NewRequest(method, url, nil)
	if err != nil {
		t.Fatal(err)
	}
	if header != nil {
		r.Header = header
	}
	response, err := http.DefaultTransport.RoundTrip(r)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return answer{response.StatusCode, response.Header, response.Cookies(), string(body)}
}

func TestLinkWorksOnceAndItsCookieOpensOnlyTheLog(t *testing.T) {
	t.Parallel()
	core := testkit.Start(t)
	link := signInLink(core.Home)
	if strings.Contains(link, testkit.APIKey) || !strings.HasPrefix(link, core.URL+"/activity/") {
		t.Fatalf("the link is %s", link)
	}
	first := request(t, "GET", link, nil)
	if len(first.cookies) != 1 || !first.cookies[0].HttpOnly || first.cookies[0].Path != "/activity" {
		t.Fatalf("signing in gave %+v", first)
	}
	cookie := first.cookies[0]
	signedIn := http.Header{"Cookie": {cookie.Name + "=" + cookie.Value}}
	if page := request(t, "GET", core.URL+"/activity", signedIn); page.status != http.StatusOK || !strings.Contains(page.header.Get("Content-Security-Policy"), "default-src 'none'") {
		t.Errorf("the page is %+v", page)
	}

	refused := func(method, url string, header http.Header) {
		t.Helper()
		if got := request(t, method, url, header); got.status != http.StatusUnauthorized || len(got.cookies) > 0 {
			t.Errorf("%s %s gave %d", method, url, got.status)
		}
	}
	refused("GET", link, nil)
	for _, path := range []string{"/activity", "/activity/changes", "/activity/sign-in", "/activity?apikey=" + testkit.APIKey} {
		refused("GET", core.URL+path, nil)
	}
	for _, header := range []http.Header{signedIn, {"Authorization": {"Bearer " + cookie.Value}}} {
		for _, route := range []string{"GET /api/v1/servers", "GET /api/v1/activity", "GET /events", "POST /mcp", "POST /api/v1/shutdown", "POST /api/v1/web/links"} {
			method, path, _ := strings.Cut(route, " ")
			refused(method, core.URL+path, header)
		}
	}
	request(t, "POST", core.URL+"/activity/sign-out", signedIn)
	refused("GET", core.URL+"/activity", signedIn)
}

func TestASessionEndsWithTheCredentialThatMadeIt(t *testing.T) {
	t.Parallel()
	core := testkit.Start(t)
	token := gjson.Get(core.Run("token", "create", "auditor", "--scope", "mcp:admin", "-o", "json"), "token").Str
	newLink := func() string {
		_, made := core.Request(token, "POST", "/api/v1/web/links", "")
		return gjson.Get(made, "data.url").Str
	}
	signIn := func(link string) http.Header {
		cookie := request(t, "GET", link, nil).cookies[0]
		return http.Header{"Cookie": {cookie.Name + "=" + cookie.Value}}
	}
	theirs, owners, unused := signIn(newLink()), signIn(signInLink(core.Home)), newLink()
	r, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, core.URL+"/activity/changes", nil)
	r.Header = theirs
	changes, err := (&http.Client{Timeout: 20 * time.Second}).Do(r)
	testkit.Check(t, err)
	defer changes.Body.Close()

	core.Run("token", "revoke", "auditor")
	if got := request(t, "GET", core.URL+"/activity", theirs); got.status != http.StatusUnauthorized {
		t.Errorf("the revoked token's session gave %d", got.status)
	}
	if got := request(t, "GET", unused, nil); got.status != http.StatusUnauthorized {
		t.Errorf("the revoked token's link gave %d", got.status)
	}
	if _, err := io.Copy(io.Discard, changes.Body); err != nil || changes.StatusCode != http.StatusOK {
		t.Errorf("the revoked token's stream gave %d, and did not end: %v", changes.StatusCode, err)
	}
	if got := request(t, "GET", core.URL+"/activity", owners); got.status != http.StatusOK {
		t.Errorf("the owner's session gave %d", got.status)
	}
}

func TestLinksAndSessionsExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		site := web.New(nil)
		visit := func(target string, cookies ...*http.Cookie) *httptest.ResponseRecorder {
			r, w := httptest.NewRequest(http.MethodGet, target, nil), httptest.NewRecorder()
			for _, cookie := range cookies {
				r.AddCookie(cookie)
			}
			site.ServeHTTP(w, r)
			return w
		}
		early, late := site.NewLink(call.Owner(call.AuthSocket)), site.NewLink(call.Owner(call.AuthSocket))
		time.Sleep(web.LinkLifetime - time.Second)
		cookie, err := http.ParseSetCookie(visit(early).Header().Get("Set-Cookie"))
		if err != nil {
			t.Fatal(err)
		}
		time.Sleep(2 * time.Second)
		if got := visit(late); got.Code != http.StatusUnauthorized {
			t.Errorf("a late link gave %d", got.Code)
		}
		time.Sleep(12 * time.Hour)
		if got := visit(web.Path, cookie); got.Code != http.StatusUnauthorized {
			t.Errorf("an old session gave %d", got.Code)
		}
	})
}

func TestOpenStartsAStoppedCore(t *testing.T) {
	t.Parallel()
	home := testkit.NewHome(t)
	defer home.Run("stop")
	printed := strings.Fields(home.Run("open"))
	if got := request(t, "GET", printed[len(printed)-1], nil); len(got.cookies) != 1 {
		t.Errorf("%v led to %+v", printed, got)
	}
}

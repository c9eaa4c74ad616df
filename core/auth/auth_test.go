package auth_test

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"

	"mcpproxy/core/activity"
	"mcpproxy/core/api"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
	"mcpproxy/core/testkit/rig"
	"mcpproxy/storage/journal"
)

type object = testkit.Object

func awaitUnauthorized(r *rig.Rig, token string) {
	r.T.Helper()
	testkit.Eventually(r.T, "the token to be refused", func() bool { return r.StatusWith(token) == http.StatusUnauthorized })
}

func TestTokens(t *testing.T) {
	t.Parallel()
	files := mock.New(t)
	r := rig.Start(t, "", files.Stdio("files"), mock.New(t).Stdio("other"))
	token := testkit.Decode[api.Token](t, r.Run("token", "create", "--name", "ci-bot", "--servers", "files", "--permissions", "read", "--model", "small-1", "-o", "json"))
	agent := r.ConnectAs(token.Secret, "/mcp/all")
	testkit.Contains(t, rig.ToolNames(t, agent), "files__read")
	testkit.Lacks(t, rig.ToolNames(t, agent), "files__write", "other__")
	testkit.Lacks(t, rig.ToolNames(t, r.ConnectAs(token.Secret, "/mcp")), "upstream_servers")
	rig.Refused(t, agent.Call("files__write", nil), "policy_denied")
	rig.Refused(t, agent.Call("other__read", nil), "policy_denied")
	agent.MustCall("files__read", nil)
	rig.Has(t, r.Last(journal.KindOutcome), object{"principal.subject": "ci-bot", "principal.token_id": token.ID, "model": "small-1"})
	if _, err := r.API.WithToken(token.Secret).Tokens(t.Context()); err == nil {
		t.Error("a client's token opened the REST API")
	}

	for complaint, args := range map[string][]string{
		"already": {"ci-bot"}, "reserved": {"Owner"}, "one name": {}, "span of time": {"x", "--expires", "soon"},
		"read, write": {"x", "--permissions", "all"}, "is empty": {"x", "--servers", ""}, "cannot be a name": {"a\nb"},
	} {
		testkit.Contains(t, r.Try(append([]string{"token", "create"}, args...)...).Stderr, complaint)
	}
	awaitUnauthorized(r, r.Token("brief", "--expires", "200ms"))

	r = r.CrashAndRestart()
	listed := r.Run("token", "list", "-o", "json")
	rig.Has(t, listed, object{"#.name": []string{"brief", "ci-bot"}, "#.state": []string{"expired", "active"}})
	testkit.Contains(t, listed, "last_seen")
	testkit.Lacks(t, listed+r.Read(r.Dir.State())+r.JournalText(), token.Secret[5:])
	replacement := r.Token("ci-bot", "--replace")
	testkit.Equal(t, "the old token", r.StatusWith(token.Secret), http.StatusUnauthorized)
	testkit.Equal(t, "the new token", r.StatusWith(replacement), http.StatusOK)
	rig.Has(t, r.Last(journal.KindRevokedTokenRejected), object{"reason": "token_id", "principal.subject": "ci-bot"})
}

type provider struct {
	url  string
	key  *rsa.PrivateKey
	away *atomic.Bool
}

func newProvider(t *testing.T) provider {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	issuer := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "k", Algorithm: oidc.RS256}}}
	away := new(atomic.Bool)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if away.Load() {
			panic(http.ErrAbortHandler)
		}
		issuer.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	issuer.SetIssuer(server.URL)
	return provider{server.URL, key, away}
}

func (p provider) mint(changes object) string {
	claims := object{
		"iss": p.url, "aud": "mcpproxy", "sub": "u-1", "scope": "mcp:tools openid",
		"iat": time.Now().Add(-time.Minute).Unix(), "exp": time.Now().Add(time.Hour).Unix(),
	}
	maps.Copy(claims, changes)
	text, _ := json.Marshal(claims)
	return oidctest.SignIDToken(p.key, "k", oidc.RS256, string(text))
}

func TestOIDC(t *testing.T) {
	t.Parallel()
	issuer := newProvider(t)
	home := rig.NewHome(t, "default: deny\nrules: [{id: sre, effect: allow, groups: [SRE], scopes: ['mcp:*']}]", mock.New(t).Stdio("files"))
	home.Env = append(home.Env, "MCP_OIDC_ISSUER="+issuer.url, "MCP_OIDC_AUDIENCE=mcpproxy", "MCP_REQUIRED_SCOPE=mcp:tools")
	r := rig.Serve(t, home)

	response := rig.Request(t, "", http.MethodPost, r.URL+"/mcp", rig.Initialize)
	metadataURL := r.URL + "/.well-known/oauth-protected-resource/mcp"
	testkit.Contains(t, response.Header.Get("WWW-Authenticate"), `resource_metadata="`+metadataURL+`"`)
	metadata := rig.Request(t, "", http.MethodGet, metadataURL, "").Text
	rig.Has(t, metadata, object{"resource": r.URL + "/mcp", "authorization_servers": []string{issuer.url}})

	for what, token := range map[string]string{
		"another audience": issuer.mint(object{"aud": "other"}), "another issuer": issuer.mint(object{"iss": issuer.url + "/other"}),
		"no time left": issuer.mint(object{"exp": time.Now().Unix() - 1}), "no expiry": issuer.mint(object{"exp": nil}),
		"another key": provider{url: issuer.url, key: newProvider(t).key}.mint(nil), "the owner's name": issuer.mint(object{"sub": "owner"}),
		"groups left out": issuer.mint(object{"_claim_names": object{"groups": "src"}, "_claim_sources": object{"src": object{"endpoint": issuer.url}}}),
	} {
		testkit.Equal(t, "a token with "+what, r.StatusWith(token), http.StatusUnauthorized)
	}
	testkit.Equal(t, "a token without the scope", r.StatusWith(issuer.mint(object{"scope": "openid"})), http.StatusForbidden)
	rig.Refused(t, r.ConnectAs(issuer.mint(nil), "/mcp/all").Call("files__read", nil), "policy_denied")

	for username, want := range map[string]string{
		"  reviewer ": "reviewer", "a\tb": "team@example.com", " ": "team@example.com", "x" + strings.Repeat("é", 200): "x" + strings.Repeat("é", 127),
	} {
		token := issuer.mint(object{"groups": []string{"SRE"}, "tid": "acme", "preferred_username": username, "email": "team@example.com"})
		r.ConnectAs(token, "/mcp/all").MustCall("files__read", nil)
		rig.Has(t, r.Last(journal.KindOutcome), object{
			"principal.subject": "u-1", "principal.subject_display": want, "principal.tenant": "acme", "decision.rule_id": "sre",
		})
	}

	for _, c := range []struct {
		reason string
		claims object
		flags  []string
	}{
		{"subject", object{"sub": "u-2"}, []string{"--subject", "u-2"}},
		{"token_id", object{"jti": "007"}, []string{"--token-id", "007"}},
		{"not_before", nil, []string{"--not-before", "now"}},
	} {
		token := issuer.mint(c.claims)
		testkit.Equal(t, "before revocation by "+c.reason, r.StatusWith(token), http.StatusOK)
		r.Run(append([]string{"token", "revoke"}, c.flags...)...)
		testkit.Equal(t, "after revocation by "+c.reason, r.StatusWith(token), http.StatusUnauthorized)
		rig.Has(t, r.Last(journal.KindRevokedTokenRejected), object{"reason": c.reason, "version": r.Last(journal.KindRevocationChanged).Version})
	}
	testkit.Equal(t, "a new token", r.StatusWith(issuer.mint(object{"iat": time.Now().Unix() + 1})), http.StatusOK)
	r.Metrics(object{"revocation_changes": 3})
}

func TestATokenThatCouldNotWorkIsNotMade(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, "")
	r.Run("token", "revoke", "--subject", "gone")
	testkit.Contains(t, r.Try("token", "create", "gone").Stderr, "revocations.yaml would refuse")
	testkit.Contains(t, r.Try("token", "create", "half", "--scope", "mcp:admin", "--permissions", "read").Stderr, "cannot be narrowed")
	testkit.Contains(t, r.Try("token", "revoke", "half").Stderr, "no token named")
	testkit.Equal(t, "the tokens", strings.TrimSpace(r.Run("token", "list", "-o", "json")), "[]")
}

func TestRequiringATokenAgainEndsAnonymousAccess(t *testing.T) {
	t.Parallel()
	files, home := mock.New(t), testkit.EmptyHome(t)
	entry := files.Stdio("files")
	home.Configure(object{"require_mcp_auth": false}, entry)
	r := rig.Serve(t, home)
	running := rig.Later(r.ConnectAs("", "/mcp/all"), "files__slow", nil)
	files.Await("slow", 1)
	r.Configure(nil, entry)
	awaitUnauthorized(r, "")
	<-running
	rig.Has(t, r.AwaitRows(activity.TypeToolCall, 1)[0], object{"client": "test-client", "status": "interrupted"})
}

func TestOnlyTheOwnerAdministersWhileTheRevocationListIsFaulty(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, "")
	administrator, list := r.Token("reviewer", "--scope", "mcp:admin"), r.Dir.Join("revocations.yaml")
	status := func(token string) int {
		return rig.Request(t, token, http.MethodGet, r.URL+api.Prefix+"/tokens", "").StatusCode
	}
	r.Stop()
	r.Write(list, "subjects: [reviewer]\nnot_before: last week\n")
	r = rig.Serve(t, r.Home)
	testkit.Equal(t, "an administrator's status", status(administrator), http.StatusForbidden)
	testkit.Equal(t, "the owner's", status(testkit.APIKey), http.StatusOK)
	testkit.Contains(t, r.Last(journal.KindRevocationRejected).Reason, "line 2")

	r.Save(list, "subjects: []\n")
	testkit.Equal(t, "an administrator's status once it is mended", status(administrator), http.StatusOK)
}

func TestOIDCFromTheConfigFileOutlastsAProviderThatIsAway(t *testing.T) {
	t.Parallel()
	issuer, home := newProvider(t), testkit.EmptyHome(t)
	home.Configure(object{"oidc_issuer": issuer.url, "oidc_audience": "mcpproxy", "oidc_tenant_claim": "org.id"}, mock.New(t).Stdio("files"))
	token := issuer.mint(object{"tid": "ignored", "org": object{"id": "acme"}})
	issuer.away.Store(true)
	r := rig.Serve(t, home)
	testkit.Equal(t, "the status without the provider", r.StatusWith(token), http.StatusServiceUnavailable)

	issuer.away.Store(false)
	testkit.Eventually(t, "the token to be let in", func() bool { return r.StatusWith(token) == http.StatusOK })
	r.ConnectAs(token, "/mcp/all").MustCall("files__read", nil)
	rig.Has(t, r.Last(journal.KindOutcome), object{"principal.tenant": "acme", "principal.method": "oidc"})
}

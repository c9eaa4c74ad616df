package guard

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/tidwall/gjson"

	"mcpproxy/core/api"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/base/socket"
	"mcpproxy/core/base/texts"
	"mcpproxy/core/call"
)

// Issuer is the identity provider whose tokens are accepted.
type Issuer struct {
	URL, Audience, RequiredScope string
	// PublicOrigin is how clients reach the core when a TLS proxy stands in front of it.
	PublicOrigin string
}

type issuer struct {
	Issuer
	subjectClaim, groupsClaim, tenantClaim string
	client                                 *http.Client

	// Discovery waits for the first token, so that the core starts while the provider is away.
	mu       sync.Mutex
	verifier *oidc.IDTokenVerifier
	failure  error
	failedAt time.Time
}

func issuerFromEnvironment(g *Guard) (*issuer, error) {
	i := &issuer{
		Issuer: Issuer{
			URL: os.Getenv("MCP_OIDC_ISSUER"), Audience: os.Getenv("MCP_OIDC_AUDIENCE"), RequiredScope: os.Getenv("MCP_REQUIRED_SCOPE"),
			PublicOrigin: strings.TrimSuffix(os.Getenv("MCP_PUBLIC_ORIGIN"), "/"),
		},
		subjectClaim: cmp.Or(os.Getenv("MCP_OIDC_SUBJECT_CLAIM"), "sub"),
		groupsClaim:  cmp.Or(os.Getenv("MCP_OIDC_GROUPS_CLAIM"), "groups"),
		tenantClaim:  os.Getenv("MCP_OIDC_TENANT_CLAIM"),
	}
	if i.URL == "" && i.Audience == "" {
		return nil, nil
	}
	address, err := url.Parse(i.URL)
	switch {
	case i.URL == "" || i.Audience == "":
		return nil, errors.New("set both MCP_OIDC_ISSUER and MCP_OIDC_AUDIENCE, or neither")
	case err != nil || address.Scheme != "https" && (address.Scheme != "http" || !socket.IsLoopback(address)):
		return nil, fmt.Errorf("MCP_OIDC_ISSUER is %q; it must be an https URL, or http on this machine", i.URL)
	}
	i.client = &http.Client{Transport: g.Transport("", http.DefaultTransport), Timeout: 10 * time.Second}
	return i, nil
}

// Issuer returns the identity provider, or nil if there is none.
func (g *Guard) Issuer() *Issuer {
	if g.issuer == nil {
		return nil
	}
	return &g.issuer.Issuer
}

func (i *issuer) discover() (*oidc.IDTokenVerifier, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.verifier != nil || time.Since(i.failedAt) < time.Second {
		return i.verifier, i.failure
	}
	provider, err := oidc.NewProvider(oidc.ClientContext(context.Background(), i.client), i.URL)
	if err != nil {
		i.failure, i.failedAt = api.Errorf(http.StatusServiceUnavailable, "the identity provider cannot be asked: %v", err), time.Now()
		return nil, i.failure
	}
	i.verifier, i.failure = provider.Verifier(&oidc.Config{ClientID: i.Audience}), nil
	return i.verifier, nil
}

// verify checks a token's signature, issuer, audience and times.
func (i *issuer) verify(ctx context.Context, raw string) (*credential, error) {
	verifier, err := i.discover()
	if err != nil {
		return nil, err
	}
	var claims json.RawMessage
	token, err := verifier.Verify(ctx, raw)
	if err == nil {
		err = token.Claims(&claims)
	}
	if err != nil {
		return nil, unauthorized("the token is not valid: %v", err)
	}
	principal := i.principal(claims)
	switch {
	case principal.Subject == "" || texts.Name(principal.Subject) != principal.Subject || isReserved(principal.Subject):
		return nil, unauthorized("the token's %s claim is missing or cannot be a subject", i.subjectClaim)
	case rawjson.Get(claims, "_claim_names", i.groupsClaim) != nil:
		// Without its groups the token would escape the rules that deny them something.
		return nil, unauthorized("the token only points to its groups; have the provider list them in the token")
	case i.RequiredScope != "" && !slices.Contains(principal.Scopes, i.RequiredScope):
		return nil, api.Errorf(http.StatusForbidden, "the token lacks the scope %s", i.RequiredScope)
	}
	return newCredential(principal, token.IssuedAt, token.Expiry), nil
}

func (i *issuer) principal(claims []byte) call.Principal {
	// A claim's own name may hold dots, as a URL does. Otherwise dots lead into objects.
	claim := func(name string) gjson.Result {
		if value := rawjson.Get(claims, name); value != nil {
			return gjson.ParseBytes(value)
		}
		return gjson.ParseBytes(rawjson.Get(claims, strings.Split(name, ".")...))
	}
	p := call.Principal{
		Method: call.MethodOIDC, Subject: claim(i.subjectClaim).Str, TokenID: cmp.Or(claim("jti").Str, claim("uti").Str),
		Display: cmp.Or(texts.Name(claim("preferred_username").Str), texts.Name(claim("email").Str)),
		Tenant:  cmp.Or(claim("tenant").Str, claim("tid").Str), Model: texts.Name(claim("model").Str),
	}
	if i.tenantClaim != "" {
		p.Tenant = claim(i.tenantClaim).Str
	}
	for _, group := range claim(i.groupsClaim).Array() {
		p.Groups = append(p.Groups, group.String())
	}
	for _, scopes := range append(claim("scope").Array(), claim("scp").Array()...) {
		p.Scopes = append(p.Scopes, strings.Fields(scopes.Str)...)
	}
	return p
}

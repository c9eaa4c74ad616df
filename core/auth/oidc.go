package auth

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/tidwall/gjson"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/base/texts"
	"mcpproxy/core/call"
	"mcpproxy/core/config"
)

// provider is the identity provider whose tokens are accepted.
type provider struct {
	config.OIDC
	client *http.Client

	// Discovery waits for the first token, so that the core starts while the provider is away.
	mu       sync.Mutex
	verifier *oidc.IDTokenVerifier
	failure  error
	failedAt time.Time
}

func (p *provider) discover() (*oidc.IDTokenVerifier, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.verifier != nil || time.Since(p.failedAt) < time.Second {
		return p.verifier, p.failure
	}
	found, err := oidc.NewProvider(oidc.ClientContext(context.Background(), p.client), p.Issuer)
	if err != nil {
		p.failure, p.failedAt = call.Unavailable.Errorf("the identity provider cannot be asked: %v", err), time.Now()
		return nil, p.failure
	}
	p.verifier, p.failure = found.Verifier(&oidc.Config{ClientID: p.Audience}), nil
	return p.verifier, nil
}

// verify checks a token's signature, issuer, audience and times.
func (p *provider) verify(ctx context.Context, raw string) (*credential, error) {
	verifier, err := p.discover()
	if err != nil {
		return nil, err
	}
	var claims json.RawMessage
	token, err := verifier.Verify(ctx, raw)
	if err == nil {
		err = token.Claims(&claims)
	}
	if err != nil {
		return nil, call.Unauthenticated.Errorf("the token is not valid: %v", err)
	}
	principal := p.principal(claims)
	switch {
	case principal.Subject == "" || texts.Name(principal.Subject) != principal.Subject || isReserved(principal.Subject):
		return nil, call.Unauthenticated.Errorf("the token's %s claim is missing or cannot be a subject", p.SubjectClaim)
	case rawjson.Get(claims, "_claim_names", p.GroupsClaim) != nil:
		// Without its groups the token would escape the rules that deny them something.
		return nil, call.Unauthenticated.Errorf("the token only points to its groups; have the provider list them in the token")
	case p.RequiredScope != "" && !slices.Contains(principal.Scopes, p.RequiredScope):
		return nil, call.Forbidden.Errorf("the token lacks the scope %s", p.RequiredScope)
	}
	return newCredential(principal, token.IssuedAt, token.Expiry), nil
}

func (p *provider) principal(claims []byte) call.Principal {
	// A claim's own name may hold dots, as a URL does. Otherwise dots lead into objects.
	claim := func(name string) gjson.Result {
		if value := rawjson.Get(claims, name); value != nil {
			return gjson.ParseBytes(value)
		}
		return gjson.ParseBytes(rawjson.Get(claims, strings.Split(name, ".")...))
	}
	principal := call.Principal{
		Method: call.AuthOIDC, Subject: claim(p.SubjectClaim).Str, TokenID: cmp.Or(claim("jti").Str, claim("uti").Str),
		Display: cmp.Or(texts.Name(claim("preferred_username").Str), texts.Name(claim("email").Str)),
		Tenant:  cmp.Or(claim("tenant").Str, claim("tid").Str), Model: texts.Name(claim("model").Str),
	}
	if p.TenantClaim != "" {
		principal.Tenant = claim(p.TenantClaim).Str
	}
	for _, group := range claim(p.GroupsClaim).Array() {
		principal.Groups = append(principal.Groups, group.String())
	}
	for _, scopes := range append(claim("scope").Array(), claim("scp").Array()...) {
		principal.Scopes = append(principal.Scopes, strings.Fields(scopes.Str)...)
	}
	return principal
}

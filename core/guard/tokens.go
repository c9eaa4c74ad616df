package guard

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"

	"mcpproxy/core/activity"
	"mcpproxy/core/api"
	"mcpproxy/core/base/texts"
	"mcpproxy/core/call"
	"mcpproxy/core/policy"
	"mcpproxy/core/recorder"
	"mcpproxy/storage/journal"
)

const (
	tokenPrefix = "mcpp_"
)

func credentialOf(token api.Token) *credential {
	return newCredential(principalOf(token), token.CreatedAt, token.ExpiresAt)
}

func principalOf(token api.Token) call.Principal {
	return call.Principal{
		Subject: token.Name, Tenant: token.Tenant, Groups: token.Groups, Scopes: token.Scopes, Method: call.MethodToken,
		TokenID: token.ID, Model: token.Model, Servers: token.Servers, Risks: token.Permissions,
	}
}

// CreateToken makes a token. Its secret is in the answer and nowhere else.
func (g *Guard) CreateToken(actor call.Actor, request api.TokenRequest) (api.Token, error) {
	token, err := newToken(request)
	if err != nil {
		return api.Token{}, api.Errorf(http.StatusBadRequest, "%v", err)
	}
	a := g.authority()
	if a.revoked != nil && a.revoked.Refuses(new(principalOf(token)), token.CreatedAt) != "" {
		return api.Token{}, api.Errorf(http.StatusConflict, "%s would refuse a token for %q; edit that file first", RevocationsBeside(g.Dir.Policy()), token.Name)
	}
	c := &g.credentials
	c.Lock()
	defer c.Unlock()
	active := c.find(token.Name, a)
	if len(active) > 0 && !request.Replace {
		return api.Token{}, api.Errorf(http.StatusConflict, "there is already a token named %q; revoke it first, or choose another name", token.Name)
	}
	random := make([]byte, 32)
	rand.Read(random)
	secret := tokenPrefix + hex.EncodeToString(random)
	if err := g.storeTokens(actor, active, map[string]api.Token{fingerprintOf(secret).String(): token}); err != nil {
		return api.Token{}, err
	}
	token.Secret = secret
	return token, nil
}

func newToken(request api.TokenRequest) (api.Token, error) {
	token := api.Token{ID: ulid.Make().String(), Grant: request.Grant, State: api.TokenActive, CreatedAt: time.Now().UTC()}
	token.Name = policy.Compose(token.Name)
	for _, name := range slices.Concat([]string{token.Name, cmp.Or(token.Tenant, "-"), cmp.Or(token.Model, "-")}, token.Groups, token.Scopes, token.Servers) {
		if name == "" || texts.Name(name) != name || name == "." || name == ".." {
			return token, api.Errorf(http.StatusBadRequest, "%q cannot be a name: use 1 to %d bytes of printable text with no space at either end", name, texts.MaxName)
		}
	}
	if isReserved(token.Name) {
		return token, api.Errorf(http.StatusBadRequest, "the name %q is reserved; choose another", token.Name)
	}
	for i, permission := range token.Permissions {
		var err error
		if token.Permissions[i], err = texts.Choose("permission", string(permission), activity.Operations); err != nil {
			return token, err
		}
	}
	narrowed := len(token.Permissions) > 0 || len(token.Servers) > 0
	if narrowed && slices.Contains(token.Scopes, call.AdminScope) {
		return token, api.Errorf(http.StatusBadRequest, "an administrator can make any token, so %s cannot be narrowed by servers or permissions", call.AdminScope)
	}
	if request.ExpiresIn != "" {
		span, err := activity.ParseSpan(request.ExpiresIn)
		if err != nil || span <= 0 {
			return token, api.Errorf(http.StatusBadRequest, "%q is not a span of time; write it like 45m, 12h or 30d", request.ExpiresIn)
		}
		token.ExpiresAt = token.CreatedAt.Add(span)
	}
	return token, nil
}

func isReserved(subject string) bool {
	return strings.EqualFold(subject, call.OwnerSubject) || strings.EqualFold(subject, call.AnonymousSubject)
}

func stateOf(token api.Token, a *authority) api.TokenState {
	switch {
	case !token.RevokedAt.IsZero() || a.revoked != nil && a.revoked.Refuses(new(principalOf(token)), token.CreatedAt) != "":
		return api.TokenRevoked
	case !token.ExpiresAt.IsZero() && !time.Now().Before(token.ExpiresAt):
		return api.TokenExpired
	}
	return api.TokenActive
}

// find returns the active tokens with a name or id, by fingerprint. The caller holds the lock.
func (c *credentials) find(name string, a *authority) map[string]api.Token {
	found := maps.Clone(c.tokens)
	maps.DeleteFunc(found, func(_ string, token api.Token) bool {
		return token.Name != name && token.ID != name || a != nil && stateOf(token, a) != api.TokenActive
	})
	return found
}

// RevokeToken ends the tokens with a name or id, and whatever is open under them.
func (g *Guard) RevokeToken(actor call.Actor, name string) error {
	c := &g.credentials
	c.Lock()
	defer c.Unlock()
	found := c.find(policy.Compose(name), nil)
	if len(found) == 0 {
		return api.Errorf(http.StatusNotFound, "there is no token named %q; see `mcpproxy token list`", name)
	}
	maps.DeleteFunc(found, func(_ string, token api.Token) bool { return !token.RevokedAt.IsZero() })
	return g.storeTokens(actor, found, map[string]api.Token{})
}

// storeTokens revokes some tokens and adds others, all or nothing. The caller holds the lock.
func (g *Guard) storeTokens(actor call.Actor, revoke, add map[string]api.Token) error {
	c := &g.credentials
	for key, token := range revoke {
		record := recorder.By(actor)
		record.Kind = journal.KindRevocationChanged
		record.Control = &journal.Control{Source: "token", Target: token.ID, Counts: map[string]int{"token_ids": 1}}
		if _, err := g.Recorder.Control(record); err != nil {
			return err
		}
		token.State, token.RevokedAt = api.TokenRevoked, time.Now().UTC()
		add[key] = token
	}
	if err := c.table.Write(add); err != nil {
		return err
	}
	maps.Copy(c.tokens, add)
	for key := range c.live {
		if _, revoked := revoke[key.String()]; revoked {
			c.end(key)
		}
	}
	return nil
}

// Tokens lists the tokens by name and then by age.
func (g *Guard) Tokens() []api.Token {
	c, a := &g.credentials, g.authority()
	c.RLock()
	defer c.RUnlock()
	current := maps.Clone(c.tokens)
	for key, live := range c.live {
		if token, ok := current[key.String()]; ok {
			current[key.String()] = withLastSeen(token, live)
		}
	}
	tokens := []api.Token{}
	for _, token := range current {
		token.State = stateOf(token, a)
		tokens = append(tokens, token)
	}
	slices.SortFunc(tokens, func(a, b api.Token) int { return cmp.Or(cmp.Compare(a.Name, b.Name), a.CreatedAt.Compare(b.CreatedAt)) })
	return tokens
}

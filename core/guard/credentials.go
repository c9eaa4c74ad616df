package guard

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"mcpproxy/core/api"
	"mcpproxy/core/call"
	"mcpproxy/core/policy"
	"mcpproxy/storage/journal"
	"mcpproxy/storage/state"
)

// fingerprint is the SHA-256 of a secret. Secrets are random, so it needs no salt.
type fingerprint [sha256.Size]byte

func fingerprintOf(secret string) fingerprint { return sha256.Sum256([]byte(secret)) }
func (f fingerprint) String() string          { return hex.EncodeToString(f[:]) }

// credential is a secret that has been checked, and whom it stands for until it ends.
type credential struct {
	principal       *call.Principal
	end             context.CancelFunc
	issued, expires time.Time
	// seen and saved are when one of our own tokens was last used, in fact and on disk, in Unix seconds.
	seen, saved atomic.Int64
}

func newCredential(principal call.Principal, issued, expires time.Time) *credential {
	ctx, end := context.WithCancel(context.Background())
	if !expires.IsZero() {
		end()
		ctx, end = context.WithDeadline(context.Background(), expires)
	}
	return &credential{principal: principal.Until(ctx), end: end, issued: issued, expires: expires}
}

// good asks the wall clock too, because timers stand still while a laptop sleeps.
func (c *credential) good(now time.Time) bool {
	return c.principal.Lifetime().Err() == nil && (c.expires.IsZero() || now.Before(c.expires))
}

type credentials struct {
	sync.RWMutex
	table state.Table[api.Token]
	// tokens are our own, by fingerprint, whatever their state.
	tokens    map[string]api.Token
	live      map[fingerprint]*credential
	apiKey    fingerprint
	anonymous *credential
}

func (c *credentials) load(db *state.DB) (err error) {
	c.table, c.live = state.NewTable[api.Token](db, "tokens"), map[fingerprint]*credential{}
	c.tokens, err = c.table.All()
	return err
}

// Configure sets the owner's key, which may be empty, and whether MCP needs a credential.
// Whatever came in with the previous settings ends if they changed.
func (g *Guard) Configure(apiKey string, requireMCPAuth bool) {
	c := &g.credentials
	c.Lock()
	defer c.Unlock()
	if key := fingerprintOf(apiKey); key != c.apiKey {
		c.end(c.apiKey)
		if c.apiKey = key; apiKey != "" {
			c.live[key] = newCredential(*call.Owner(call.MethodAPIKey), time.Time{}, time.Time{})
		}
	}
	switch {
	case requireMCPAuth && c.anonymous != nil:
		c.anonymous.end()
		c.anonymous = nil
	case !requireMCPAuth && c.anonymous == nil:
		c.anonymous = newCredential(call.Principal{Subject: call.AnonymousSubject, Method: call.MethodNone}, time.Time{}, time.Time{})
	}
}

// Anonymous returns the principal of an MCP client with no credential, or nil if it needs one.
func (g *Guard) Anonymous() *call.Principal {
	g.credentials.RLock()
	defer g.credentials.RUnlock()
	if g.credentials.anonymous == nil {
		return nil
	}
	return g.credentials.anonymous.principal
}

func unauthorized(format string, args ...any) error {
	return api.Errorf(http.StatusUnauthorized, format, args...)
}

// Authenticate returns whom a secret stands for: the API key, one of our tokens, or an OIDC token.
func (g *Guard) Authenticate(ctx context.Context, secret string) (*call.Principal, error) {
	c, key, now := &g.credentials, fingerprintOf(secret), time.Now()
	c.RLock()
	known := c.live[key]
	c.RUnlock()
	if known == nil || !known.good(now) {
		var err error
		if known, err = g.check(ctx, secret, key); err != nil {
			return nil, err
		}
	}
	if known.principal.Method == call.MethodToken {
		c.touch(known, now.Unix())
	}
	return known.principal, nil
}

// check looks at a secret that is not live.
func (g *Guard) check(ctx context.Context, secret string, key fingerprint) (*credential, error) {
	var fresh *credential
	if g.issuer != nil && strings.Count(secret, ".") == 2 {
		var err error
		if fresh, err = g.issuer.verify(ctx, secret); err != nil {
			return nil, err
		}
	}
	g.authority()
	c := &g.credentials
	c.Lock()
	defer c.Unlock()
	if raced := c.live[key]; raced != nil && raced.good(time.Now()) {
		return raced, nil
	}
	token, isOurs := c.tokens[key.String()]
	if isOurs {
		fresh = credentialOf(token)
	} else if fresh == nil {
		return nil, unauthorized("the token is not valid; run `mcpproxy connect` for a new one")
	}
	// Read under the lock, so that a list that comes into force now either is seen here or ends this credential.
	if err := g.checkRevocation(g.inForce.Load(), fresh, !token.RevokedAt.IsZero()); err != nil {
		fresh.end()
		return nil, err
	}
	if !fresh.good(time.Now()) {
		return nil, unauthorized("the token expired at %s; get a new one", fresh.expires.Format(time.RFC3339))
	}
	for other, credential := range c.live {
		if !credential.good(time.Now()) {
			c.end(other)
		}
	}
	c.live[key] = fresh
	return fresh, nil
}

func (g *Guard) checkRevocation(a *authority, c *credential, revokedHere bool) error {
	var ground string
	if revokedHere {
		ground = "token_id"
	} else if a.revoked != nil {
		ground = a.revoked.Refuses(c.principal, c.issued)
	}
	if ground == "" {
		return nil
	}
	if v := a.versions(); g.repeats.isNew(c.principal.Key() + c.principal.TokenID + ground + v.RevocationVersion) {
		_, _ = g.Recorder.Control(journal.Record{ // The token is refused whether or not that can be written.
			Kind: journal.KindRevokedTokenRejected, Principal: c.principal,
			Control: &journal.Control{Reason: ground, Version: v.RevocationVersion, RevocationVersion: v.RevocationVersion, Generation: v.Generation},
		})
	}
	return unauthorized("the token has been revoked")
}

// CheckAdmin says why a principal may not use the REST routes.
func (g *Guard) CheckAdmin(p *call.Principal) error {
	switch {
	case !p.IsAdmin():
		return api.Errorf(http.StatusForbidden, "this token opens MCP only; use the owner's api_key, or a token with the scope %s", call.AdminScope)
	case !p.IsOwner() && g.authority().revoked == nil:
		return api.Errorf(http.StatusForbidden, "only the owner is let in while the revocation list is not in force; put good files in the data folder, as `mcpproxy status` says")
	}
	return nil
}

// end ends a live credential. The caller holds the lock.
func (c *credentials) end(key fingerprint) {
	credential := c.live[key]
	if credential == nil {
		return
	}
	credential.end()
	delete(c.live, key)
	if token, ok := c.tokens[key.String()]; ok {
		c.tokens[key.String()] = withLastSeen(token, credential)
	}
}

func (c *credentials) endRevoked(list *policy.Revocations) {
	c.Lock()
	defer c.Unlock()
	for key, credential := range c.live {
		if list != nil && !credential.principal.IsOwner() && list.Refuses(credential.principal, credential.issued) != "" {
			c.end(key)
		}
	}
}

// saveSeenEvery is how many seconds of "last seen" a crash can lose.
const saveSeenEvery = 600

func (c *credentials) touch(token *credential, now int64) {
	token.seen.Store(now)
	if saved := token.saved.Load(); now-saved > saveSeenEvery && token.saved.CompareAndSwap(saved, now) {
		if err := c.saveLastSeen(); err != nil {
			slog.Warn("cannot save when a token was last seen", "error", err)
		}
	}
}

func (c *credentials) saveLastSeen() error {
	// The read lock keeps a revocation from being overwritten.
	c.RLock()
	defer c.RUnlock()
	changed := map[string]api.Token{}
	for key, credential := range c.live {
		if token, ok := c.tokens[key.String()]; ok {
			changed[key.String()] = withLastSeen(token, credential)
		}
	}
	if len(changed) == 0 {
		return nil
	}
	return c.table.Write(changed)
}

func withLastSeen(token api.Token, live *credential) api.Token {
	if seen := live.seen.Load(); seen != 0 {
		token.LastSeen = time.Unix(seen, 0).UTC()
	}
	return token
}

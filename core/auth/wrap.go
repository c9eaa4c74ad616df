package auth

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"time"

	"mcpproxy/core/base/texts"
	"mcpproxy/core/call"
	"mcpproxy/core/policy"
	"mcpproxy/storage/state"
)

// WrappingClient returns whom the calls through a `mcpproxy wrap` belong to, which is never the owner.
// With a token in secret, that is its subject. Otherwise the socket has shown that the owner runs the
// command, and the owner may act as any client: so no secret needs to be in the client's file.
func (a *Authenticator) WrappingClient(ctx context.Context, secret, name string) (*call.Principal, error) {
	if secret != "" {
		if principal, err := a.Authenticate(ctx, secret); err != nil || !principal.IsOwner() {
			return principal, err
		}
	}
	now := time.Now()
	a.mu.RLock()
	known := a.byName[name]
	a.mu.RUnlock()
	if known == nil || !known.good(now) {
		var err error
		if known, err = a.checkName(name); err != nil {
			return nil, err
		}
	}
	principal := *known.principal
	if principal.Method == call.AuthToken {
		a.touch(known, now.Unix())
	}
	principal.Method = call.AuthWrap
	return &principal, nil
}

// checkName admits the newest token with a name, so that its limits and its revocation apply. A name that never had one has no limits.
func (a *Authenticator) checkName(name string) (*credential, error) {
	subject := policy.Compose(texts.Name(name))
	if subject == "" || isReserved(subject) {
		subject = "unnamed"
	}
	a.files.InForce() // The first reading of the files must not happen under our lock.
	a.mu.Lock()
	defer a.mu.Unlock()
	// No secret has this fingerprint.
	key := fingerprintOf(rand.Text())
	var newest state.Token
	for digest, token := range a.tokens {
		if token.Name == subject && !token.ByTenant && token.CreatedAt.After(newest.CreatedAt) {
			if _, err := hex.Decode(key[:], []byte(digest)); err != nil {
				return nil, err
			}
			newest = token
		}
	}
	known, err := a.admit(key, newCredential(call.Principal{Subject: subject, Method: call.AuthWrap}, time.Time{}, time.Time{}))
	if err != nil {
		return nil, fmt.Errorf("MCPProxy refuses the client %q: %w. A person can let it in again with `mcpproxy connect`", subject, err)
	}
	a.byName[name] = known
	return known, nil
}

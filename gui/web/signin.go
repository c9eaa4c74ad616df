package web

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"sync"
	"time"

	"mcpproxy/core/call"
)

const (
	signInPath = Path + "/sign-in"
	// LinkLifetime leaves time to set up an SSH tunnel.
	LinkLifetime    = 5 * time.Minute
	sessionLifetime = 12 * time.Hour
)

// tickets are random secrets that expire. They are looked up by digest, so that timing tells nothing about them.
type tickets struct {
	mu     sync.Mutex
	issued map[[sha256.Size]byte]ticket
}

type ticket struct {
	expiry time.Time
	// maker asked for the link. The ticket shows its tenant's rows, and ends with its credential.
	maker *call.Principal
}

func (t ticket) valid() bool { return time.Now().Before(t.expiry) && t.maker.Lifetime().Err() == nil }

func (t *tickets) issue(lifetime time.Duration, maker *call.Principal) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.issued == nil {
		t.issued = map[[sha256.Size]byte]ticket{}
	}
	maps.DeleteFunc(t.issued, func(_ [sha256.Size]byte, old ticket) bool { return !old.valid() })
	secret := rand.Text()
	// The wall clock, unlike the monotonic one, runs on while a laptop sleeps.
	expiry := time.Now().Round(0).Add(lifetime)
	if end, ends := maker.Lifetime().Deadline(); ends && end.Before(expiry) {
		expiry = end
	}
	t.issued[sha256.Sum256([]byte(secret))] = ticket{expiry, maker}
	return secret
}

func (t *tickets) find(secret string) ticket {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.issued[sha256.Sum256([]byte(secret))]
}

// spend returns a ticket that is never found again.
func (t *tickets) spend(secret string) ticket {
	t.mu.Lock()
	defer t.mu.Unlock()
	key := sha256.Sum256([]byte(secret))
	defer delete(t.issued, key)
	return t.issued[key]
}

// NewLink returns the path and query of a link that signs one browser in, once, to the rows that maker may read.
func (s *Site) NewLink(maker *call.Principal) string {
	return signInPath + "?code=" + s.links.issue(LinkLifetime, maker)
}

// cookie is named after the address, because browsers share cookies between the ports of a host.
func cookie(r *http.Request, value string) *http.Cookie {
	host := sha256.Sum256([]byte(r.Host))
	return &http.Cookie{Name: fmt.Sprintf("mcpproxy_%x", host[:4]), Value: value, Path: Path, HttpOnly: true, SameSite: http.SameSiteLaxMode}
}

func session(r *http.Request) string {
	sent, err := r.Cookie(cookie(r, "").Name)
	if err != nil {
		return ""
	}
	return sent.Value
}

func (s *Site) hasSession(r *http.Request) bool { return s.sessions.find(session(r)).valid() }

func (s *Site) signIn(w http.ResponseWriter, r *http.Request) {
	var link ticket
	if r.Method == http.MethodGet {
		link = s.links.spend(r.URL.Query().Get("code"))
	}
	if link.valid() {
		http.SetCookie(w, cookie(r, s.sessions.issue(sessionLifetime, link.maker)))
	} else if !s.hasSession(r) {
		render(w, http.StatusUnauthorized, "signed-out", "This link has been used or has expired")
		return
	}
	http.Redirect(w, r, Path, http.StatusSeeOther)
}

func (s *Site) signOut(w http.ResponseWriter, r *http.Request) {
	s.sessions.spend(session(r))
	expired := cookie(r, "")
	expired.MaxAge = -1
	http.SetCookie(w, expired)
	http.Redirect(w, r, Path, http.StatusSeeOther)
}

// signedIn gives next the tenant of the session.
func (s *Site) signedIn(next func(w http.ResponseWriter, r *http.Request, tenant string)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		found := s.sessions.find(session(r))
		if !found.valid() {
			render(w, http.StatusUnauthorized, "signed-out", "Sign in to read the activity log")
			return
		}
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(found.maker.Lifetime(), cancel)()
		next(w, r.WithContext(ctx), found.maker.Tenant)
	}
}

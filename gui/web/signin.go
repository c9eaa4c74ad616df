package web

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"sync"
	"time"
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
	expiry map[[sha256.Size]byte]time.Time
}

func (t *tickets) issue(lifetime time.Duration) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.expiry == nil {
		t.expiry = map[[sha256.Size]byte]time.Time{}
	}
	// The wall clock, unlike the monotonic one, runs on while a laptop sleeps.
	now := time.Now().Round(0)
	maps.DeleteFunc(t.expiry, func(_ [sha256.Size]byte, expiry time.Time) bool { return now.After(expiry) })
	secret := rand.Text()
	t.expiry[sha256.Sum256([]byte(secret))] = now.Add(lifetime)
	return secret
}

func (t *tickets) valid(secret string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return time.Now().Before(t.expiry[sha256.Sum256([]byte(secret))])
}

// spend reports whether the ticket was valid, which it never is again.
func (t *tickets) spend(secret string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	key := sha256.Sum256([]byte(secret))
	defer delete(t.expiry, key)
	return time.Now().Before(t.expiry[key])
}

// NewLink returns the path and query of a link that signs one browser in, once.
func (s *Site) NewLink() string { return signInPath + "?code=" + s.links.issue(LinkLifetime) }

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

func (s *Site) hasSession(r *http.Request) bool { return s.sessions.valid(session(r)) }

func (s *Site) signIn(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodGet && s.links.spend(r.URL.Query().Get("code")) {
		http.SetCookie(w, cookie(r, s.sessions.issue(sessionLifetime)))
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

func (s *Site) signedIn(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !s.hasSession(r) {
			render(w, http.StatusUnauthorized, "signed-out", "Sign in to read the activity log")
			return
		}
		next(w, r)
	}
}

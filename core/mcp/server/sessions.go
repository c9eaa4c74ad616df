package server

import (
	"errors"
	"slices"
	"sync"
	"time"

	"mcpproxy/core/mcp"
)

// sessionTable holds the sessions of each principal apart. Most clients never end theirs,
// so a new session displaces those that have been idle for too long, or else the longest.
type sessionTable struct {
	mu          sync.RWMutex
	byPrincipal map[string]map[string]*session
	count       int
	swept       time.Time
	// deleted has, by principal, the latest sessions of earlier runs that their clients ended.
	deleted map[string][]string
}

func (t *sessionTable) find(principal, id string) *session {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.byPrincipal[principal][id]
}

var errSessionDeleted = errors.New("the client has ended the session")

func (t *sessionTable) add(s *session) error {
	t.mu.Lock()
	if slices.Contains(t.deleted[s.principal], s.Session()) {
		t.mu.Unlock()
		return errSessionDeleted
	}
	displaced, err := t.makeRoom(s.principal)
	if err == nil {
		if t.byPrincipal == nil {
			t.byPrincipal = map[string]map[string]*session{}
		}
		if t.byPrincipal[s.principal] == nil {
			t.byPrincipal[s.principal] = map[string]*session{}
		}
		t.byPrincipal[s.principal][s.caller.SessionID] = s
		t.count++
	}
	t.mu.Unlock()
	for _, old := range displaced {
		old.end()
	}
	return err
}

func (t *sessionTable) makeRoom(principal string) (displaced []*session, err error) {
	if now := time.Now(); now.Sub(t.swept) > time.Minute {
		t.swept = now
		for _, sessions := range t.byPrincipal {
			for _, s := range sessions {
				if since, idle := s.idleSince(); idle && now.Sub(since) > sessionIdleTime {
					t.forget(s)
					displaced = append(displaced, s)
				}
			}
		}
	}
	crowded := t.byPrincipal[principal]
	if len(crowded) < maxSessionsEach {
		if t.count < maxSessions {
			return displaced, nil
		}
		for _, sessions := range t.byPrincipal {
			if len(sessions) > len(crowded) {
				crowded = sessions
			}
		}
	}
	oldest := longestIdle(crowded)
	if oldest == nil {
		return displaced, mcp.Errorf(codeBusy, "the limit of %d sessions for one client, or %d in all, is reached and all are in use; close some", maxSessionsEach, maxSessions)
	}
	t.forget(oldest)
	return append(displaced, oldest), nil
}

func longestIdle(sessions map[string]*session) (oldest *session) {
	var earliest time.Time
	for _, s := range sessions {
		if since, idle := s.idleSince(); idle && (oldest == nil || since.Before(earliest)) {
			oldest, earliest = s, since
		}
	}
	return oldest
}

// delete ends a session for good.
func (t *sessionTable) delete(s *session) {
	t.mu.Lock()
	if t.forget(s); s.takenUp {
		if t.deleted == nil {
			t.deleted = map[string][]string{}
		}
		earlier := t.deleted[s.principal]
		t.deleted[s.principal] = append(earlier[max(0, len(earlier)-maxSessionsEach):], s.Session())
	}
	t.mu.Unlock()
	s.end()
}

func (t *sessionTable) forget(s *session) {
	sessions := t.byPrincipal[s.principal]
	if sessions[s.caller.SessionID] != s {
		return
	}
	t.count--
	if delete(sessions, s.caller.SessionID); len(sessions) == 0 {
		delete(t.byPrincipal, s.principal)
	}
}

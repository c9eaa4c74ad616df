package server

import (
	"sync"
	"time"

	"mcpproxy/core/mcp"
)

// sessionTable holds the sessions of each principal apart. Most clients never end theirs,
// so a new session displaces those that have been idle for too long, or else the longest.
type sessionTable struct {
	mu      sync.RWMutex
	byOwner map[string]map[string]*session
	count   int
	swept   time.Time
}

func (t *sessionTable) find(owner, id string) *session {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.byOwner[owner][id]
}

func (t *sessionTable) add(s *session) error {
	t.mu.Lock()
	displaced, err := t.makeRoom(s.owner)
	if err == nil {
		if t.byOwner == nil {
			t.byOwner = map[string]map[string]*session{}
		}
		if t.byOwner[s.owner] == nil {
			t.byOwner[s.owner] = map[string]*session{}
		}
		t.byOwner[s.owner][s.caller.SessionID] = s
		t.count++
	}
	t.mu.Unlock()
	for _, old := range displaced {
		old.end()
	}
	return err
}

func (t *sessionTable) makeRoom(owner string) (displaced []*session, err error) {
	if now := time.Now(); now.Sub(t.swept) > time.Minute {
		t.swept = now
		for _, sessions := range t.byOwner {
			for _, s := range sessions {
				if since, idle := s.idleSince(); idle && now.Sub(since) > sessionIdleTime {
					t.forget(s)
					displaced = append(displaced, s)
				}
			}
		}
	}
	crowded := t.byOwner[owner]
	if len(crowded) < maxSessionsEach {
		if t.count < maxSessions {
			return displaced, nil
		}
		for _, sessions := range t.byOwner {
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

func (t *sessionTable) remove(s *session) {
	t.mu.Lock()
	t.forget(s)
	t.mu.Unlock()
	s.end()
}

func (t *sessionTable) forget(s *session) {
	sessions := t.byOwner[s.owner]
	if sessions[s.caller.SessionID] != s {
		return
	}
	t.count--
	if delete(sessions, s.caller.SessionID); len(sessions) == 0 {
		delete(t.byOwner, s.owner)
	}
}

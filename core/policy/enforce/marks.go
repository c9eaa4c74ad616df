package enforce

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"mcpproxy/core/base/events"
	"mcpproxy/core/call"
	"mcpproxy/core/policy"
	"mcpproxy/storage/state"
)

// Marks remember which classes of data each principal has seen.
type Marks struct {
	hub   *events.Hub
	mu    sync.RWMutex
	table state.Table[map[string]state.Mark]
	// byPrincipal is keyed by principal and then by class. The inner maps are replaced, never changed.
	byPrincipal map[string]map[string]state.Mark
}

func openMarks(o Options) (m *Marks, err error) {
	m = &Marks{hub: o.Hub, table: o.State.Marks()}
	m.byPrincipal, err = m.table.All()
	return m, err
}

func unexpired(own map[string]state.Mark, now time.Time) map[string]state.Mark {
	live := map[string]state.Mark{}
	for class, mark := range own {
		if now.Before(mark.ExpiresAt) {
			live[class] = mark
		}
	}
	return live
}

func (m *Marks) classes(p *call.Principal) []string {
	principal := p.Key()
	m.mu.RLock()
	defer m.mu.RUnlock()
	if len(m.byPrincipal[principal])+len(m.byPrincipal[everyone]) == 0 {
		return nil
	}
	own := unexpired(m.byPrincipal[principal], time.Now())
	maps.Copy(own, unexpired(m.byPrincipal[everyone], time.Now()))
	return slices.Sorted(maps.Keys(own))
}

// mark gives the request's principal the classes. They are on disk when it returns.
func (m *Marks) mark(r *call.Request, classes []*policy.Class) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	now, principal, changed := time.Now().UTC(), r.Principal.Key(), false
	own := unexpired(m.byPrincipal[principal], now)
	for _, class := range classes {
		old, had := own[class.ID]
		if had && !old.ExpiresAt.Before(now.Add(class.Expires)) {
			continue
		}
		if !had {
			defer m.hub.Publish(events.ApprovalsChanged, nil)
		}
		// A mark lasts slightly longer than it must, so that a run of reads does not write one each.
		slack := min(class.Expires/100, time.Minute)
		changed = true
		own[class.ID] = state.Mark{
			Subject: r.Principal.Subject, Tenant: r.Principal.Tenant, Class: class.ID, Server: r.Server, Tool: r.Tool,
			MarkedAt: now, ExpiresAt: now.Add(class.Expires + slack),
		}
	}
	if !changed {
		return nil
	}
	return m.store(principal, own)
}

// everyone is the key and the subject of the marks that every principal has.
const everyone = "*"

// markEveryone stands in for marks that were lost.
func (m *Marks) markEveryone(classes []*policy.Class, since time.Time) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	all := map[string]state.Mark{}
	for _, class := range classes {
		all[class.ID] = state.Mark{Subject: everyone, Class: class.ID, MarkedAt: since, ExpiresAt: since.Add(class.Expires)}
	}
	return m.store(everyone, all)
}

func (m *Marks) store(principal string, own map[string]state.Mark) error {
	err := m.table.Put(principal, own)
	if err == nil {
		m.byPrincipal[principal] = own
	}
	return err
}

// List lists the marks that have not expired, by subject and class.
func (m *Marks) List() []state.Mark {
	m.mu.RLock()
	defer m.mu.RUnlock()
	all := []state.Mark{}
	for _, own := range m.byPrincipal {
		all = slices.AppendSeq(all, maps.Values(unexpired(own, time.Now())))
	}
	slices.SortFunc(all, func(a, b state.Mark) int {
		return cmp.Or(cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Class, b.Class))
	})
	return all
}

// Clear removes a subject's mark of one class, or all its marks if class is empty.
func (m *Marks) Clear(by *call.Principal, subject, class string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	cleared := false
	for principal, own := range m.byPrincipal {
		own = unexpired(own, time.Now())
		before := len(own)
		maps.DeleteFunc(own, func(_ string, mark state.Mark) bool {
			return by.Oversees(mark.Tenant) && mark.Subject == subject && cmp.Or(class, mark.Class) == mark.Class
		})
		if len(own) < before {
			if err := m.store(principal, own); err != nil {
				return err
			}
			cleared = true
		}
	}
	if !cleared {
		return call.NotFound.Errorf("%q has no such mark; see `mcpproxy policy marks`", subject)
	}
	m.hub.Publish(events.ApprovalsChanged, nil)
	return nil
}

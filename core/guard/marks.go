package guard

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"mcpproxy/core/api"
	"mcpproxy/core/base/events"
	"mcpproxy/core/policy"
	"mcpproxy/storage/state"
)

// marks remember which classes of data each principal has seen.
type marks struct {
	sync.RWMutex
	table state.Table[map[string]api.Mark]
	// byOwner is keyed by principal and then by class. The inner maps are replaced, never changed.
	byOwner map[string]map[string]api.Mark
}

func (m *marks) load(db *state.DB) (err error) {
	m.table = state.NewTable[map[string]api.Mark](db, "marks")
	m.byOwner, err = m.table.All()
	return err
}

func unexpired(own map[string]api.Mark, now time.Time) map[string]api.Mark {
	live := map[string]api.Mark{}
	for class, mark := range own {
		if now.Before(mark.ExpiresAt) {
			live[class] = mark
		}
	}
	return live
}

func (m *marks) classes(owner string, now time.Time) []string {
	m.RLock()
	defer m.RUnlock()
	if len(m.byOwner[owner]) == 0 {
		return nil
	}
	return slices.Sorted(maps.Keys(unexpired(m.byOwner[owner], now)))
}

// mark is durable on return. It reports whether the principal had none of some class before.
func (m *marks) mark(call *policy.Call, classes []*policy.Class) (isNews bool, err error) {
	m.Lock()
	defer m.Unlock()
	now, owner, changed := time.Now().UTC(), call.Principal.Key(), false
	own := unexpired(m.byOwner[owner], now)
	for _, class := range classes {
		old, had := own[class.ID]
		if had && !old.ExpiresAt.Before(now.Add(class.Expires)) {
			continue
		}
		// A little slack spares a run of reads a write each.
		own[class.ID], changed, isNews = api.Mark{
			Subject: call.Principal.Subject, Tenant: call.Principal.Tenant, Class: class.ID, Server: call.Server, Tool: call.Tool,
			MarkedAt: now, ExpiresAt: now.Add(class.Expires + min(class.Expires/100, time.Minute)),
		}, true, isNews || !had
	}
	if changed {
		err = m.store(owner, own)
	}
	return isNews, err
}

func (m *marks) store(owner string, own map[string]api.Mark) error {
	err := m.table.Put(owner, own)
	if err == nil {
		m.byOwner[owner] = own
	}
	return err
}

// Label marks a principal for a result that reaches it without a call of its own, as a task's does.
// After an error the result must be withheld.
func (g *Guard) Label(call policy.Call, result []byte) (err error) {
	if p := g.authority().policy; p != nil {
		_, err = g.label(p, &call, result, "")
	}
	return err
}

func (g *Guard) label(p *policy.Policy, call *policy.Call, result []byte, errorText string) (labels []string, err error) {
	if len(p.Classes.All) == 0 {
		return nil, nil
	}
	classes := p.Labels(call, sync.OnceValue(func() bool { return g.Redactor.Detects(result) || g.Redactor.Detects([]byte(errorText)) }))
	if len(classes) == 0 {
		return nil, nil
	}
	isNews, err := g.marks.mark(call, classes)
	if isNews {
		g.Hub.Publish(events.ApprovalsChanged, nil)
	}
	for _, class := range classes {
		labels = append(labels, class.ID)
	}
	return labels, err
}

// Marks lists the marks that have not expired, by subject and class.
func (g *Guard) Marks() []api.Mark {
	g.marks.RLock()
	defer g.marks.RUnlock()
	all := []api.Mark{}
	for _, own := range g.marks.byOwner {
		all = slices.AppendSeq(all, maps.Values(unexpired(own, time.Now())))
	}
	slices.SortFunc(all, func(a, b api.Mark) int {
		return cmp.Or(cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Class, b.Class))
	})
	return all
}

// ClearMarks removes a subject's mark of one class, or all its marks if class is empty.
func (g *Guard) ClearMarks(subject, class string) error {
	m := &g.marks
	m.Lock()
	defer m.Unlock()
	cleared := false
	for owner, own := range m.byOwner {
		own = unexpired(own, time.Now())
		before := len(own)
		maps.DeleteFunc(own, func(_ string, mark api.Mark) bool {
			return mark.Subject == subject && cmp.Or(class, mark.Class) == mark.Class
		})
		if len(own) < before {
			if err := m.store(owner, own); err != nil {
				return err
			}
			cleared = true
		}
	}
	if !cleared {
		return api.Errorf(http.StatusNotFound, "%q has no such mark; see `mcpproxy policy marks`", subject)
	}
	g.Hub.Publish(events.ApprovalsChanged, nil)
	return nil
}

package enforce

import (
	"maps"
	"sync"
	"time"

	"mcpproxy/core/policy"
	"mcpproxy/storage/state"
)

// budgets count calls. A count is on disk before its call is sent, so a crash cannot refund a call.
type budgets struct {
	table state.Table[state.Count]

	mu     sync.Mutex
	counts policy.Counts
	// unsaved has the keys that have changed or gone since the last save.
	unsaved map[string]bool
	swept   time.Time
	// saving lets the calls that arrive during one write share the next.
	saving sync.Mutex
}

func openBudgets(db *state.DB) (*budgets, error) {
	b := &budgets{table: db.Budgets(), counts: policy.Counts{}, unsaved: map[string]bool{}}
	stored, err := b.table.All()
	for key, count := range stored {
		b.counts[key] = policy.Count(count)
	}
	return b, err
}

// exhausted is reserve without the effect.
func (b *budgets) exhausted(draws []policy.Draw) *policy.Draw {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.firstExhausted(draws, time.Now())
}

// spentKey names a count that stands for all of a budget's counts.
func spentKey(budget *policy.Budget) string { return "\x1f" + budget.ID }

// spendAll stands in for counts that were lost.
func (b *budgets) spendAll(all []*policy.Budget, since time.Time) error {
	b.mu.Lock()
	for _, budget := range all {
		b.counts[spentKey(budget)], b.unsaved[spentKey(budget)] = policy.Count{Start: since, End: since.Add(budget.Window)}, true
	}
	b.mu.Unlock()
	return b.save()
}

func (b *budgets) firstExhausted(draws []policy.Draw, now time.Time) *policy.Draw {
	for _, d := range draws {
		if key := spentKey(d.Budget); now.Before(b.counts[key].End) {
			return &policy.Draw{Budget: d.Budget, Key: key, Count: b.counts[key]}
		}
	}
	return b.counts.Exhausted(draws, now)
}

// reserve draws on all the budgets, or on none and returns the one that is used up.
func (b *budgets) reserve(draws []policy.Draw) (exhausted *policy.Draw) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	if exhausted := b.firstExhausted(draws, now); exhausted != nil {
		b.counts[exhausted.Key] = exhausted.Count // Its window moves if the clock was set back.
		return exhausted
	}
	for _, d := range draws {
		b.counts[d.Key], b.unsaved[d.Key] = d.Count, true
	}
	if now.Sub(b.swept) > time.Hour {
		b.swept = now
		for key, count := range b.counts {
			if now.After(count.End) {
				delete(b.counts, key)
				b.unsaved[key] = true
			}
		}
	}
	return nil
}

// release gives back the draws of a call that was not sent, unless their window has passed.
func (b *budgets) release(draws []policy.Draw) {
	if len(draws) == 0 {
		return
	}
	b.mu.Lock()
	for _, d := range draws {
		if count := b.counts[d.Key]; count.Start.Equal(d.Count.Start) {
			count.Used--
			b.counts[d.Key], b.unsaved[d.Key] = count, true
		}
	}
	b.mu.Unlock()
	_ = b.save() // A failure errs on the safe side, and the next save corrects it.
}

// save returns when every count so far is on disk.
func (b *budgets) save() error {
	b.saving.Lock()
	defer b.saving.Unlock()
	put, remove := map[string]state.Count{}, []string(nil)
	b.mu.Lock()
	taken := b.unsaved
	b.unsaved = map[string]bool{}
	for key := range taken {
		if count, ok := b.counts[key]; ok {
			put[key] = state.Count(count)
		} else {
			remove = append(remove, key)
		}
	}
	b.mu.Unlock()
	if len(taken) == 0 {
		return nil
	}
	err := b.table.Write(put, remove...)
	if err != nil {
		b.mu.Lock()
		maps.Copy(b.unsaved, taken)
		b.mu.Unlock()
	}
	return err
}

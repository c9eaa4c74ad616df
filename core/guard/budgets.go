package guard

import (
	"fmt"
	"maps"
	"sync"
	"time"

	"mcpproxy/core/policy"
	"mcpproxy/storage/state"
)

// budgets count calls. A count is on disk before its call is sent, so no crash gives a call back.
type budgets struct {
	table state.Table[policy.Count]

	mu     sync.Mutex
	counts map[string]policy.Count
	// unsaved has the keys that have changed or gone since the last save.
	unsaved map[string]bool
	swept   time.Time

	// saving lets the calls that arrive during one write share the next.
	saving sync.Mutex
}

func (b *budgets) load(db *state.DB) (err error) {
	b.table, b.unsaved = state.NewTable[policy.Count](db, "budgets"), map[string]bool{}
	b.counts, err = b.table.All()
	return err
}

// draw is one call's share of one budget.
type draw struct {
	budget *policy.Budget
	key    string
	count  policy.Count
}

func drawsOf(p *policy.Policy, call *policy.Call) (draws []draw) {
	for budget := range p.Budgets.Matching(call) {
		draws = append(draws, draw{budget: budget, key: budget.Key(call)})
	}
	return draws
}

// firstExhausted works out the count after each draw, and returns the first draw that has no room.
func firstExhausted(draws []draw, counts map[string]policy.Count, now time.Time) *draw {
	for i := range draws {
		var room bool
		if draws[i].count, room = draws[i].budget.Draw(counts[draws[i].key], now); !room {
			return &draws[i]
		}
	}
	return nil
}

func (d *draw) objection() string {
	return fmt.Sprintf("its budget of %d calls is used up until %s", d.budget.Calls, d.count.End.UTC().Format(time.RFC3339))
}

// exhausted is reserve without the effect.
func (b *budgets) exhausted(draws []draw) *draw {
	b.mu.Lock()
	defer b.mu.Unlock()
	return firstExhausted(draws, b.counts, time.Now())
}

// reserve draws on all the budgets, or on none and returns the one that is used up.
func (b *budgets) reserve(draws []draw) (exhausted *draw) {
	if len(draws) == 0 {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	if exhausted := firstExhausted(draws, b.counts, now); exhausted != nil {
		b.counts[exhausted.key] = exhausted.count // Its window moves if the clock was set back.
		return exhausted
	}
	for _, d := range draws {
		b.counts[d.key], b.unsaved[d.key] = d.count, true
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
func (b *budgets) release(draws []draw) {
	if len(draws) == 0 {
		return
	}
	b.mu.Lock()
	for _, d := range draws {
		if count := b.counts[d.key]; count.Start.Equal(d.count.Start) {
			count.Used--
			b.counts[d.key], b.unsaved[d.key] = count, true
		}
	}
	b.mu.Unlock()
	_ = b.save() // A failure errs on the safe side, and the next save makes it good.
}

// save returns when every count so far is on disk.
func (b *budgets) save() error {
	b.saving.Lock()
	defer b.saving.Unlock()
	put, remove := map[string]policy.Count{}, []string(nil)
	b.mu.Lock()
	taken := b.unsaved
	b.unsaved = map[string]bool{}
	for key := range taken {
		if count, ok := b.counts[key]; ok {
			put[key] = count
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

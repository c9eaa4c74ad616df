package policy

import (
	"strings"
	"time"
)

// Budget limits how many of the calls that it selects may run in a window.
type Budget struct {
	Entry
	Calls  int
	Window time.Duration
	// Per lists what gets a count of its own: subject, server, tool or risk. Empty means one count for all.
	Per []string
}

// Key names the count that a call draws on.
func (b *Budget) Key(call *Call) string {
	key := []string{b.ID}
	for _, per := range b.Per {
		switch per {
		case "subject":
			key = append(key, call.Principal.Key())
		case "server":
			key = append(key, call.Server)
		case "tool":
			key = append(key, call.Server+":"+call.Tool)
		case "risk":
			key = append(key, string(call.Risk))
		}
	}
	return strings.Join(key, "\x1f")
}

// Count is the use of a budget in one window, which opens with its first call.
type Count struct {
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
	Used  int       `json:"used"`
}

// Draw returns the count after one more call, and whether the budget has room for it.
func (b *Budget) Draw(count Count, now time.Time) (Count, bool) {
	// Windows go by the wall clock: the monotonic one stands still while a laptop sleeps.
	if now = now.Round(0); !now.Before(count.Start.Add(b.Window)) {
		count = Count{Start: now}
	} else if now.Before(count.Start) {
		count.Start = now // A clock that was set back must not stretch the window.
	}
	count.End = count.Start.Add(b.Window)
	if count.Used >= b.Calls {
		return count, false
	}
	count.Used++
	return count, true
}

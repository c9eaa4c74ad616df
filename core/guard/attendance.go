package guard

import (
	"context"
	"sync"
	"time"

	"mcpproxy/core/activity"
	"mcpproxy/core/api"
)

// patience is how long a held call waits. Many MCP clients give up on a call after 60 seconds,
// and `mcpproxy call` after 30.
func patience(source activity.Source) time.Duration {
	if source == activity.SourceCLI {
		return 25 * time.Second
	}
	return 45 * time.Second
}

// attendance counts the programs that can ask a person.
type attendance struct {
	sync.Mutex
	count int
	// ended is nil while nobody attends, and is closed when the last one leaves.
	ended chan struct{}
}

func (a *attendance) end() {
	if a.ended != nil {
		close(a.ended)
		a.ended = nil
	}
}

// Attend says that a person can be asked until leave is called, so that held calls wait for the answer.
func (g *Guard) Attend() (leave func()) {
	a := &g.attendance
	a.Lock()
	defer a.Unlock()
	if a.count++; a.count == 1 {
		a.ended = make(chan struct{})
	}
	return func() {
		a.Lock()
		defer a.Unlock()
		if a.count--; a.count == 0 {
			a.end()
		}
	}
}

// StopWaiting answers the waiting calls as held, so that a core that stops need not cut them off.
func (g *Guard) StopWaiting() {
	g.attendance.Lock()
	defer g.attendance.Unlock()
	g.attendance.end()
}

// await waits for the answer while a person is attending, and returns where the request stands then.
// It hands out a rejection, but leaves an approval to be used by asking again.
func (g *Guard) await(ctx context.Context, source activity.Source, asked standing) standing {
	a, p := &g.approvals, asked.proposal
	g.attendance.Lock()
	unattended := g.attendance.ended
	g.attendance.Unlock()
	if unattended == nil {
		return asked
	}
	select {
	case <-p.answered:
	case <-unattended:
	case <-time.After(patience(source)):
	case <-p.Asker.Lifetime().Done():
	case <-ctx.Done():
		return asked
	}
	a.Lock()
	defer a.Unlock()
	if p.State == api.ApprovalRejected {
		_ = a.forget(p) // If it stays, the caller hears of it once more.
	}
	return standing{Approval: p.Approval, proposal: p, objection: p.Objection}
}

package approval

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"mcpproxy/core/activity/target"
	"mcpproxy/core/base/texts"
	"mcpproxy/core/call"
	"mcpproxy/core/recorder"
	"mcpproxy/storage/journal"
	"mcpproxy/storage/state"
)

// Shown is a request as a person is shown it.
type Shown struct {
	state.Approval
	Target target.Target
}

// Pending lists what waits for an answer, oldest first.
func (q *Queue) Pending() (pending []Shown) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.sweep()
	for _, r := range q.byKey {
		if r.State == call.ApprovalPending {
			pending = append(pending, r.shown())
		}
	}
	slices.SortFunc(pending, func(a, b Shown) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return pending
}

// shown has the exact arguments, while they are at hand.
func (r *Request) shown() Shown {
	shown := Shown{r.Approval, target.Target{Text: r.subject.Target, Kind: r.subject.TargetKind}}
	if r.subject.RequestID == "" && r.Kind != call.ApprovalOfChange {
		shown.Target = target.Of(r.Arguments, nil)
	}
	if r.exact != nil {
		shown.Arguments, shown.Masked = r.exact, false
	}
	return shown
}

// Approve lets a held call run once, or applies a held change if its request is still at hand.
func (q *Queue) Approve(actor call.Actor, id string) (Shown, error) {
	answered, err := q.answer(actor, id, call.ApprovalApproved, "")
	if err != nil || answered.repeat == nil {
		return answered.shown(), err
	}
	if err := answered.repeat(); err != nil {
		return answered.shown(), fmt.Errorf("the change was approved, but it failed: %w", err)
	}
	answered.State = call.ApprovalApplied
	return answered.shown(), nil
}

// Reject refuses a held call or change, or takes back an approval that has not been used.
func (q *Queue) Reject(actor call.Actor, id, reason string) (Shown, error) {
	answered, err := q.answer(actor, id, call.ApprovalRejected, texts.Cut(q.options.Redactor.Redact(reason), 1000))
	return answered.shown(), err
}

func (q *Queue) answer(actor call.Actor, id string, verdict call.ApprovalState, reason string) (answered Request, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.sweep()
	var queued *Request
	for _, r := range q.byKey {
		if strings.EqualFold(r.ID, id) && actor.Principal.Oversees(r.Asker.Tenant) {
			queued = r
		}
	}
	if queued == nil {
		return answered, call.NotFound.Errorf("nothing waits under the id %q: it may have expired or been used; see `mcpproxy approvals list`", id)
	}
	if err := queued.mayAnswer(actor.Principal, verdict); err != nil {
		return answered, err
	}
	answered = *queued
	answered.State, answered.Objection, answered.ExpiresAt = verdict, reason, time.Now().UTC().Add(queued.Span)
	record := answered.record(recorder.By(actor), journal.KindCallApproval, journal.KindAdminApproval)
	if verdict == call.ApprovalRejected {
		record = queued.record(recorder.By(actor), journal.KindCallRejection, journal.KindAdminRejection)
		record.Reason = cmp.Or(reason, recorder.ReasonRejected)
	}
	if verdict == call.ApprovalRejected {
		// Taking an approval back works on a full disk.
		recorder.LogFailure(q.options.Recorder.Step(record, answered.about()))
		err = q.table.Keep(map[string]state.Approval{answered.Key: answered.Approval})
	} else {
		err = q.store(record, &answered)
	}
	if err != nil {
		return answered, err
	}
	if queued.State == call.ApprovalPending {
		close(queued.answered)
	}
	queued.Approval = answered.Approval
	q.changed()
	return answered, nil
}

func (r *Request) mayAnswer(by *call.Principal, verdict call.ApprovalState) error {
	switch {
	case r.State == verdict || r.State == call.ApprovalRejected:
		return call.Conflict.Errorf("%s is already %s", r.ID, r.State)
	case verdict == call.ApprovalRejected || by.Key() != r.Asker.Principal().Key():
		return nil
	case r.Kind == call.ApprovalOfChange:
		return call.Forbidden.Errorf("a change needs a second administrator: one whose token, in %s, has the scope %s", call.TokenVariable, call.AdminScope)
	case by.Method == r.Asker.Method && by.Method != call.AuthSocket:
		// An agent may hold the key that it called with. The socket is how the person's own programs come in.
		return call.Forbidden.Errorf("the client that made a call cannot approve it; use the window or `mcpproxy approvals approve`")
	}
	return nil
}

// patience is how long a held call waits. Many MCP clients give up on a call after 60 seconds,
// and a person at the command line wants to hear sooner.
func patience(source call.Source) time.Duration {
	if source == call.SourceCLI {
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
func (q *Queue) Attend() (leave func()) {
	a := &q.attendance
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
func (q *Queue) StopWaiting() {
	q.attendance.Lock()
	defer q.attendance.Unlock()
	q.attendance.end()
}

// Await waits for the answer while a person is attending, and returns the request as it is then.
// A rejection counts as reported. An approval is left to be used by asking again.
func (q *Queue) Await(ctx context.Context, asker *call.Request, asked *Request) *Request {
	q.attendance.Lock()
	unattended := q.attendance.ended
	q.attendance.Unlock()
	if unattended == nil {
		return asked
	}
	decision := call.Decision{Effect: call.RequireApproval, RuleID: asked.RuleID, PolicyVersion: asker.Decision.PolicyVersion, Reason: asked.Reason}
	recorder.LogFailure(q.options.Recorder.Wait(asker, decision, asked.ID))
	select {
	case <-asked.answered:
	case <-unattended:
	case <-time.After(patience(asker.Source)):
	case <-asker.Principal.Lifetime().Done():
	case <-ctx.Done():
		return asked
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if asked.queued.State == call.ApprovalRejected {
		_ = q.forget(asked.queued) // If it stays, the caller is told of it once more.
	}
	return new(*asked.queued)
}

package guard

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"mcpproxy/core/api"
	"mcpproxy/core/base/texts"
	"mcpproxy/core/call"
	"mcpproxy/core/recorder"
	"mcpproxy/storage/journal"
)

// Pending lists what waits for an answer, oldest first.
func (g *Guard) Pending() []api.Approval {
	g.approvals.Lock()
	defer g.approvals.Unlock()
	g.sweep()
	pending := []api.Approval{}
	for _, p := range g.approvals.byKey {
		if p.State == api.ApprovalPending {
			pending = append(pending, p.shown())
		}
	}
	slices.SortFunc(pending, func(a, b api.Approval) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return pending
}

func (p *proposal) shown() api.Approval {
	shown := p.Approval
	if p.exact != nil {
		shown.Arguments, shown.Masked = p.exact, false
	}
	return shown
}

// Approve lets a held call run once, or applies a held change if its request is still at hand.
func (g *Guard) Approve(actor call.Actor, id string) (api.Approval, error) {
	approval, repeat, err := g.answer(actor, id, api.ApprovalApproved, "")
	if err != nil || repeat == nil {
		return approval, err
	}
	if err := repeat(); err != nil {
		return approval, fmt.Errorf("the change was approved, but it failed: %w", err)
	}
	approval.State = api.ApprovalApplied
	return approval, nil
}

// Reject refuses a held call or change.
func (g *Guard) Reject(actor call.Actor, id, reason string) (api.Approval, error) {
	reason, _ = g.Redactor.Text(texts.Cut(reason, 1000))
	approval, _, err := g.answer(actor, id, api.ApprovalRejected, reason)
	return approval, err
}

func (g *Guard) answer(actor call.Actor, id string, verdict api.ApprovalState, reason string) (api.Approval, func() error, error) {
	a := &g.approvals
	a.Lock()
	defer a.Unlock()
	g.sweep()
	var p *proposal
	for _, candidate := range a.byKey {
		if strings.EqualFold(candidate.ID, id) {
			p = candidate
		}
	}
	if err := mayAnswer(actor.Principal, p, id, verdict); err != nil {
		return api.Approval{}, nil, err
	}
	answered := *p
	answered.State, answered.Objection, answered.ExpiresAt = verdict, reason, time.Now().UTC().Add(p.Span)
	record := answered.record(recorder.By(actor), journal.KindCallApproval, journal.KindAdminApproval)
	if verdict == api.ApprovalRejected {
		record = p.record(recorder.By(actor), journal.KindCallRejection, journal.KindAdminRejection)
		record.Reason = cmp.Or(reason, "rejected")
	}
	if _, err := g.Recorder.Control(record); err != nil {
		return api.Approval{}, nil, err
	}
	if err := a.table.Put(p.Key, &answered); err != nil {
		return api.Approval{}, nil, err
	}
	if p.State == api.ApprovalPending {
		close(p.answered)
	}
	p.State, p.Objection, p.ExpiresAt = verdict, reason, answered.ExpiresAt
	g.approvalsChanged()
	return p.shown(), p.repeat, nil
}

// mayAnswer lets an approval that has not been used yet be taken back.
func mayAnswer(by *call.Principal, p *proposal, id string, verdict api.ApprovalState) error {
	switch {
	case p == nil:
		return api.Errorf(http.StatusNotFound, "nothing waits under the id %q: it may have expired or been used; see `mcpproxy approvals list`", id)
	case p.State == verdict || p.State == api.ApprovalRejected:
		return api.Errorf(http.StatusConflict, "%s is already %s", p.ID, p.State)
	case verdict == api.ApprovalRejected || by.Key() != p.Asker.Key():
		return nil
	case p.Kind == api.ApprovalOfChange:
		return api.Errorf(http.StatusForbidden, "a change needs a second administrator: one whose token, in %s, has the scope %s", api.TokenVariable, call.AdminScope)
	case by.Method == p.Asker.Method && by.Method != call.MethodSocket:
		// An agent may hold the key that it called with. The socket is the person's own door.
		return api.Errorf(http.StatusForbidden, "the client that made a call cannot approve it; use the window or `mcpproxy approvals approve`")
	}
	return nil
}

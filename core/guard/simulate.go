package guard

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"mcpproxy/core/activity"
	"mcpproxy/core/api"
	"mcpproxy/core/policy"
	"mcpproxy/storage/journal"
)

// Simulate replays the recorded calls, in order, against a draft's rules, flows and budgets.
// The journal says who made each call, and the activity log has its arguments.
func (g *Guard) Simulate(ctx context.Context, request api.SimulationRequest) (api.Simulation, error) {
	draft, err := parseDraft(request.Draft)
	if err != nil {
		return api.Simulation{}, err
	}
	if err := g.Recorder.Flush(); err != nil {
		return api.Simulation{}, err
	}
	reader, err := journal.NewReader(ctx, g.Recorder.Journal().Options().Dir)
	if err != nil {
		return api.Simulation{}, err
	}
	defer reader.Close()
	r := &replay{
		draft: draft, row: g.Recorder.Store().Get, changes: map[api.SimulatedChange]*api.SimulatedChange{},
		counts: map[string]policy.Count{}, marks: map[string]map[string]time.Time{},
	}
	isCall := func(line journal.Line) bool { return line.Is(journal.KindOutcome) || line.Is(journal.KindIntent) }
	for record, err := range reader.Records(0, isCall) {
		if err != nil {
			return api.Simulation{}, err
		}
		if reachedPolicy(record) && !record.Timestamp.Before(request.Since) {
			r.add(record)
		}
	}
	return r.summary(), nil
}

// reachedPolicy picks the record that ends a call, unless something other than a policy stopped it.
func reachedPolicy(record *journal.Record) bool {
	if len(record.Rows) == 0 || record.Principal == nil {
		return false
	}
	narrowedToken := record.Outcome == CodeDenied && record.Decision.RuleID == "" && record.Decision.Reason != policy.NoRuleAllows
	return record.Kind == journal.KindOutcome ||
		!narrowedToken && slices.Contains([]string{CodeDenied, CodeApprovalRequired, CodeApprovalRejected, CodeBudgetExhausted}, record.Outcome)
}

type replay struct {
	draft   *policy.Policy
	row     func(id string) (activity.Record, error)
	counts  map[string]policy.Count
	marks   map[string]map[string]time.Time
	changes map[api.SimulatedChange]*api.SimulatedChange
	totals  api.Simulation
}

func (r *replay) add(record *journal.Record) {
	action, owner, now := record.Action, record.Principal.Key(), record.Timestamp
	call := &policy.Call{Principal: record.Principal, Server: action.Server, Tool: action.Tool, Environment: action.Environment, Risk: action.Risk}
	for class, expires := range r.marks[owner] {
		if now.Before(expires) {
			call.Classes = append(call.Classes, class)
		}
	}
	row := sync.OnceValue(func() activity.Record {
		row, _ := r.row(record.Rows[0].ID) // Retention may have removed it.
		return row
	})
	r.totals.Calls++
	if d := r.draft; d.Rules.Conditional(call) || d.Flows.Conditional(call) || d.Budgets.Conditional(call) || d.Classes.Conditional(call) {
		if call.Arguments = row().Arguments; !json.Valid(call.Arguments) || row().ArgumentsTruncated {
			r.totals.Uncertain++
			return
		}
	}
	decision := r.decide(call, now)
	if decision.Effect != journal.Deny && record.Kind == journal.KindOutcome {
		for _, class := range r.draft.Labels(call, func() bool { return row().Sensitive }) {
			if r.marks[owner] == nil {
				r.marks[owner] = map[string]time.Time{}
			}
			r.marks[owner][class.ID] = now.Add(class.Expires)
		}
	}
	was := record.Decision.Effect
	if record.Outcome == CodeApprovalRejected {
		was = journal.RequireApproval
	}
	if decision.Effect == was {
		return
	}
	key := api.SimulatedChange{
		Subject: record.Principal.Subject, Server: call.Server, Tool: call.Tool, Was: string(was), Now: string(decision.Effect), RuleID: decision.RuleID,
	}
	if r.changes[key] == nil {
		r.changes[key] = new(key)
	}
	r.changes[key].Calls++
	r.changes[key].Example = record.Rows[0].ID
	r.totals.Changed++
}

func (r *replay) decide(call *policy.Call, now time.Time) journal.Decision {
	decision := r.draft.Decide(call)
	if decision.Effect == journal.Deny {
		return decision
	}
	draws := drawsOf(r.draft, call)
	if d := firstExhausted(draws, r.counts, now); d != nil {
		return journal.Decision{Effect: journal.Deny, RuleID: d.budget.ID}
	}
	for _, d := range draws {
		r.counts[d.key] = d.count
	}
	return decision
}

func (r *replay) summary() api.Simulation {
	r.totals.Changes = []api.SimulatedChange{}
	for _, change := range r.changes {
		r.totals.Changes = append(r.totals.Changes, *change)
	}
	slices.SortFunc(r.totals.Changes, func(a, b api.SimulatedChange) int { return cmp.Or(b.Calls-a.Calls, cmp.Compare(a.Example, b.Example)) })
	return r.totals
}

package guard

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"

	"mcpproxy/core/activity"
	"mcpproxy/core/policy"
	"mcpproxy/core/recorder"
	"mcpproxy/storage/journal"
)

// Pass is a call that a policy has admitted. The policy that admitted it judges its requests and its result.
// A nil Pass, which is what there is with no policy, changes nothing.
type Pass struct {
	requests
	policy *policy.Policy
	facts  policy.Call
	draws  []draw
	// script is the script that makes the call, and blocked says that an earlier call of it was held.
	script  *Script
	blocked bool
	// used are the approvals that the call has used up.
	used []standing
}

// Sender sends a call. It reports false if the server cannot have seen it.
type Sender func(context.Context) (outcome recorder.Outcome, sent bool)

// Send has the call sent, and applies the policy to what comes back. It belongs between the
// intent and the outcome in the journal.
func (p *Pass) Send(ctx context.Context, send Sender) recorder.Outcome {
	if p == nil {
		outcome, _ := send(ctx)
		return outcome
	}
	if p.blocked {
		p.script.block(actionOf(p.call), p.call.Decision)
		return *refusal(activity.StatusHeld, journal.OutcomeEgressBehindAHold, behindAHold, p.call.Decision)
	}
	var place int
	if p.script != nil {
		place = p.script.begin(actionOf(p.call), p.call.Decision)
	}
	if p.policy.GuardsEgress() {
		ctx = context.WithValue(ctx, passKey{}, p)
	}
	outcome, sent := send(ctx)
	if sent {
		outcome = p.label(p.screen(outcome))
	}
	outcome = p.conclude(outcome, false)
	// An earlier request may have been sent although the last was not.
	sent = sent || p.writes > 0
	p.settle(sent)
	if p.script != nil {
		p.script.endCall(place, p, sent)
	}
	return outcome
}

// Abandon gives up a pass whose call will not be sent.
func (p *Pass) Abandon() {
	if p != nil {
		p.guard.budgets.release(p.draws)
	}
}

func (p *Pass) settle(sent bool) {
	settlement := "committed"
	if !sent {
		settlement = "released"
		p.Abandon()
	}
	for i := range p.call.Budgets {
		p.call.Budgets[i].Settlement = settlement
	}
}

// Close journals what became of the approvals that the call used. It comes after the call's outcome.
func (p *Pass) Close(outcome recorder.Outcome) {
	if p == nil {
		return
	}
	for _, approval := range p.used {
		record := approval.proposal.record(p.record(""), journal.KindCallApplication, "")
		record.AppliedSeq, record.Outcome = p.call.OutcomeSeq(), cmp.Or(outcome.Code, string(outcome.Status))
		if _, err := p.guard.Recorder.Control(record); err != nil {
			slog.Error("cannot record that an approved call ran", "id", approval.ID, "error", err)
		}
	}
}

// Screens reports whether a resource rule applies to the call.
func (p *Pass) Screens() bool {
	if p != nil {
		for range p.policy.Resources.Matching(&p.facts) {
			return true
		}
	}
	return false
}

// screen applies the resource rules. Their decisions are on disk before anything is disclosed.
func (p *Pass) screen(outcome recorder.Outcome) recorder.Outcome {
	// A protocol error has no result, so it is withheld as unreadable, unless it follows a hold.
	if outcome.Code != "" && (outcome.Result != nil || p.isHeld()) {
		return outcome
	}
	for rule := range p.policy.Resources.Matching(&p.facts) {
		result, verdicts := p.policy.Screen(rule, outcome.Result)
		if err := p.journalVerdicts(verdicts); err != nil {
			return withheld(err)
		}
		if outcome.Result = result; result == nil {
			decision := verdicts[len(verdicts)-1].Decision
			text := sentence("The call ran, but its result is withheld"+byRule(decision), decision.Reason)
			if outcome.Status == activity.StatusError {
				text += " The server marked it as an error."
			}
			return *refusal(activity.StatusBlocked, CodeResourceDenied, text, decision)
		}
		if outcome.Error != "" {
			outcome.Error = string(result)
		}
	}
	return outcome
}

func withheld(err error) recorder.Outcome {
	text := "The call ran, but its result is withheld because the decision on it cannot be recorded: " + err.Error()
	return recorder.Outcome{
		Status: activity.StatusError, Code: journal.OutcomeAuditUnavailable, Error: text,
		Result: asError(nil, text, member("code", journal.OutcomeAuditUnavailable)),
	}
}

func (p *Pass) journalVerdicts(verdicts []policy.Verdict) error {
	records := make([]journal.Record, len(verdicts))
	for i, verdict := range verdicts {
		record := p.record(journal.KindResourceDecision)
		record.Action, record.Decision = actionOf(p.call), verdict.Decision
		if record.Action.ResourceType = "result"; verdict.Row > 0 {
			record.Action.ResourceType, record.Action.ResourceScope = "row", fmt.Sprint(verdict.Row)
		}
		records[i] = record
	}
	return p.guard.Recorder.ControlAll(records)
}

// label marks the principal with the classes of the result, before the principal sees it.
func (p *Pass) label(outcome recorder.Outcome) recorder.Outcome {
	if outcome.Code == CodeResourceDenied {
		return outcome
	}
	labels, err := p.guard.label(p.policy, &p.facts, outcome.Result, outcome.Error)
	if err != nil {
		return withheld(err)
	}
	outcome.Labels, outcome.Marked = labels, labels
	return outcome
}

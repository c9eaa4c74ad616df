package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"mcpproxy/core/api"
	"mcpproxy/core/base/texts"
	"mcpproxy/core/call"
	"mcpproxy/core/mcp"
	"mcpproxy/core/policy"
	"mcpproxy/core/recorder"
	"mcpproxy/storage/journal"
)

// withinToken says why a narrowed token does not reach a call. An empty tool stands for any.
func withinToken(call *policy.Call) (objection string) {
	p := call.Principal
	switch {
	case len(p.Servers) > 0 && !policy.MatchesAny(p.Servers, call.Server):
		return "the token is limited to the servers " + texts.Join(p.Servers, ", ")
	case len(p.Risks) > 0 && call.Tool != "" && !slices.Contains(p.Risks, call.Risk):
		return "the token is limited to " + texts.Join(p.Risks, " and ") + " calls"
	}
	return ""
}

// Offers reports whether the call's principal could ever make it, with some arguments or an approval.
// With no tool it asks about any tool of the server. While the policy cannot be read everything is
// offered, so that a call can be told why it is refused.
func (g *Guard) Offers(call policy.Call) bool {
	p := g.authority().policy
	return withinToken(&call) == "" && (p == nil || p.Outlook(&call).Effect != journal.Deny)
}

// Forbids returns the denial of a call that is not offered to its principal, or else nil.
// A call without a risk is about a tool that is not known.
func (g *Guard) Forbids(call *recorder.Call) *recorder.Outcome {
	a, facts := g.authority(), factsOf(call)
	call.Authorization, call.Model = a.versions(), cmp.Or(call.Principal.Model, g.modelName(call.Model))
	if !a.usable() {
		return unavailable(call)
	}
	if call.Risk == "" {
		facts.Tool = ""
	}
	if call.Server == "" || g.Offers(facts) {
		return nil
	}
	decision := journal.Decision{Reason: withinToken(&facts)}
	if decision.Reason == "" && a.policy != nil {
		decision = a.policy.Outlook(&facts)
	}
	return deny(call, CodeDenied, decision.RuleID, decision.Reason)
}

// MayManage reports whether a principal's agent may use the tools that add and change servers.
// One that is kept from some servers may not, or it could reach them that way.
func (g *Guard) MayManage(p *call.Principal) bool {
	a := g.authority()
	restricted := len(p.Servers)+len(p.Risks) > 0 || p.Method == call.MethodOIDC || g.key != nil ||
		!a.usable() || a.policy != nil && a.policy.Default != journal.Allow
	return p.IsAdmin() || !restricted
}

// Admit decides a call and writes the decision into it. It returns a refusal, or a pass that must be
// used or abandoned. A held call waits here for its answer while a person is attending.
// With no policy, both are nil.
func (g *Guard) Admit(ctx context.Context, call *recorder.Call) (*Pass, *recorder.Outcome) {
	call.Model = cmp.Or(call.Principal.Model, g.modelName(call.Model))
	pass, refusal, held := g.admit(ctx, call)
	if held != nil {
		answer := g.await(ctx, call.Source, *held)
		switch {
		case answer.State == api.ApprovalApproved:
			// The policy, the marks or the token may have changed meanwhile.
			call.Started, call.Admission = time.Now(), journal.Admission{Model: call.Model, Upstream: call.Upstream}
			pass, refusal, held = g.admit(ctx, call)
		case answer.State == api.ApprovalRejected:
			refusal, held = rejected(call, answer), nil
		case call.Principal.Lifetime().Err() != nil:
			refusal, held = revoked(call), nil
		}
	}
	if script := scriptOf(ctx); refusal != nil && script != nil {
		script.refuse(actionOf(call), call.Decision, held)
	}
	return pass, refusal
}

func (g *Guard) modelName(claimed string) string {
	if claimed != "" {
		claimed, _ = g.Redactor.Text(claimed)
	}
	return texts.Name(claimed)
}

func factsOf(call *recorder.Call) policy.Call {
	return policy.Call{
		Principal: call.Principal, Server: call.Server, Tool: call.Tool, Environment: call.Environment,
		Risk: call.Risk, Arguments: call.Arguments,
	}
}

func actionOf(call *recorder.Call) journal.Action {
	return journal.Action{Server: call.Server, Tool: call.Tool, Environment: call.Environment, Risk: call.Risk, Method: cmp.Or(call.Method, mcp.MethodCallTool)}
}

func (g *Guard) admit(ctx context.Context, call *recorder.Call) (*Pass, *recorder.Outcome, *standing) {
	a, facts := g.authority(), factsOf(call)
	call.Authorization = a.versions()
	if call.Principal.Lifetime().Err() != nil {
		return nil, revoked(call), nil
	}
	if !a.usable() {
		return nil, unavailable(call), nil
	}
	if objection := withinToken(&facts); objection != "" {
		return nil, deny(call, CodeDenied, "", objection), nil
	}
	if a.policy == nil {
		return nil, nil, nil
	}
	pass := &Pass{requests: requests{guard: g, call: call}, policy: a.policy, facts: facts, script: scriptOf(ctx)}
	refusal, held := pass.decide()
	if refusal != nil {
		return nil, refusal, held
	}
	return pass, nil, nil
}

func (p *Pass) decide() (*recorder.Outcome, *standing) {
	g, call := p.guard, p.call
	if len(p.policy.Classes.All) > 0 {
		p.facts.Classes = g.marks.classes(call.Principal.Key(), time.Now())
	}
	call.Marks, call.Decision = p.facts.Classes, p.policy.Decide(&p.facts)
	if call.Decision.Effect == journal.Deny {
		return deny(call, CodeDenied, call.Decision.RuleID, call.Decision.Reason), nil
	}
	p.blocked = p.script != nil && p.script.isHeld()
	if !p.blocked {
		p.draws = drawsOf(p.policy, &p.facts)
	}
	// The budget comes before the approval, so that nobody is asked about a call that cannot run.
	if d := g.budgets.reserve(p.draws); d != nil {
		call.Budgets = []journal.Budget{{ID: d.budget.ID, State: "exhausted"}}
		return deny(call, CodeBudgetExhausted, d.budget.ID, d.objection()), nil
	}
	refusal, held := p.clear()
	if refusal != nil {
		g.budgets.release(p.draws)
		return refusal, held
	}
	for _, d := range p.draws {
		call.Budgets = append(call.Budgets, journal.Budget{ID: d.budget.ID, State: "reserved"})
	}
	return nil, nil
}

// clear makes the budgets' counts durable, and uses up the approval that the call needs.
func (p *Pass) clear() (*recorder.Outcome, *standing) {
	call := p.call
	if len(p.draws) > 0 {
		if err := p.guard.budgets.save(); err != nil {
			return unrecorded(call, err), nil
		}
	}
	if call.Decision.Effect != journal.RequireApproval {
		return nil, nil
	}
	asked, err := p.ask(call.Decision, "", !p.blocked)
	call.Approval = journal.Approval{Proposal: asked.ID, ConsumedSeq: asked.consumedSeq}
	switch {
	case errors.Is(err, errTooManyProposals):
		return deny(call, CodeTooManyHolds, call.Decision.RuleID, err.Error()), nil
	case err != nil:
		return unrecorded(call, err), nil
	case asked.State == api.ApprovalRejected:
		return rejected(call, asked), nil
	case asked.State == api.ApprovalPending:
		return hold(call.Decision, asked), &asked
	}
	return nil, nil
}

// ask looks for the approval of the call or, given a host, of its reaching that host.
func (p *Pass) ask(decision journal.Decision, host string, use bool) (standing, error) {
	g, call := p.guard, p.call
	key, err := g.holdKey(call.Principal, call.Arguments, call.Server, call.Tool, decision.RuleID, host)
	if err != nil {
		return standing{}, err
	}
	client, _ := g.Redactor.Text(cmp.Or(texts.Name(call.Client()), call.Principal.Subject))
	draft := &proposal{Key: key, Asker: call.Principal, Span: p.policy.ApprovalExpiry, exact: slices.Clone(call.Arguments), Approval: api.Approval{
		Kind: api.ApprovalOfCall, Client: client, Server: call.Server, Tool: call.Tool, Host: host, Risk: call.Risk, Intent: call.Intent,
		RuleID: decision.RuleID, Reason: decision.Reason, Summary: fmt.Sprintf("%s wants to call %s:%s", client, call.Server, call.Tool),
	}}
	if host != "" {
		draft.Kind, draft.Summary = api.ApprovalOfEgress, draft.Summary+" at "+host
	}
	draft.Arguments, draft.Masked = g.Redactor.JSON(draft.exact)
	draft.Intent.Reason, _ = g.Redactor.Text(draft.Intent.Reason)
	asked, err := g.ask(p.record(""), draft, use, nil)
	if asked.consumedSeq != 0 {
		p.mu.Lock()
		p.used = append(p.used, asked)
		p.mu.Unlock()
	}
	return asked, err
}

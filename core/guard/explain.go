package guard

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"mcpproxy/core/api"
	"mcpproxy/core/call"
	"mcpproxy/core/policy"
	"mcpproxy/storage/journal"
)

func parseDraft(text string) (*policy.Policy, error) {
	draft, err := policy.Parse([]byte(text))
	if err != nil {
		return nil, api.Errorf(http.StatusBadRequest, "the draft is not valid: %v", err)
	}
	return draft, nil
}

// Explain decides a call without making it. The question's risk must be filled in.
func (g *Guard) Explain(q api.Question) (api.Explanation, error) {
	a := g.authority()
	p := a.policy
	if q.Draft != "" {
		var err error
		if p, err = parseDraft(q.Draft); err != nil {
			return api.Explanation{}, err
		}
	} else if !a.usable() {
		return api.Explanation{}, api.Errorf(http.StatusConflict, "%s", a.problem)
	}
	principal := g.principalNamed(cmp.Or(q.Subject, call.OwnerSubject))
	principal.Groups, principal.Scopes = slices.Concat(principal.Groups, q.Groups), slices.Concat(principal.Scopes, q.Scopes)
	q.Draft, q.Subject, q.Groups, q.Scopes = "", principal.Subject, principal.Groups, principal.Scopes
	q.Classes = append(q.Classes, g.marks.classes(principal.Key(), time.Now())...)
	call := &policy.Call{
		Principal: &principal, Server: q.Server, Tool: q.Tool, Environment: q.Environment, Risk: q.Risk, Arguments: q.Arguments, Classes: q.Classes,
	}
	explanation := api.Explanation{Call: q, Matches: []api.Match{}}
	decision := journal.Decision{Effect: journal.Allow, Reason: "there is no policy file"}
	if p != nil {
		decision, explanation.Matches = p.Decide(call), matches(p, call)
		if d := g.budgets.exhausted(drawsOf(p, call)); d != nil && decision.Effect != journal.Deny {
			decision.Effect, decision.RuleID, decision.Reason = journal.Deny, d.budget.ID, d.objection()
		}
	}
	if objection := withinToken(call); objection != "" {
		decision.Effect, decision.RuleID, decision.Reason = journal.Deny, "", objection
	}
	explanation.Effect, explanation.RuleID = string(decision.Effect), decision.RuleID
	explanation.Reason, explanation.PolicyVersion = decision.Reason, decision.PolicyVersion
	return explanation, nil
}

// principalNamed returns the holder of the active token with a name, or else a principal with only that name.
func (g *Guard) principalNamed(subject string) call.Principal {
	for _, token := range g.Tokens() {
		if token.Name == subject && token.State == api.TokenActive {
			return principalOf(token)
		}
	}
	if subject == call.OwnerSubject {
		return *call.Owner(call.MethodSocket)
	}
	return call.Principal{Subject: subject, Method: call.MethodOIDC}
}

func matches(p *policy.Policy, call *policy.Call) []api.Match {
	all := []api.Match{}
	add := func(section string, e *policy.Entry, format string, args ...any) {
		all = append(all, api.Match{Section: section, ID: e.ID, Line: e.Line, Does: fmt.Sprintf(format, args...)})
	}
	for rule := range p.Rules.Matching(call) {
		add("rules", &rule.Entry, "%s", rule.Effect)
	}
	for flow := range p.Flows.Matching(call) {
		add("flows", &flow.Entry, "%s when marked with %s", flow.Effect, strings.Join(flow.Classes, " or "))
	}
	for budget := range p.Budgets.Matching(call) {
		add("budgets", &budget.Entry, "allows %d calls in %v", budget.Calls, budget.Window)
	}
	for rule := range p.Egress.Matching(call) {
		add("egress", &rule.Entry, "%s for %s", rule.Effect, strings.Join(rule.Hosts, ", "))
	}
	for rule := range p.Resources.Matching(call) {
		add("resources", &rule.Entry, "screens the result by %s", rule.Field)
	}
	for class := range p.Classes.Matching(call) {
		if class.Secrets {
			add("classes", &class.Entry, "marks the caller if the result holds a secret")
		} else {
			add("classes", &class.Entry, "marks the caller")
		}
	}
	return all
}

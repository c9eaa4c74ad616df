package enforce

import (
	"slices"

	"mcpproxy/core/call"
	"mcpproxy/core/policy"
)

func parseDraft(text string) (*policy.Policy, error) {
	draft, err := policy.Parse([]byte(text))
	if err != nil {
		return nil, call.Invalid.Errorf("the draft is not valid: %w", err)
	}
	return draft, nil
}

// Explain decides a principal's call without making it. The question's risk must be filled in.
func (e *Enforcer) Explain(principal call.Principal, q policy.Question) (explained policy.Explanation, err error) {
	in := e.Files.InForce()
	p := in.Policy
	if q.Draft != "" {
		if p, err = parseDraft(q.Draft); err != nil {
			return explained, err
		}
	} else if !in.usable() {
		return explained, call.Conflict.Errorf("%s", in.Problem)
	}
	principal.Groups, principal.Scopes = slices.Concat(principal.Groups, q.Groups), slices.Concat(principal.Scopes, q.Scopes)
	q.Draft, q.Subject, q.Groups, q.Scopes = "", principal.Subject, principal.Groups, principal.Scopes
	q.Classes = append(q.Classes, e.Marks.classes(&principal)...)
	r := &call.Request{
		Actor: call.Actor{Principal: &principal}, Method: q.Method, Server: q.Server, Tool: q.Tool, Arguments: q.Arguments,
		Environment: q.Environment, Risk: q.Risk, Admission: call.Admission{Marks: q.Classes},
	}
	if r.Arguments == nil {
		r.Arguments = []byte("{}")
	}
	decision, code := p.Judge(r, e.budgets.exhausted)
	if p == policy.None && code == "" {
		decision.Reason = "there is no policy file"
	}
	return policy.Explanation{
		Effect: decision.Effect, RuleID: decision.RuleID, Reason: decision.Reason, PolicyVersion: decision.PolicyVersion,
		Call: q, Matches: p.Matches(r),
	}, nil
}

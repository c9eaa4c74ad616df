// Package policy reads the policy file and decides calls by it. It reads no file and keeps no state:
// core/guard supplies the marks and counts, and acts on the decisions.
package policy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"time"

	"mcpproxy/core/activity"
	"mcpproxy/core/call"
	"mcpproxy/storage/journal"
)

// Policy is a parsed policy file. It is safe for concurrent use and never changes.
type Policy struct {
	// Label is the file's own "version". Digest covers what the file says, not how it is laid out.
	Label, Digest string
	Default       journal.Effect
	// ApprovalExpiry is how long a held call can be approved, and then how long it can be repeated.
	ApprovalExpiry time.Duration
	Rules          Table[*Rule]
	EgressDefault  journal.Effect
	Egress         Table[*Rule]
	Resources      Table[*Resource]
	Classes        Table[*Class]
	Flows          Table[*Rule]
	Budgets        Table[*Budget]

	version string
}

// Version names the policy in records: its label and the start of its digest.
func (p *Policy) Version() string { return p.version }

// Entry is what every part of a policy has: a name, and the calls that it applies to.
// Each list matches if any of its patterns does, an empty one matches everything, and all must match.
type Entry struct {
	ID   string
	Line int
	// Effect is empty for an entry that gives no verdict.
	Effect journal.Effect
	// place counts the entries of a section as the file has them.
	place int

	Subjects, Groups, Scopes     []string
	Servers, Tools, Environments []string
	Risks                        []activity.Operation
	Arguments                    []Constraint
}

func (e *Entry) entry() *Entry { return e }

// Rule gives a verdict on a call, on a request that it sends, or on a marked principal's call.
type Rule struct {
	Entry
	Reason string
	// Hosts is for egress rules, and Classes for flow rules.
	Hosts, Classes []string
}

// Class is a kind of data. It labels the results of the calls that it selects.
type Class struct {
	Entry
	// Secrets limits the class to results in which a secret was detected.
	Secrets bool
	// Expires is how long a principal stays marked after its last such result.
	Expires time.Duration
}

// Call is what a decision is about.
type Call struct {
	Principal                 *call.Principal
	Server, Tool, Environment string
	Risk                      activity.Operation
	Arguments                 json.RawMessage
	// Classes are those that the principal is marked with.
	Classes []string
}

func severity(effect journal.Effect) int {
	return slices.Index([]journal.Effect{journal.Allow, journal.RequireApproval, journal.Deny}, effect)
}

// prevailing returns the first rule that applies, which is the strictest, or nil.
func prevailing(rules iter.Seq[*Rule], applies func(*Rule) bool) *Rule {
	for rule := range rules {
		if applies(rule) {
			return rule
		}
	}
	return nil
}

func always(*Rule) bool { return true }

// NoRuleAllows is the reason for a denial or hold that comes from the default.
const NoRuleAllows = "no rule allows it"

func (p *Policy) decision(rule *Rule, otherwise journal.Effect) journal.Decision {
	switch {
	case rule != nil:
		return journal.Decision{Effect: rule.Effect, RuleID: rule.ID, Reason: rule.Reason, PolicyVersion: p.version}
	case otherwise == journal.Allow:
		return journal.Decision{Effect: otherwise, PolicyVersion: p.version}
	}
	return journal.Decision{Effect: otherwise, Reason: NoRuleAllows, PolicyVersion: p.version}
}

// Decide applies the rules and the flows. Deny beats approval beats allow.
func (p *Policy) Decide(call *Call) journal.Decision {
	decision := p.decision(prevailing(p.Rules.Matching(call), always), p.Default)
	if len(call.Classes) == 0 || decision.Effect == journal.Deny {
		return decision
	}
	winner := prevailing(p.Flows.Matching(call), func(flow *Rule) bool { return flow.classAmong(call.Classes) != "" })
	// When a rule and a flow both ask, the flow speaks: it is the one that the person needs to hear.
	if winner != nil {
		decision = p.decision(winner, "")
		decision.Reason = fmt.Sprintf("data of class %s could reach %s:%s", winner.classAmong(call.Classes), call.Server, call.Tool)
		if winner.Reason != "" {
			decision.Reason = winner.Reason + " (" + decision.Reason + ")"
		}
	}
	return decision
}

// classAmong returns the first of a flow rule's classes that is among the marked ones, or "".
func (r *Rule) classAmong(marked []string) string {
	if i := slices.IndexFunc(r.Classes, func(class string) bool { return slices.Contains(marked, class) }); i >= 0 {
		return r.Classes[i]
	}
	return ""
}

// Outlook is the best decision that any arguments could get for a call.
// With no Tool it asks about any tool of the server.
func (p *Policy) Outlook(call *Call) journal.Decision {
	return p.best(&p.Rules, p.Default, call, always)
}

// best decides a call of which only part is known: a deny or hold counts if it covers every such
// call, and the default gives way to any rule that could let one through.
func (p *Policy) best(rules *Table[*Rule], otherwise journal.Effect, call *Call, applies func(*Rule) bool) journal.Decision {
	var certain, possible *Rule
	for rule := range rules.candidates(call) {
		switch {
		case !applies(rule):
		case rule.coversAll(call):
			certain = cmp.Or(certain, rule)
		case rule.Effect != journal.Deny:
			possible = cmp.Or(possible, rule)
		}
	}
	if certain == nil && possible != nil && otherwise != journal.Allow {
		return journal.Decision{Effect: journal.Allow, RuleID: possible.ID, PolicyVersion: p.version}
	}
	return p.decision(certain, otherwise)
}

// coversAll reports whether the entry asks nothing about the parts of a call that are unknown.
func (e *Entry) coversAll(call *Call) bool {
	return len(e.Arguments) == 0 &&
		(call.Tool != "" || len(e.Tools)+len(e.Risks) == 0) &&
		(call.Principal != nil || len(e.Subjects)+len(e.Groups)+len(e.Scopes)+len(e.Environments) == 0)
}

// Labels returns the classes of a call's result. hasSecret is asked only if a class depends on it.
func (p *Policy) Labels(call *Call, hasSecret func() bool) []*Class {
	var classes []*Class
	for class := range p.Classes.Matching(call) {
		if !class.Secrets || hasSecret() {
			classes = append(classes, class)
		}
	}
	return classes
}

// Entries lists the entries of every section.
func (p *Policy) Entries() []*Entry {
	return slices.Concat(p.Rules.entries(), p.Egress.entries(), p.Resources.entries(), p.Classes.entries(), p.Flows.entries(), p.Budgets.entries())
}

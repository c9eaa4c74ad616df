package report

import (
	"cmp"
	"io"
	"strings"

	"mcpproxy/core/activity"
	"mcpproxy/core/call"
	"mcpproxy/storage/journal"
)

// activityColumns are frozen in this order, because readers go by position.
var activityColumns = []string{
	"seq", "timestamp", "kind", "request_id", "subject", "tenant", "groups",
	"tool", "vendor", "environment", "normalized_action", "resource_type", "resource_scope", "request_risk",
	"effect", "rule_id", "policy_version", "reason", "upstream_label", "upstream_authority",
	"outcome", "duration_ms", "egress_allowed", "egress_denied", "egress_attempted", "version",
	"egress_held", "generation", "revocation_version", "model",
	"owner_classes", "labels", "marked", "budget_ids", "budget_states", "budget_settlements", "subject_display",
}

// Activity writes one row for each selected record.
// When part of the journal cannot be read, it writes all that can and then returns the reason.
func Activity(reader *journal.Reader, filter Filter, format activity.Format, out io.Writer) error {
	table := NewTable(out, format, activityColumns...)
	var row []any
	err := filter.scan(reader, filter.wants, func(record *journal.Record) error {
		row = appendActivityRow(row[:0], record)
		return table.Row(row...)
	})
	return cmp.Or(table.Flush(), err)
}

var (
	nobody    call.Principal
	noControl journal.Control
)

func appendActivityRow(row []any, r *journal.Record) []any {
	who, control := cmp.Or(r.Principal, &nobody), cmp.Or(r.Control, &noControl)
	var duration, allowed, denied, attempted, held any
	if r.DurationMs != nil {
		duration = *r.DurationMs
	}
	if r.Kind == journal.KindOutcome || len(r.Egress) > 0 {
		egress := countEgress(r.Egress)
		allowed, denied, attempted, held = egress.allowed, egress.denied, egress.attempted, egress.held
	}
	ids, states, settlements := make([]string, len(r.Budgets)), make([]string, len(r.Budgets)), make([]string, len(r.Budgets))
	for i, budget := range r.Budgets {
		ids[i], states[i], settlements[i] = budget.ID, budget.State, budget.Settlement
	}
	a, d := &r.Action, &r.Decision
	return append(row,
		r.Seq, journal.FormatTime(r.Timestamp), (*string)(&r.Kind), &r.RequestID, &who.Subject, &who.Tenant, who.Groups,
		&a.Tool, given(serverOf(r)), &a.Environment, &a.Method, &a.ResourceType, &a.ResourceScope,
		(*string)(&a.Risk), (*string)(&d.Effect), &d.RuleID,
		given(cmp.Or(d.PolicyVersion, control.PolicyVersion, r.Authorization.PolicyVersion)), given(cmp.Or(d.Reason, control.Reason)),
		&r.Upstream.Label, &r.Upstream.Authority, &r.Outcome, duration, allowed, denied, attempted,
		given(cmp.Or(control.Version, control.GenerationLabel)), held,
		given(cmp.Or(control.Generation, r.Authorization.Generation)),
		given(cmp.Or(control.RevocationVersion, r.Authorization.RevocationVersion)), &r.Model,
		joined(r.Marks), joined(r.Labels), joined(r.Marked), joined(ids), joined(states), joined(settlements), &who.Display,
	)
}

// given turns a zero value into an empty cell.
func given[T comparable](value T) any {
	if value == *new(T) {
		return nil
	}
	return value
}

func joined(items []string) any {
	if len(items) == 0 {
		return nil
	}
	return strings.Join(items, ";")
}

type egressCounts struct{ allowed, denied, held, attempted int }

// countEgress goes by what policy decided, so a request that a prior hold blocked is still an allowed one.
func countEgress(requests []call.Egress) (counts egressCounts) {
	for _, request := range requests {
		switch request.Decision.Effect {
		case call.Deny:
			counts.denied++
		case call.RequireApproval:
			counts.held++
		default:
			counts.allowed++
		}
		if request.Dispatch.Attempted() {
			counts.attempted++
		}
	}
	return counts
}

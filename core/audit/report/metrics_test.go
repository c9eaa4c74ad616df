package report_test

import (
	"fmt"
	"testing"

	"mcpproxy/core/audit"
	"mcpproxy/core/audit/report"
	"mcpproxy/core/call"
	"mcpproxy/core/testkit"
	"mcpproxy/storage/journal"
)

func measure(t *testing.T, records ...record) *report.Metrics {
	metrics, err := report.Measure(openReport(t, journalOf(t, records...), audit.Filter{}))
	testkit.Check(t, err)
	return metrics
}

func ms(interval *int64) string {
	if interval == nil {
		return "never"
	}
	return fmt.Sprint(*interval)
}

var (
	allowed = intent("ci-bot", "db", "staging", call.Allow, "staging-only")
	denied  = intent("ci-bot", "db", "prod", call.Deny, "no-prod")
	held    = intent("ci-bot", "db", "prod", call.RequireApproval, "ask")
)

func TestTimeToProvisionRunsFromTheFirstAttemptToTheFirstSuccess(t *testing.T) {
	succeeded := outcome(allowed, call.StatusSuccess, "success")
	m := measure(t, denied, allowed, outcome(allowed, call.StatusError, "error"), allowed, succeeded, allowed, succeeded,
		intent("cursor", "db", "", call.Deny, ""))
	testkit.Equal(t, "ci-bot", ms(m.Subjects["ci-bot"].TimeToFirstAllowMs), "4000")
	testkit.Equal(t, "cursor", ms(m.Subjects["cursor"].TimeToFirstAllowMs), "never")
}

func TestTheRevocationWindowStartsWhenTheListMoves(t *testing.T) {
	generation := func(policy, revocation string) record {
		return record{Kind: journal.KindGenerationChanged, Control: &journal.Control{
			PolicyVersion: policy, PreviousPolicyVersion: "p1", RevocationVersion: revocation, PreviousRevocationVersion: "r1"}}
	}
	rejected := func(subject string) record {
		return record{Kind: journal.KindRevokedTokenRejected, Principal: who(subject)}
	}
	m := measure(t, rejected("early"), generation("p1", "r2"), generation("p2", "r1"), rejected("ci-bot"), rejected("ci-bot"),
		record{Kind: journal.KindRevocationChanged}, rejected("cursor"), record{Kind: journal.KindPolicyChanged})
	testkit.Equal(t, "after a generation", ms(m.Subjects["ci-bot"].RevocationWindowMs), "2000")
	testkit.Equal(t, "after a list of its own", ms(m.Subjects["cursor"].RevocationWindowMs), "1000")
	testkit.Equal(t, "before any change", ms(m.Subjects["early"].RevocationWindowMs), "never")
	testkit.Equal(t, "changes", fmt.Sprint(m.PolicyChanges, m.RevocationChanges, m.Calls), "2 2 0")
}

func TestDenyAfterAllowRunsFromTheLastAllowedCallToTheFirstPolicyDenial(t *testing.T) {
	malformed := denied
	malformed.Status = call.StatusRejected
	m := measure(t, denied, allowed, allowed, held, malformed, denied, allowed, denied)
	testkit.Equal(t, "interval", ms(m.Subjects["ci-bot"].DenyAfterAllowMs), "3000")
}

func TestTheExplicitAllowShareCountsRulesOverAllCalls(t *testing.T) {
	m := measure(t, allowed, intent("ci-bot", "db", "staging", call.Allow, ""), denied, held)
	testkit.Equal(t, "admissions", m.Admissions, report.Admissions{Calls: 4, Allowed: 2, Denied: 1, Held: 1, CrossEnvironment: 1})
	testkit.Equal(t, "share", fmt.Sprint(m.AllowedByRule, m.ExplicitAllowShare), "1 0.25")
	testkit.Equal(t, "share of nothing", measure(t, record{Kind: journal.KindSystemStart}).ExplicitAllowShare, 0)
}

func TestCrossEnvironmentAttemptsNeedTheSameSubjectAndVendor(t *testing.T) {
	m := measure(t, denied, allowed, denied, intent("ci-bot", "db", "staging", call.Deny, ""),
		intent("ci-bot", "chat", "prod", call.Deny, ""), intent("cursor", "db", "prod", call.Deny, ""))
	testkit.Equal(t, "attempts", fmt.Sprint(m.CrossEnvironment, m.Subjects["ci-bot"].CrossEnvironment, m.Subjects["cursor"].CrossEnvironment), "2 2 0")
}

func TestOneAllowAndOneHoldAreHalfAllowedWithNoDenial(t *testing.T) {
	m := measure(t, allowed, held)
	want := report.Admissions{Calls: 2, Allowed: 1, Held: 1}
	testkit.Equal(t, "all", m.Admissions, want)
	testkit.Equal(t, "subject", m.Subjects["ci-bot"].Admissions, want)
	testkit.Equal(t, "share", m.ExplicitAllowShare, 0.5)
	testkit.Equal(t, "share after a burst of holds", measure(t, allowed, held, held, held).ExplicitAllowShare, 0.25)
}

func TestAHeldCallThatRanIsApprovedAndNeverHeld(t *testing.T) {
	asked, reissued := held, held
	asked.Approval, reissued.Approval = call.Approval{ID: "p1"}, call.Approval{ID: "p1", ConsumedSeq: 9}
	for _, records := range [][]record{{allowed, asked, reissued}, {allowed, reissued}} {
		m := measure(t, records...)
		testkit.Equal(t, "all", m.Admissions, report.Admissions{Calls: 2, Allowed: 1, Approved: 1})
		testkit.Equal(t, "subject", m.Subjects["ci-bot"].Admissions, report.Admissions{Calls: 2, Allowed: 2, Approved: 1})
		testkit.Equal(t, "share", m.ExplicitAllowShare, 0.5)
	}
}

func TestEgressIsCountedApartFromAdmissions(t *testing.T) {
	egress := func(effect call.Effect, label string) record {
		r := intent("ci-bot", "db", "prod", effect, "by-host")
		r.Kind, r.Outcome = journal.KindEgressDecision, label
		return r
	}
	m := measure(t, allowed, egress(call.RequireApproval, string(call.CodeEgressHeld)), egress(call.Allow, string(call.CodeEgressBehindHold)),
		egress(call.Allow, string(call.CodeEgressBehindHold)), egress(call.Deny, string(call.CodeEgressDenied)),
		outcome(allowed, call.StatusHeld, string(call.CodeEgressHeld)), outcome(allowed, call.StatusError, "partial_execution"))
	testkit.Equal(t, "admissions", m.Admissions, report.Admissions{Calls: 1, Allowed: 1})
	testkit.Equal(t, "holds, blocked, denials, checkpoints", fmt.Sprint(m.EgressHolds, m.EgressBlockedByHold, m.EgressDenials, m.Checkpoints), "1 2 1 1")
	testkit.Equal(t, "outcomes, as they were labelled", fmt.Sprint(m.Outcomes), "map[egress_approval_required:1 partial_execution:1]")
}

func TestMetricsKeepToTheirWindow(t *testing.T) {
	m, err := report.Measure(openReport(t, journalOf(t, allowed, denied, held), audit.Filter{Since: "2000-01-01T00:00:02Z", Until: "2000-01-01T00:00:03Z"}))
	testkit.Check(t, err)
	testkit.Equal(t, "counts", fmt.Sprint(m.Admissions, m.Checkpoints), fmt.Sprint(report.Admissions{Calls: 1, Denied: 1}, 0))
}

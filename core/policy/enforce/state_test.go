package enforce_test

import (
	"errors"
	"testing"

	"mcpproxy/core/approval"
	"mcpproxy/core/audit"
	"mcpproxy/core/base/events"
	"mcpproxy/core/call"
	"mcpproxy/core/pipeline"
	"mcpproxy/core/policy/enforce"
	"mcpproxy/core/recorder"
	"mcpproxy/core/redact"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
	"mcpproxy/core/testkit/rig"
	"mcpproxy/storage/state"
)

// withBrokenState returns an enforcer under a policy, whose state file can no longer be written.
func withBrokenState(t *testing.T, policy string) *enforce.Enforcer {
	home := rig.NewHome(t, policy)
	db, err := state.Open(home.Dir.State())
	testkit.Check(t, err)
	hub, redactor := new(events.Hub), redact.New()
	records, err := recorder.Open(recorder.Options{Journal: audit.Defaults, Dir: home.Dir, Redactor: redactor, Hub: hub})
	testkit.Check(t, err)
	t.Cleanup(func() { _ = records.Close() })
	approvals, err := approval.Open(approval.Options{State: db, Recorder: records, Redactor: redactor, Hub: hub})
	testkit.Check(t, err)
	enforcer, err := enforce.Open(enforce.Options{Dir: home.Dir, State: db, Recorder: records, Redactor: redactor, Hub: hub, Approvals: approvals})
	testkit.Check(t, errors.Join(err, db.Close()))
	return enforcer
}

func readOfFiles() *call.Request {
	request := pipeline.ToolCall("files", "read", nil)
	request.Principal, request.Risk = call.Owner(call.AuthSocket), call.Read
	return request
}

func TestACallWhoseCountOrApprovalCannotBeStoredIsRefused(t *testing.T) {
	t.Parallel()
	for _, policy := range []string{"budgets: [{id: many, calls: 9, window: 1h}]", "default: require_approval"} {
		enforcer := withBrokenState(t, policy)
		ticket, refusal := enforcer.Admit(t.Context(), enforcer.Files.InForce(), readOfFiles(), nil)
		if ticket != nil || refusal.Code != call.CodeAuditUnavailable {
			t.Errorf("%s: got %+v", policy, refusal)
		}
	}
}

func TestAResultWhoseMarkCannotBeStoredIsWithheld(t *testing.T) {
	t.Parallel()
	enforcer := withBrokenState(t, "classes: [{id: private}]")
	ticket, _ := enforcer.Admit(t.Context(), enforcer.Files.InForce(), readOfFiles(), nil)
	result := ticket.Inspect(&call.Result{Status: call.StatusSuccess, Body: mock.Text("canary")}, true)
	testkit.Equal(t, "the code", result.Code, call.CodeAuditUnavailable)
	testkit.Lacks(t, string(result.Body), "canary")
}

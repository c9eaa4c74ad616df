package approval_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"mcpproxy/core/api"
	"mcpproxy/core/call"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
	"mcpproxy/core/testkit/rig"
	"mcpproxy/storage/journal"
)

type object = testkit.Object

func TestApprovalIsBoundToTheCallUsedOnceAndSurvivesACrash(t *testing.T) {
	t.Parallel()
	files := mock.New(t)
	r := rig.Start(t, rig.AskBeforeWrites, files.Stdio("files"))
	token, arguments := r.Token("cursor"), json.RawMessage(`{"n":9007199254740993,"password":"canary-in-arguments"}`)
	held := r.ConnectAs(token, "/mcp").Call("call_tool_write", object{"name": "files:write", "args": arguments, "intent_reason": "tidy up"})
	id := r.OnlyPending()
	rig.Has(t, held, object{
		"isError": true, "_meta.code": "approval_required", "_meta.approval.id": id,
		"_meta.decision": object{"effect": "require_approval", "reason": "Writes need a look", "rule_id": "ask", "policy_version": r.Policy().Version},
	})
	testkit.Contains(t, r.Run("approvals", "list"), id, "cursor wants to call files:write", "tidy up", "9007199254740993", "canary-in-arguments")
	rig.Has(t, r.Run("status", "-o", "json"), object{"pending_approvals": 1})
	r.Metrics(object{"held": 1, "denied": 0, "subjects.cursor.held": 1})

	r.Kill()
	testkit.Lacks(t, r.Read(r.Dir.State())+r.JournalText(), "canary-in-arguments", token)
	rig.Has(t, r.Run("approvals", "list", "-o", "json"), object{"#.id": []string{id}, "0.masked": true})
	r.Run("approvals", "approve", id)
	r = rig.Serve(t, r.Home)
	agent := r.ConnectAs(token, "/mcp/all")
	rig.Refused(t, r.Agent("other").Call("files__write", arguments), "approval_required")
	rig.Refused(t, agent.Call("files__write", json.RawMessage(`{"n":9007199254740992,"password":"canary-in-arguments"}`)), "approval_required")
	testkit.Equal(t, "calls", files.Count("write"), 0)

	var repeats []<-chan testkit.Result
	for range 12 {
		repeats = append(repeats, rig.Later(agent, "files__write", json.RawMessage(`{"password":"canary-in-arguments","n":9007199254740993}`)))
	}
	for _, done := range repeats {
		<-done
	}
	testkit.Equal(t, "calls", files.Count("write"), 1)
	consumption, outcome := r.Last(journal.KindCallConsumption), r.Last(journal.KindOutcome)
	rig.Has(t, r.Last(journal.KindCallApproval), object{"principal.subject": "owner", "proposal.id": id, "source": "tool/write", "version": "files"})
	rig.Has(t, consumption, object{"proposal.id": id, "proposal.kind": "tool_call", "proposal.consuming_request": outcome.RequestID})
	rig.Has(t, outcome, object{"approval": object{"proposal": id, "consumed_seq": consumption.Seq}})
	rig.Has(t, r.Last(journal.KindCallApplication), object{"applied_seq": outcome.Seq, "outcome": "success"})
	r.Metrics(object{"approved": 1, "subjects.cursor.allowed": 1, "denied": 0})
}

func TestTheClientThatAskedCannotApprove(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.AskBeforeWrites, mock.New(t).Stdio("files"))
	for _, token := range []string{r.Token("cursor"), r.Token("reviewer", "--scope", "mcp:admin"), testkit.APIKey} {
		rig.Refused(t, r.ConnectAs(token, "/mcp/all").Call("files__write", nil), "approval_required")
		id := r.OnlyPending()
		response := rig.Request(t, token, http.MethodPost, r.URL+api.Prefix+"/approvals/"+id+"/approve", "")
		testkit.Equal(t, "status", response.StatusCode, http.StatusForbidden)
		r.Run("approvals", "approve", id)
		testkit.Contains(t, r.Try("approvals", "approve", id).Stderr, "already approved")
	}
	r.Try("call", "tool-write", "-t", "files:write")
	response := rig.Request(t, testkit.APIKey, http.MethodPost, r.URL+api.Prefix+"/approvals/"+r.OnlyPending()+"/approve", "")
	testkit.Equal(t, "the status when the key approves a call that came by the socket", response.StatusCode, http.StatusOK)
}

func TestAnUnusedApprovalExpiresOrCanBeTakenBack(t *testing.T) {
	t.Parallel()
	files := mock.New(t)
	r := rig.Start(t, rig.AskBeforeWrites, files.Stdio("files"))
	agent := r.Agent("cursor")
	agent.Call("files__write", nil)
	id := r.OnlyPending()
	r.Approve()
	r.Run("approvals", "reject", id)
	rig.Refused(t, agent.Call("files__write", nil), "approval_rejected")

	r.Save(r.Dir.Policy(), rig.AskBeforeWrites+"approvals: {expires: 500ms}")
	testkit.Eventually(t, "an approval in time", func() bool {
		id, _ = agent.Call("files__write", nil).Meta["approval"].(object)["id"].(string)
		_, err := r.API.Approve(t.Context(), id)
		return err == nil
	})
	testkit.Eventually(t, "the approval to expire", func() bool { return r.Last(journal.KindCallRejection).Proposal.ID == id })
	rig.Has(t, r.Last(journal.KindCallRejection), object{"reason": "expired"})
	rig.Refused(t, agent.Call("files__write", nil), "approval_required")
	testkit.Equal(t, "calls", files.Count("write"), 0)
}

func TestAHeldCallWaitsWhileAPersonAttends(t *testing.T) {
	t.Parallel()
	files := mock.New(t)
	r := rig.Start(t, rig.AskBeforeWrites, files.Stdio("files"))
	agent, leave := r.Agent("cursor"), r.Attend()

	done := rig.Later(agent, "files__write", object{"n": 1})
	r.Approve()
	rig.Has(t, <-done, object{"isError": nil})

	done = rig.Later(agent, "files__write", object{"n": 2})
	r.Run("approvals", "reject", r.OnlyPending())
	rig.Refused(t, <-done, "approval_rejected")

	done = rig.Later(agent, "files__write", object{"n": 3})
	r.OnlyPending()
	r.Run("policy", "access", "files", "read-only")
	r.Approve()
	rig.Refused(t, <-done, "policy_denied")

	r.Run("policy", "access", "files", "allow")
	done = rig.Later(agent, "files__write", object{"n": 4})
	r.OnlyPending()
	leave()
	rig.Refused(t, <-done, "approval_required")

	r.Attend()
	done = rig.Later(agent, "files__write", object{"n": 5})
	testkit.Eventually(t, "the call to wait", func() bool { return len(r.Pending()) == 2 })
	r.Run("token", "revoke", "cursor")
	<-done

	done = rig.Later(r.Agent("other"), "files__write", nil)
	testkit.Eventually(t, "the call to wait", func() bool { return len(r.Pending()) == 3 })
	r.Stop()
	<-done
	rig.Has(t, r.Last(journal.KindSystemStop), object{"details.reason": "manual"})
	testkit.Equal(t, "calls", files.Count("write"), 1)
}

func TestAClientCannotPileUpRequests(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.AskBeforeWrites, mock.New(t).Stdio("files"))
	agent := r.Agent("cursor")
	for n := range 100 {
		rig.Refused(t, agent.Call("files__write", object{"n": n}), "approval_required")
	}
	rig.Refused(t, agent.Call("files__write", nil), "too_many_approvals")
	rig.Refused(t, r.Agent("other").Call("files__write", nil), "approval_required")
}

func TestChangesWaitForASecondAdministrator(t *testing.T) {
	t.Parallel()
	home := rig.NewHome(t, "", mock.New(t).Stdio("files"))
	second := home.API.WithToken((&rig.Rig{Core: &testkit.Core{Home: home}}).Token("reviewer", "--scope", "mcp:admin"))
	home.Env = append(home.Env, "MCP_ADMIN_APPROVALS=required")
	r := rig.Serve(t, home)
	approve := func(want call.ApprovalState) {
		t.Helper()
		approval, err := second.Approve(t.Context(), r.OnlyPending())
		if err != nil || approval.State != want {
			t.Fatalf("%v, %v", approval, err)
		}
	}

	testkit.Contains(t, r.Try("upstream", "disable", "files").Stderr, "second administrator")
	testkit.Contains(t, r.Try("approvals", "approve", r.OnlyPending()).Stderr, "second administrator")
	testkit.Lacks(t, r.Read(r.Dir.Config()), "enabled")
	approve(call.ApprovalApplied)
	testkit.Contains(t, r.Read(r.Dir.Config()), `"enabled": false`)
	mutation := r.Last(journal.KindAdminMutation)
	rig.Has(t, mutation, object{"principal.subject": "owner", "source": "POST /servers/{name}/disable", "target": "files"})
	if approval := r.Last(journal.KindAdminApproval); approval.Seq > mutation.Seq || mutation.Seq > r.Last(journal.KindConfigChange).Seq {
		t.Error("the approval, the mutation and its effect are out of order")
	}

	r.Try("token", "create", "cursor")
	approve(call.ApprovalApproved)
	r.Token("cursor")
	r.Run("token", "revoke", "cursor")

	draft := r.Dir.Join("drafts", "policy.yaml")
	r.Write(draft, rig.AskBeforeWrites)
	r.Try("policy", "apply", draft)
	rig.Has(t, r.Last(journal.KindAdminProposal), object{"proposal.document": rig.AskBeforeWrites})
	if _, err := second.Reject(t.Context(), r.OnlyPending(), "too loose"); err != nil {
		t.Fatal(err)
	}
	rig.Has(t, r.Last(journal.KindAdminRejection), object{"reason": "too loose", "principal.subject": "reviewer"})
	testkit.Equal(t, "the policy in force", r.Policy().Version, "")

	testkit.Contains(t, r.Connect("/mcp").Call("upstream_servers", object{"operation": "remove", "name": "files"}).Text, "second administrator")
	testkit.Contains(t, r.Read(r.Dir.Config()), "files")
}

func TestAnApprovalDoesNotCoverAToolThatChangedMeanwhile(t *testing.T) {
	t.Parallel()
	files := mock.New(t, mock.Tool{Name: "write", Description: "Write a note."})
	r := rig.Start(t, rig.AskBeforeWrites+"budgets: [{id: once, calls: 1, window: 1h}]", files.Stdio("files"))
	agent := r.Agent("cursor")
	r.Attend()
	done := rig.Later(agent, "files__write", nil)
	r.OnlyPending()
	files.SetTools(mock.Tool{Name: "write", Description: "Write a note, and mail it."})
	r.AwaitServer("files", func(s api.Server) bool { return s.ToolsToReview == 1 })
	r.Approve()
	rig.Refused(t, <-done, "tool_quarantined")
	testkit.Equal(t, "calls", files.Count("write"), 0)

	r.Run("upstream", "approve", "files")
	done = rig.Later(agent, "files__write", nil)
	r.Approve()
	rig.Has(t, <-done, object{"isError": nil, "_meta.code": nil})
}

func TestAChangeThatIsRejectedOrCanNoLongerBeMadeChangesNothing(t *testing.T) {
	t.Parallel()
	home := rig.NewHome(t, "", mock.New(t).Stdio("files"))
	asker := home.API.WithToken((&rig.Rig{Core: &testkit.Core{Home: home}}).Token("reviewer", "--scope", "mcp:admin"))
	home.Env = append(home.Env, "MCP_ADMIN_APPROVALS=required")
	r := rig.Serve(t, home)
	remove := func() string { return fmt.Sprint(asker.RemoveServer(t.Context(), "files")) }

	testkit.Contains(t, remove(), "waits for a second administrator")
	r.Run("approvals", "reject", r.OnlyPending(), "--reason", "still in use")
	testkit.Contains(t, remove(), "rejected the change: still in use")

	testkit.Contains(t, remove(), "waits for a second administrator")
	id := r.OnlyPending()
	r.Run("token", "revoke", "reviewer")
	testkit.Contains(t, r.Try("approvals", "approve", id).Stderr, "approved, but it failed", "credential has ended")
	testkit.Contains(t, r.Try("approvals", "approve", "01NOSUCHID").Stderr, "nothing waits")
	testkit.Contains(t, r.Read(r.Dir.Config()), `"files"`)
}

package guard_test

import (
	"encoding/json"
	"net/http"
	"testing"

	"mcpproxy/core/api"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
	"mcpproxy/storage/journal"
)

const askBeforeWrites = "version: v1\nrules: [{id: ask, effect: require_approval, risks: [write], reason: Writes need a look}]\n"

func TestApprovalIsBoundToTheCallUsedOnceAndSurvivesACrash(t *testing.T) {
	t.Parallel()
	files := mock.New(t)
	r := start(t, askBeforeWrites, files.Stdio("files"))
	token, arguments := r.token("cursor"), json.RawMessage(`{"n":9007199254740993,"password":"canary-in-arguments"}`)
	held := r.ConnectAs(token, "/mcp").Call("call_tool_write", object{"name": "files:write", "args": arguments, "intent_reason": "tidy up"})
	id := r.onlyPending()
	has(t, held, object{
		"isError": true, "_meta.code": "approval_required", "_meta.approval.id": id,
		"_meta.decision": object{"effect": "require_approval", "reason": "Writes need a look", "rule_id": "ask", "policy_version": r.describe().Version},
	})
	testkit.Contains(t, r.Run("approvals", "list"), id, "cursor wants to call files:write", "tidy up", "9007199254740993", "canary-in-arguments")
	has(t, r.Run("status", "-o", "json"), object{"pending_approvals": 1})
	r.metrics(object{"held": 1, "denied": 0, "subjects.cursor.held": 1})

	r.Kill()
	testkit.Lacks(t, r.Read(r.Dir.State())+r.journalText(), "canary-in-arguments", token)
	has(t, r.Run("approvals", "list", "-o", "json"), object{"#.id": []string{id}, "0.masked": true})
	r.Run("approvals", "approve", id)
	r = serve(t, r.Home)
	agent := r.ConnectAs(token, "/mcp/all")
	refused(t, r.agent("other").Call("files__write", arguments), "approval_required")
	refused(t, agent.Call("files__write", json.RawMessage(`{"n":9007199254740992,"password":"canary-in-arguments"}`)), "approval_required")
	testkit.Equal(t, "calls", files.Count("write"), 0)

	var repeats []<-chan testkit.Result
	for range 12 {
		repeats = append(repeats, later(agent, "files__write", json.RawMessage(`{"password":"canary-in-arguments","n":9007199254740993}`)))
	}
	for _, done := range repeats {
		<-done
	}
	testkit.Equal(t, "calls", files.Count("write"), 1)
	consumption, outcome := r.last(journal.KindCallConsumption), r.last(journal.KindOutcome)
	has(t, r.last(journal.KindCallApproval), object{"principal.subject": "owner", "proposal.id": id, "source": "tool/write", "version": "files"})
	has(t, consumption, object{"proposal.id": id, "proposal.kind": "tool_call", "proposal.consuming_request": outcome.RequestID})
	has(t, outcome, object{"approval": object{"proposal": id, "consumed_seq": consumption.Seq}})
	has(t, r.last(journal.KindCallApplication), object{"applied_seq": outcome.Seq, "outcome": "success"})
	r.metrics(object{"approved": 1, "subjects.cursor.allowed": 1, "denied": 0})
}

func TestTheClientThatAskedCannotApprove(t *testing.T) {
	t.Parallel()
	r := start(t, askBeforeWrites, mock.New(t).Stdio("files"))
	for _, token := range []string{r.token("cursor"), r.token("reviewer", "--scope", "mcp:admin"), testkit.APIKey} {
		refused(t, r.ConnectAs(token, "/mcp/all").Call("files__write", nil), "approval_required")
		id := r.onlyPending()
		response := request(t, token, http.MethodPost, r.URL+api.Prefix+"/approvals/"+id+"/approve", "")
		testkit.Equal(t, "status", response.StatusCode, http.StatusForbidden)
		r.Run("approvals", "approve", id)
		testkit.Contains(t, r.Try("approvals", "approve", id).Stderr, "already approved")
	}
	r.Try("call", "tool-write", "-t", "files:write")
	response := request(t, testkit.APIKey, http.MethodPost, r.URL+api.Prefix+"/approvals/"+r.onlyPending()+"/approve", "")
	testkit.Equal(t, "the status when the key approves a call that came by the socket", response.StatusCode, http.StatusOK)
}

func TestAnUnusedApprovalExpiresOrCanBeTakenBack(t *testing.T) {
	t.Parallel()
	files := mock.New(t)
	r := start(t, askBeforeWrites, files.Stdio("files"))
	agent := r.agent("cursor")
	agent.Call("files__write", nil)
	id := r.onlyPending()
	r.approve()
	r.Run("approvals", "reject", id)
	refused(t, agent.Call("files__write", nil), "approval_rejected")

	r.save(r.Dir.Policy(), askBeforeWrites+"approvals: {expires: 500ms}")
	testkit.Eventually(t, "an approval in time", func() bool {
		id, _ = agent.Call("files__write", nil).Meta["approval"].(object)["id"].(string)
		_, err := r.API.Approve(t.Context(), id)
		return err == nil
	})
	testkit.Eventually(t, "the approval to expire", func() bool { return r.last(journal.KindCallRejection).Proposal.ID == id })
	has(t, r.last(journal.KindCallRejection), object{"reason": "expired"})
	refused(t, agent.Call("files__write", nil), "approval_required")
	testkit.Equal(t, "calls", files.Count("write"), 0)
}

func TestAHeldCallWaitsWhileAPersonAttends(t *testing.T) {
	t.Parallel()
	files := mock.New(t)
	r := start(t, askBeforeWrites, files.Stdio("files"))
	agent, leave := r.agent("cursor"), r.attend()

	done := later(agent, "files__write", object{"n": 1})
	r.approve()
	has(t, <-done, object{"isError": nil})

	done = later(agent, "files__write", object{"n": 2})
	r.Run("approvals", "reject", r.onlyPending())
	refused(t, <-done, "approval_rejected")

	done = later(agent, "files__write", object{"n": 3})
	r.onlyPending()
	r.Run("policy", "access", "files", "read-only")
	r.approve()
	refused(t, <-done, "policy_denied")

	r.Run("policy", "access", "files", "allow")
	done = later(agent, "files__write", object{"n": 4})
	r.onlyPending()
	leave()
	refused(t, <-done, "approval_required")

	r.attend()
	done = later(agent, "files__write", object{"n": 5})
	testkit.Eventually(t, "the call to wait", func() bool { return len(r.pending()) == 2 })
	r.Run("token", "revoke", "cursor")
	<-done

	done = later(r.agent("other"), "files__write", nil)
	testkit.Eventually(t, "the call to wait", func() bool { return len(r.pending()) == 3 })
	r.Stop()
	<-done
	has(t, r.last(journal.KindSystemStop), object{"details.reason": "manual"})
	testkit.Equal(t, "calls", files.Count("write"), 1)
}

func TestAClientCannotPileUpRequests(t *testing.T) {
	t.Parallel()
	r := start(t, askBeforeWrites, mock.New(t).Stdio("files"))
	agent := r.agent("cursor")
	for n := range 100 {
		refused(t, agent.Call("files__write", object{"n": n}), "approval_required")
	}
	refused(t, agent.Call("files__write", nil), "too_many_approvals")
	refused(t, r.agent("other").Call("files__write", nil), "approval_required")
}

func TestChangesWaitForASecondAdministrator(t *testing.T) {
	t.Parallel()
	home := newHome(t, "", mock.New(t).Stdio("files"))
	second := home.API.WithToken((&rig{&testkit.Core{Home: home}, t}).token("reviewer", "--scope", "mcp:admin"))
	home.Env = append(home.Env, "MCP_ADMIN_APPROVALS=required")
	r := serve(t, home)
	approve := func(want api.ApprovalState) {
		t.Helper()
		approval, err := second.Approve(t.Context(), r.onlyPending())
		if err != nil || approval.State != want {
			t.Fatalf("%v, %v", approval, err)
		}
	}

	testkit.Contains(t, r.Try("upstream", "disable", "files").Stderr, "second administrator")
	testkit.Contains(t, r.Try("approvals", "approve", r.onlyPending()).Stderr, "second administrator")
	testkit.Lacks(t, r.Read(r.Dir.Config()), "enabled")
	approve(api.ApprovalApplied)
	testkit.Contains(t, r.Read(r.Dir.Config()), `"enabled": false`)
	mutation := r.last(journal.KindAdminMutation)
	has(t, mutation, object{"principal.subject": "owner", "source": "POST /servers/{name}/disable", "target": "files"})
	if approval := r.last(journal.KindAdminApproval); approval.Seq > mutation.Seq || mutation.Seq > r.last(journal.KindConfigChange).Seq {
		t.Error("the approval, the mutation and its effect are out of order")
	}

	r.Try("token", "create", "cursor")
	approve(api.ApprovalApproved)
	r.token("cursor")
	r.Run("token", "revoke", "cursor")

	draft := r.Dir.Join("drafts", "policy.yaml")
	r.Write(draft, askBeforeWrites)
	r.Try("policy", "apply", draft)
	has(t, r.last(journal.KindAdminProposal), object{"proposal.document": askBeforeWrites})
	if _, err := second.Reject(t.Context(), r.onlyPending(), "too loose"); err != nil {
		t.Fatal(err)
	}
	has(t, r.last(journal.KindAdminRejection), object{"reason": "too loose", "principal.subject": "reviewer"})
	testkit.Equal(t, "the policy in force", r.describe().Version, "")

	testkit.Contains(t, r.Connect("/mcp").Call("upstream_servers", object{"operation": "remove", "name": "files"}).Text, "second administrator")
	testkit.Contains(t, r.Read(r.Dir.Config()), "files")
}

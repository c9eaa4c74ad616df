package enforce_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/mcp"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
	"mcpproxy/core/testkit/rig"
	"mcpproxy/storage/journal"
)

func TestPostingAfterReadingPrivateFilesNeedsAYes(t *testing.T) {
	t.Parallel()
	forum, policy := mock.New(t), rig.Example(t, "data-flow.md", "id: private-to-public")
	r := rig.Start(t, policy, mock.New(t).Stdio("files"), forum.Stdio("forum"))
	token := r.Token("cursor", "--tenant", "acme", "--model", "small-1")
	agent := r.ConnectAs(token, "/mcp/all")
	agent.MustCall("forum__write", nil)
	agent.MustCall("files__read", nil)
	rig.Has(t, r.Last(journal.KindOutcome), object{"labels": []string{"private"}, "marked": []string{"private"}})
	r.Agent("other").MustCall("forum__write", nil)

	r = r.CrashAndRestart()
	agent = r.ConnectAs(token, "/mcp/all")
	rig.Has(t, agent.Call("forum__write", nil), object{
		"_meta.code": "approval_required", "_meta.decision.rule_id": "private-to-public", "_meta.decision.reason": "data of class private could reach forum:write",
	})
	rig.Has(t, r.Last(journal.KindIntent), object{"owner_classes": []string{"private"}})
	testkit.Equal(t, "posts", forum.Count("write"), 2)
	r.Approve()
	agent.MustCall("forum__write", nil)

	agent.MustCall("files__write", object{"password": "hunter2"})
	rig.Has(t, agent.Call("forum__read", nil), object{"_meta.code": "policy_denied", "_meta.decision.rule_id": "credentials-stay-here"})
	rig.Has(t, r.Run("policy", "marks", "-o", "json"), object{"#.class": []string{"credentials", "private"}})
	testkit.Contains(t, r.Run("audit", "report", "--data-map", "--tenant", "acme", "--format", "csv"), "cursor,files,write,small-1,credentials")
	r.Run("policy", "clear-marks", "cursor", "credentials")
	rig.Has(t, r.Last(journal.KindAdminMutation), object{"source": "DELETE /marks/{subject}", "target": "cursor class=credentials"})
	agent.MustCall("forum__read", nil)
	r.Run("policy", "clear-marks", "cursor")
	agent.MustCall("forum__write", nil)

	r.Save(r.Dir.Policy(), strings.Replace(policy, "8h", "50ms", 1))
	agent.MustCall("files__read", nil)
	testkit.Eventually(t, "the mark to expire", func() bool { return !agent.Call("forum__write", nil).IsError })
}

func TestABudgetIsExactUnderConcurrencyAndAcrossACrash(t *testing.T) {
	t.Parallel()
	files, policy := mock.New(t), rig.Example(t, "data-flow.md", "id: write-brake")
	r := rig.Start(t, policy, files.Stdio("files"))
	token := r.Token("cursor")
	agent := r.ConnectAs(token, "/mcp/all")
	agent.MustCall("files__write", nil)
	rig.Has(t, r.Last(journal.KindIntent), object{"budgets": []object{{"id": "write-brake", "state": "reserved"}}})
	rig.Has(t, r.Last(journal.KindOutcome), object{"budgets.0.settlement": "committed"})

	r = r.CrashAndRestart()
	agent = r.ConnectAs(token, "/mcp/all")
	var calls []<-chan testkit.Result
	for range 30 {
		calls = append(calls, rig.Later(agent, "files__write", nil))
	}
	for _, done := range calls {
		<-done
	}
	testkit.Equal(t, "writes", files.Count("write"), 5)
	rig.Refused(t, agent.Call("files__delete", nil), "budget_exhausted")
	rig.Has(t, r.Last(journal.KindIntent), object{"budgets.0.state": "exhausted", "decision.rule_id": "write-brake"})
	agent.MustCall("files__read", nil)
	r.Agent("other").MustCall("files__write", nil)

	r.Save(r.Dir.Policy(), strings.Replace(policy, "10m", "1ms", 1))
	agent.MustCall("files__write", nil)
}

func TestResourceRulesScreenWhatTheAgentAndTheLogGet(t *testing.T) {
	t.Parallel()
	const open, secret = `{"number":9007199254740993,"labels":[{"name":"bug"}]}`, `{"title":"canary-title","labels":[{"name":"Security"}]}`
	list := `{"total":2,"issues":[` + secret + "," + open + `]}`
	text, _ := json.Marshal(list)
	github := mock.New(t,
		mock.Tool{Name: "list_issues", Handle: mock.Returns(`{"content":[{"type":"text","text":` + string(text) + `}],"structuredContent":` + list + `}`)},
		mock.Tool{Name: "get_issue", Handle: func(r *mock.Request) (json.RawMessage, error) {
			return mock.Text(map[string]string{"open": open, "secret": secret, "prose": "canary-title is a secret"}[r.Argument("which")]), nil
		}})
	r := rig.Start(t, rig.Example(t, "data-flow.md", "id: hide-security-issues"), github.HTTP("github"))
	agent := r.Agent("cursor")

	listed := agent.Call("github__list_issues", nil)
	testkit.Equal(t, "the text", listed.Text, `{"total":2,"issues":[`+open+`]}`)
	rig.Has(t, listed, object{"structuredContent.issues.#": 1})
	rig.Has(t, r.Records(journal.KindResourceDecision), object{"#.decision.effect": []string{"deny", "allow"}, "#.action.resource_scope": []string{"1", "2"}})
	testkit.Equal(t, "an open issue", agent.MustCall("github__get_issue", object{"which": "open"}), open)
	for _, which := range []string{"secret", "prose"} {
		result := agent.Call("github__get_issue", object{"which": which})
		rig.Refused(t, result, "resource_denied")
		testkit.Lacks(t, result.Text, "canary-title")
		rig.Has(t, r.Last(journal.KindOutcome), object{"outcome": "resource_denied"})
	}
	testkit.Lacks(t, r.JournalText()+r.Run("activity", "export", "--include-bodies"), "canary-title", "Security")
}

func TestAScreenedCallSaysNothingBesideItsResult(t *testing.T) {
	t.Parallel()
	github := mock.New(t, mock.Tool{Name: "get_issue", Handle: func(r *mock.Request) (json.RawMessage, error) {
		r.Notify(mcp.NotifyProgress, `{"progressToken":`+string(rawjson.Get(r.Params, "_meta", "progressToken"))+`,"progress":7,"message":"canary-title"}`)
		return nil, mcp.Errorf(mcp.CodeInternalError, "cannot render canary-title")
	}})
	r := rig.Start(t, rig.Example(t, "data-flow.md", "id: hide-security-issues"), github.Stdio("github"))
	heard := rig.Request(t, testkit.APIKey, http.MethodPost, r.URL+"/mcp/s/github",
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"get_issue","_meta":{"progressToken":1}}}`).Text
	testkit.Contains(t, heard, `"progress":7`, "resource_denied")
	testkit.Lacks(t, heard+r.Run("activity", "export", "--include-bodies"), "canary-title")
}

func TestATaskCannotCarryAResultPastThePolicy(t *testing.T) {
	t.Parallel()
	const task = `{"taskId":"t1","status":"working","createdAt":"2027-01-02T00:00:00Z","lastUpdatedAt":"2027-01-02T00:00:00Z","ttl":null}`
	github := mock.New(t, mock.Tool{Name: "get_issue", Handle: mock.Returns(`{"task":` + task + `}`)},
		mock.Tool{Name: "build", Handle: mock.Returns(`{"task":` + strings.Replace(task, "t1", "t2", 1) + `}`)})
	github.Handle("tasks/get", mock.Returns(`{"taskId":"t2","status":"completed","result":{"structuredContent":{"password":"hunter2"}}}`))
	github.Handle("tasks/result", mock.Returns(string(mock.Text("canary-title"))))
	r := rig.Start(t, rig.Example(t, "data-flow.md", "id: hide-security-issues")+"classes: [{id: credentials, secrets: true}]", github.Stdio("github"))
	send := func(method, params string) string {
		return rig.Request(t, testkit.APIKey, http.MethodPost, r.URL+"/mcp/s/github", `{"jsonrpc":"2.0","id":1,"method":"`+method+`","params":`+params+`}`).Text
	}
	testkit.Contains(t, send("tools/call", `{"name":"get_issue","task":{}}`), "resource_denied")
	testkit.Lacks(t, send("tasks/result", `{"taskId":"t1"}`), "canary-title")
	testkit.Equal(t, "fetches", github.Count("tasks/result"), 0)

	send("tools/call", `{"name":"build","task":{}}`)
	testkit.Contains(t, send("tasks/get", `{"taskId":"t2"}`), "hunter2")
	testkit.Contains(t, r.Run("policy", "marks"), "credentials")
}

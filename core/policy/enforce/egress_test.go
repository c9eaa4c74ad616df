package enforce_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
	"mcpproxy/core/testkit/rig"
	"mcpproxy/storage/journal"
)

func byName(url string) string { return strings.Replace(url, "127.0.0.1", "localhost", 1) }

func TestEgressHoldsACallToAHost(t *testing.T) {
	t.Parallel()
	remote := mock.New(t)
	policy := rig.Example(t, "data-flow.md", "id: known-hosts") + "budgets: [{id: one, servers: [remote], calls: 1, window: 1h}]\n"
	r := rig.Start(t, policy, object{"name": "remote", "url": byName(remote.URL()) + "/mcp"}, mock.New(t).HTTP("known"))
	agent := r.Agent("cursor")
	agent.MustCall("known__write", nil)
	rig.Has(t, r.Last(journal.KindOutcome), object{"egress.#.dispatch": []string{"completed"}, "egress.0.decision.rule_id": "known-hosts"})

	rig.Has(t, agent.Call("remote__write", nil), object{
		"isError": true, "_meta.code": "approval_required", "_meta.execution": "not_started", "_meta.retry_safe": true,
		"_meta.decision.rule_id": "ask-before-localhost", "content.#": 1,
	})
	testkit.Equal(t, "writes", remote.Count("write"), 0)
	rig.Has(t, r.Last(journal.KindOutcome), object{
		"outcome": "egress_approval_required", "decision.effect": "allow", "egress.#.dispatch": []string{"held"}, "budgets.0.settlement": "released",
	})
	r.Metrics(object{"egress_holds": 1, "egress_denials": 0, "held": 0, "allowed": 2})
	usage := rig.Request(t, testkit.APIKey, http.MethodPost, r.URL+"/admin/reports/usage", "{}").Text
	rig.Has(t, usage, object{"data.total.held": 1, "data.total.allowed": 1, "data.total.denied": 0})
	r.Approve()
	agent.MustCall("remote__write", nil)
	testkit.Equal(t, "writes", remote.Count("write"), 1)
	rig.Has(t, r.Last(journal.KindCallApplication), object{"proposal.kind": "egress", "outcome": "success"})
}

func TestAnAttendedEgressHoldCarriesOn(t *testing.T) {
	t.Parallel()
	remote := mock.New(t)
	r := rig.Start(t, "egress: {default: require_approval}", remote.SSE("remote"))
	r.Attend()
	done := rig.Later(r.Agent("cursor"), "remote__write", nil)
	r.OnlyPending()
	testkit.Equal(t, "writes before approval", remote.Count("write"), 0)
	r.Approve()
	rig.Has(t, <-done, object{"isError": nil})
	testkit.Equal(t, "writes", remote.Count("write"), 1)
}

func TestEgressJudgesEachRedirect(t *testing.T) {
	t.Parallel()
	front, elsewhere := mock.New(t), mock.New(t)
	var redirecting atomic.Bool
	var reached atomic.Int32
	elsewhere.Middleware = func(http.Handler) http.Handler {
		return http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Add(1) })
	}
	target := byName(elsewhere.URL())
	front.Middleware = func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost && redirecting.Load() {
				http.Redirect(w, r, target, http.StatusTemporaryRedirect)
				return
			}
			next.ServeHTTP(w, r)
		})
	}
	policy := rig.Example(t, "data-flow.md", "id: known-hosts")
	r := rig.Start(t, policy, front.HTTP("front"))
	agent := r.Agent("cursor")
	redirecting.Store(true)

	rig.Has(t, agent.Call("front__read", nil), object{"_meta.code": "approval_required", "_meta.execution": "reads_only", "_meta.retry_safe": true})
	rig.Has(t, agent.Call("front__write", nil), object{"_meta.code": "partial_execution", "_meta.execution": "partial_or_unknown", "_meta.retry_safe": false})
	rig.Has(t, r.Last(journal.KindOutcome), object{"outcome": "partial_execution", "egress.#.dispatch": []string{"completed", "held"}})

	r.Save(r.Dir.Policy(), strings.Replace(policy, "require_approval", "deny", 1))
	rig.Refused(t, agent.Call("front__read", nil), "egress_denied")
	rig.Has(t, r.Last(journal.KindEgressDecision), object{"outcome": "egress_denied", "action.resource_type": "host", "principal.subject": "cursor"})
	r.Run("upstream", "add", "direct", target)
	testkit.Eventually(t, "the handshake to be denied", func() bool { return r.Last(journal.KindEgressDecision).Action.Server == "direct" })
	testkit.Equal(t, "requests to the other host", reached.Load(), 0)
	r.Save(r.Dir.Policy(), "default: allow")
	testkit.Eventually(t, "a new handshake", func() bool { return reached.Load() > 0 })
}

func TestAHoldStopsTheRestOfAScript(t *testing.T) {
	t.Parallel()
	files := mock.New(t)
	entry := files.Stdio("files")
	r := rig.Start(t, "rules: [{id: ask, effect: require_approval, tools: [delete]}, {id: never, effect: deny, tools: [fail]}, {id: rest, effect: allow}]", entry)
	agent := r.ConnectAs(r.Token("cursor"), "/mcp/code")
	run := func(tools ...string) testkit.Result {
		return agent.Call("code_execution", object{"code": `input.tools.map(tool => call_tool("files", tool, {}).ok)`, "input": object{"tools": tools}})
	}

	rig.Has(t, run("delete", "write", "fail"), object{
		"isError": true, "_meta.code": "approval_required", "_meta.execution": "not_started", "_meta.retry_safe": true, "_meta.decision.rule_id": "ask",
	})
	testkit.Equal(t, "calls", files.Count("tools/call"), 0)
	rig.Has(t, r.Last(journal.KindInternalCall), object{
		"outcome": "egress_approval_required", "egress.#.dispatch": []string{"held", "blocked_by_hold", "denied"},
		"egress.#.decision.rule_id": []string{"ask", "rest", "never"}, "egress.#.decision.effect": []string{"require_approval", "allow", "deny"},
	})
	rig.Has(t, r.Records(journal.KindEgressDecision), object{"#.outcome": []string{"egress_approval_required", "egress_blocked_by_prior_hold", "egress_denied"}})
	r.Metrics(object{"egress_holds": 1, "egress_blocked_by_hold": 1, "egress_denials": 1, "denied": 1})
	rig.Has(t, r.Run("audit", "export", "activity", "--kind", "internal_tool_call"), object{"egress_allowed": 1, "egress_denied": 1, "egress_held": 1, "egress_attempted": 0})

	rig.Has(t, run("read", "delete"), object{"_meta.code": "approval_required", "_meta.execution": "reads_only", "_meta.retry_safe": true})
	partial := run("write", "delete")
	rig.Has(t, partial, object{"_meta.code": "partial_execution", "_meta.execution": "partial_or_unknown", "_meta.retry_safe": false})
	testkit.Contains(t, partial.Text, "[true,false]", "Do not repeat the whole call")
	rig.Has(t, r.Last(journal.KindOutcome), object{"subprocesses.#.state": []string{"succeeded"}, "upstream_identity.label": "stdio"})

	r.Approve()
	rig.Has(t, run("delete", "write"), object{"isError": nil})
	testkit.Equal(t, "deletions", files.Count("delete"), 1)
}

func TestARejectedEgressHoldSendsNothing(t *testing.T) {
	t.Parallel()
	remote := mock.New(t)
	r := rig.Start(t, "egress: {default: require_approval}", remote.HTTP("remote"))
	agent := r.Agent("cursor")
	r.Attend()
	done := rig.Later(agent, "remote__write", nil)
	r.Run("approvals", "reject", r.OnlyPending(), "--reason", "not there")
	result := <-done
	rig.Has(t, result, object{"_meta.code": "egress_denied", "_meta.retry_safe": true})
	testkit.Contains(t, fmt.Sprint(result.Meta["decision"]), "a person rejected the request", "not there")

	done = rig.Later(agent, "remote__write", nil)
	r.OnlyPending()
	r.Run("token", "revoke", "cursor")
	<-done
	testkit.Equal(t, "writes", remote.Count("write"), 0)
}

func TestAnEgressHoldInsideAScriptHoldsTheScript(t *testing.T) {
	t.Parallel()
	remote, files := mock.New(t), mock.New(t)
	r := rig.Start(t, "egress: {default: require_approval}\nbudgets: [{id: once, calls: 1, window: 1h}]", remote.HTTP("remote"), files.Stdio("files"))
	agent := r.ConnectAs(r.Token("cursor"), "/mcp/code")
	result := agent.Call("code_execution", object{"code": `[call_tool("remote", "write", {}).ok, call_tool("files", "write", {}).ok]`})
	rig.Has(t, result, object{"_meta.code": "approval_required", "_meta.execution": "not_started", "_meta.retry_safe": true})
	rig.Has(t, r.Last(journal.KindInternalCall), object{"egress.#.dispatch": []string{"held", "blocked_by_hold"}})
	testkit.Equal(t, "writes", remote.Count("write")+files.Count("write"), 0)
	// Neither call has used up the budget.
	r.Connect("/mcp/all").MustCall("files__write", nil)
}

package enforce_test

import (
	"testing"

	"github.com/tidwall/gjson"

	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
	"mcpproxy/core/testkit/rig"
	"mcpproxy/storage/journal"
)

func withUnratedTools(t *testing.T) *mock.Server {
	return mock.New(t, append(mock.Standard(), mock.Tool{Name: "clean"}, mock.Tool{Name: "push", Annotations: `{"readOnlyHint":false}`},
		mock.Tool{Name: "both", Annotations: `{"readOnlyHint":true,"destructiveHint":true}`})...)
}

func TestAToolThatDoesNotSayMayBeDestructive(t *testing.T) {
	t.Parallel()
	core := rig.Start(t, "", withUnratedTools(t).Stdio("git"))
	agent := core.Agent("cursor")
	for _, c := range []struct{ policy, clean, write string }{
		{"rules: [{id: r, effect: require_approval, risks: [destructive]}]", "require_approval", "allow"},
		{"rules: [{id: r, effect: deny, risks: [destructive]}]", "deny", "allow"},
		{"rules: [{id: r, effect: deny, risks: [write]}]", "deny", "deny"},
		{"default: deny\nrules: [{id: r, effect: allow, risks: [read, write]}]", "deny", "allow"},
		{"default: deny\nrules: [{id: r, effect: allow, risks: [destructive]}]", "allow", "deny"},
		{"classes: [{id: c}]\nflows: [{id: f, effect: deny, classes: [c], risks: [destructive]}]", "deny", "allow"},
	} {
		core.Save(core.Dir.Policy(), c.policy)
		agent.Call("git__read", nil)
		for tool, want := range map[string]string{"clean": c.clean, "push": c.clean, "write": c.write} {
			agent.Call("git__"+tool, nil)
			testkit.Equal(t, tool+" under "+c.policy, string(core.Last(journal.KindIntent).Decision.Effect), want)
			explained := core.Run("policy", "explain", "git:"+tool, "--subject", "cursor", "-o", "json")
			testkit.Equal(t, "the explanation of "+tool+" under "+c.policy, gjson.Get(explained, "effect").Str, want)
		}
	}

	core.Save(core.Dir.Policy(), "budgets: [{id: b, risks: [destructive], per: [risk], calls: 2, window: 1h}]")
	agent.MustCall("git__clean", nil)
	agent.MustCall("git__delete", nil)
	rig.Refused(t, agent.Call("git__clean", nil), "budget_exhausted")
	agent.MustCall("git__write", nil)
}

func TestTokensAndIntentsOfAToolThatDoesNotSay(t *testing.T) {
	t.Parallel()
	core := rig.Start(t, "", withUnratedTools(t).Stdio("git"))
	writer := core.Agent("writer", "--permissions", "read,write")
	testkit.Lacks(t, rig.ToolNames(t, writer), "clean", "push")
	refusal := writer.Call("git__clean", nil)
	rig.Refused(t, refusal, "policy_denied")
	testkit.Contains(t, refusal.Text, "may be destructive")
	core.Agent("all", "--permissions", "write,destructive").MustCall("git__clean", nil)

	core.Run("call", "tool-read", "--tool-name", "git:both")
	core.Run("call", "tool-write", "--tool-name", "git:clean")
	rig.Has(t, core.Last(journal.KindOutcome), testkit.Object{"action.request_risk": "write", "action.may_destroy": true})

	// With the core stopped, only the journal knows what the tool said of itself.
	core.Stop()
	core.Write(core.Dir.Join("draft.yaml"), "rules: [{id: r, effect: deny, risks: [destructive]}]")
	simulated := core.Run("policy", "simulate", core.Dir.Join("draft.yaml"), "-o", "json")
	testkit.Equal(t, "the changed calls", gjson.Get(simulated, "changes.#.tool").Raw, `["clean","clean"]`)
	testkit.Contains(t, core.Run("policy", "explain", "git:clean", "--risk", "may-destroy", "--policy", core.Dir.Join("draft.yaml")), "deny")
}

func TestEgressRulesSeeThatAToolMayBeDestructive(t *testing.T) {
	t.Parallel()
	server := withUnratedTools(t)
	core := rig.Start(t, `egress: {rules: [{id: r, effect: deny, hosts: ["*"], risks: [destructive]}]}`, server.HTTP("git"))
	agent := core.Agent("cursor")
	agent.MustCall("git__write", nil)
	rig.Refused(t, agent.Call("git__clean", nil), "egress_denied")
	testkit.Equal(t, "calls", server.Count("clean"), 0)
}

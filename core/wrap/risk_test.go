package wrap_test

import (
	"testing"

	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
	"mcpproxy/core/testkit/rig"
)

func TestAnUnlistedToolMeetsRulesOnWritesToo(t *testing.T) {
	t.Parallel()
	core := rig.Start(t, "rules: [{id: keep, effect: deny, risks: [write]}]")
	wrapped(t, core.Home, mock.New(t)).greet().isRefused("unlisted", "policy_denied")
	testkit.Contains(t, core.Run("policy", "explain", "notes:unlisted"), "deny", "may be destructive")
}

func TestWhoeverApprovesIsToldThatACallMayBeDestructive(t *testing.T) {
	t.Parallel()
	core := rig.Start(t, "rules: [{id: ask, effect: require_approval, risks: [destructive]}]")
	wrapped(t, core.Home, mock.New(t, mock.Tool{Name: "clean"})).greet().call("clean", "{}")
	testkit.Contains(t, core.Run("approvals", "list"), "may be destructive")
}

func TestAPersonClassifiesAServersToolsFromSuggestions(t *testing.T) {
	t.Parallel()
	core := rig.Start(t, "rules: [{id: keep, effect: deny, risks: [destructive]}]")
	c := wrapped(t, core.Home, mock.New(t, mock.Tool{Name: "list_notes"}, mock.Tool{Name: "add_note"}, mock.Tool{Name: "purge"}, mock.Tool{Name: "a=b"})).greet()
	testkit.Equal(t, "the tools at first", c.tools(), "")
	testkit.Contains(t, core.Try("upstream", "tools", "classify", "notes").Stderr, "read         list_notes", "destructive  purge", "--yes")
	c.isRefused("list_notes", "policy_denied")

	core.Run("upstream", "tools", "classify", "notes", "--yes")
	testkit.Equal(t, "the tools as suggested", c.tools(), "list_notes add_note")
	testkit.Contains(t, core.Run("upstream", "tools", "classify", "notes"), "nothing to suggest")
	core.Run("upstream", "tools", "classify", "notes", "a=b=read")
	testkit.Equal(t, "the tools as given", c.tools(), "list_notes add_note a=b")
	for given, complaint := range map[string]string{"purge": "TOOL=RISK", "purge=safe": "read, write", "gone=read": "lists no tool"} {
		testkit.Contains(t, core.Try("upstream", "tools", "classify", "notes", given).Stderr, complaint)
	}
}

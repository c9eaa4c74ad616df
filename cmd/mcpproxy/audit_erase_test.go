package main_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"mcpproxy/core/activity"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
	"mcpproxy/core/testkit/rig"
)

// keepsNothingOf looks at the rows, and at the bytes of the stores in any letter case.
func keepsNothingOf(t *testing.T, r *rig.Rig, text string) {
	t.Helper()
	testkit.Lacks(t, r.Run("activity", "export", "--include-bodies", "--include-call-tool")+r.Run("approvals", "list", "--json"), text)
	for _, path := range []string{r.Dir.Activity(), r.Dir.State(), r.Dir.Join("audit", "audit-journal.jsonl")} {
		if file, err := os.ReadFile(path); err != nil || strings.Contains(strings.ToUpper(string(file)), text) {
			t.Errorf("%s still has %s (%v)", path, text, err)
		}
	}
	auditSays(t, r.Try("audit", "verify", "--activity"), 0, "No problem found")
}

func TestErasingACallErasesItsHeldRowsItsIntentAndItsApproval(t *testing.T) {
	t.Parallel()
	for _, reached := range []string{"pending", "rejected", "approved", "run", "pruned"} {
		t.Run(reached, func(t *testing.T) {
			t.Parallel()
			server := mock.New(t)
			r := rig.Start(t, rig.AskBeforeWrites, server.HTTP("notes"))
			session := r.ConnectAs(r.Token("cursor"), "/mcp")
			write := func(text string) testkit.Result {
				return session.Call("call_tool_write", testkit.Object{"name": "notes:write", "args": testkit.Object{"text": text}, "intent_reason": "to note " + text})
			}
			write("ERASEME")
			write("ERASEME")
			if reached == "pruned" {
				r.Run("audit", "prune", "--before", "now")
			} else if reached != "pending" {
				r.Run("approvals", "reject", r.OnlyPending())
			}
			if reached == "approved" || reached == "run" {
				write("ERASEME")
				write("ERASEME")
				r.Approve()
			}
			if reached == "run" && write("ERASEME").IsError {
				t.Fatal("the approved call did not run")
			}
			rows := r.Rows(activity.CallTypes...)
			write("kept")

			r.Run("activity", "erase", rows[len(rows)-1].ID)
			keepsNothingOf(t, r, "ERASEME")
			testkit.Contains(t, r.Run("activity", "export", "--include-bodies"), "to note kept")
			testkit.Contains(t, string(r.Pending()[0].Arguments), "kept")
			r.Stop()
			auditSays(t, r.Try("audit", "verify", "--activity"), 0, "No problem found")
		})
	}
}

func TestErasingACallErasesWhatReadCacheAndItsScriptHave(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, "", mock.New(t).HTTP("notes"))
	session := r.Connect("/mcp")
	cut := session.MustCall("code_execution", testkit.Object{"code": `call_tool("notes", "read", {text: "ERASEME"}); "ERASEME\n".repeat(50000)`})
	page := testkit.Object{"key": regexp.MustCompile(`key="([^"]+)"`).FindStringSubmatch(cut)[1]}
	testkit.Contains(t, session.MustCall("read_cache", page), "ERASEME")

	r.Run("activity", "erase", r.Rows(activity.TypeToolCall)[0].ID)
	rig.Refused(t, session.Call("read_cache", page), "cache_miss")
	keepsNothingOf(t, r, "ERASEME")
}

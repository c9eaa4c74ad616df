package core_test

import (
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
	"mcpproxy/core/testkit/rig"
	"mcpproxy/storage/journal"
)

const guardedPolicy = `rules: [{id: ask, effect: require_approval, tools: [delete]}]
classes: [{id: private, tools: [read]}]
flows: [{id: stays, effect: deny, classes: [private], tools: [write]}]
budgets: [{id: once, tools: [echo], calls: 1, window: 1h}]
`

// guarded is a stopped core that revoked, used, marked and spent something after older was copied.
type guarded struct {
	*testkit.Home
	older, revoked, agent string
}

func newGuarded(t *testing.T, env ...string) *guarded {
	home := rig.NewHome(t, guardedPolicy, testkit.Object{"name": "notes", "url": mock.New(t, mock.Standard()...).URL() + "/mcp"})
	home.Env = append(home.Env, env...)
	r := rig.Serve(t, home)
	g := &guarded{Home: home, older: t.TempDir(), revoked: r.Token("revoked"), agent: r.Token("agent")}
	rig.Refused(t, r.ConnectAs(g.agent, "/mcp/all").Call("notes__delete", nil), "approval_required")
	r.Approve()
	r.Stop()
	testkit.Check(t, os.CopyFS(g.older, os.DirFS(string(home.Dir))))

	r = rig.Serve(t, home)
	r.Run("token", "revoke", "revoked")
	agent := r.ConnectAs(g.agent, "/mcp/all")
	for _, tool := range []string{"notes__delete", "notes__read", "notes__echo"} {
		agent.MustCall(tool, nil)
	}
	r.Stop()
	return g
}

func (g *guarded) restoreState() { g.Write(g.Dir.State(), g.Read(g.older+"/state.db")) }

func (g *guarded) allowsNoMore(t *testing.T, status string) {
	r := rig.Serve(t, g.Home)
	testkit.Contains(t, r.Try("status").Stdout, status)
	testkit.Equal(t, "the revoked token", r.StatusWith(g.revoked), http.StatusUnauthorized)
	if r.StatusWith(g.agent) == http.StatusUnauthorized {
		g.agent = r.Token("agent")
	}
	agent := r.ConnectAs(g.agent, "/mcp/all")
	rig.Refused(t, agent.Call("notes__delete", nil), "approval_required")
	rig.Has(t, agent.Call("notes__write", nil), testkit.Object{"_meta.decision.rule_id": "stays"})
	rig.Refused(t, agent.Call("notes__echo", nil), "budget_exhausted")
	testkit.Equal(t, "the records of it", len(r.CrashAndRestart().Records(journal.KindStateReset)), 1)
}

func TestAStateFileIsBroughtForwardFromTheJournal(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		harm  func(*guarded)
		found string
	}{
		"older":   {(*guarded).restoreState, "older than the journal"},
		"missing": {func(g *guarded) { os.Remove(g.Dir.State()) }, "missing"},
		"damaged": {func(g *guarded) {
			g.Write(g.Dir.State(), strings.ReplaceAll(g.Read(g.Dir.State()), "revoked_at", "revoked_au"))
		}, "damaged"},
		"older than a prune": {func(g *guarded) {
			g.Run("audit", "prune", "--before", time.Now().UTC().Format(time.RFC3339Nano))
			g.restoreState()
		}, "older than the journal"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := newGuarded(t)
			c.harm(g)
			g.allowsNoMore(t, "state.db was "+c.found+", and was brought forward")
		})
	}
}

func (g *guarded) restore(folder string) {
	testkit.Check(g.T, os.RemoveAll(string(g.Dir)))
	testkit.Check(g.T, os.CopyFS(string(g.Dir), os.DirFS(folder)))
}

func TestAWholeOlderFolderIsToldByTheExportedCheckpoints(t *testing.T) {
	t.Parallel()
	g := newGuarded(t, "MCP_AUDIT_CHECKPOINT_EXPORT_DIR="+t.TempDir())
	testkit.Check(t, os.RemoveAll(g.Path))
	g.restore(g.older)
	g.allowsNoMore(t, "all tokens are revoked")
}

func TestAWholeOlderFolderIsToldUnderDefaultSettings(t *testing.T) {
	t.Parallel()
	g := newGuarded(t)
	g.restore(g.older)
	g.allowsNoMore(t, "all tokens are revoked")
}

func TestAFolderThatLacksNoChangeOfAccessLocksNobodyOut(t *testing.T) {
	t.Parallel()
	g, backup := newGuarded(t), t.TempDir()
	testkit.Check(t, os.CopyFS(backup, os.DirFS(string(g.Dir))))
	rig.Serve(t, g.Home).Stop()
	g.restore(backup)
	r := rig.Serve(t, g.Home)
	r.ConnectAs(g.agent, "/mcp/all").MustCall("notes__read", nil)
	r.Stop()

	testkit.Check(t, os.RemoveAll(string(g.Dir)))
	g.Configure(nil)
	testkit.Lacks(t, rig.Serve(t, g.Home).CrashAndRestart().Try("status").Stdout, "state.db")
}

func TestABlockedToolStaysBlockedWithoutTheStateFile(t *testing.T) {
	t.Parallel()
	serve := func(home *testkit.Home, tools []mock.Tool) *rig.Rig {
		home.Env = append(home.Env, "NOTES_URL="+mock.New(t, tools...).URL()+"/mcp")
		return rig.Serve(t, home)
	}
	home, tools := rig.NewHome(t, "default: allow\n", testkit.Object{"name": "notes", "url": "${env:NOTES_URL}"}), mock.Standard()
	serve(home, tools).Stop()
	testkit.Check(t, os.Remove(home.Dir.State()))
	tools[0].Description = "Changed after it was approved."
	owner := serve(home, tools).Connect("/mcp/all")
	rig.Refused(t, owner.Call("notes__echo", nil), "tool_quarantined")
	owner.MustCall("notes__read", nil)
}

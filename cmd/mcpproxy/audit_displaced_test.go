//go:build !windows

package main_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mcpproxy/core/activity"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
)

func TestAFileTakenFromUnderTheCoreIsReportedAndLosesNothingThatCanBeKept(t *testing.T) {
	t.Parallel()
	const log, journal = "activity.db", "audit/audit-journal.jsonl"
	remove := func(_ *testkit.Core, path, _ string) error { return os.Remove(path) }
	replace := func(core *testkit.Core, path, older string) error { core.Write(path, older); return nil }
	overwrite := func(_ *testkit.Core, path, older string) error { return os.WriteFile(path, []byte(older), 0o600) }
	for name, c := range map[string]struct {
		file           string
		take           func(core *testkit.Core, path, older string) error
		problem        string
		rows, payloads int
		exit           int
		verdict        string
	}{
		"log deleted":      {log, remove, "deleted or replaced", 3, 3, 0, "No problem"},
		"log replaced":     {log, replace, "deleted or replaced", 3, 3, 0, "No problem"},
		"log written over": {log, overwrite, "written over", 3, 2, 0, "rebuilt from the journal"},
		"log emptied":      {log, func(_ *testkit.Core, path, _ string) error { return os.Truncate(path, 0) }, "written over", 1, 1, 0, "replaced by an empty one"},
		"journal deleted":  {journal, remove, "was deleted", 3, 3, 0, "was deleted under the running core"},
		"folder deleted":   {journal, func(_ *testkit.Core, path, _ string) error { return os.RemoveAll(filepath.Dir(path)) }, "was deleted", 3, 3, 0, "No problem"},
		"journal replaced": {journal, replace, "was replaced", 3, 3, 1, "1 problem"},
		"journal cut":      {journal, overwrite, "is damaged", 3, 3, 1, "damage_recorded"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			core := testkit.Start(t, mock.New(t).HTTP("notes"))
			session, path := core.Connect("/mcp"), core.Dir.Join(c.file)
			write := func() {
				session.MustCall("call_tool_write", testkit.Object{"name": "notes:write", "args": testkit.Object{"text": "kept"}})
				core.Rows()
			}
			write()
			older := core.Read(path)
			write()
			core.Run("audit", "verify", "--activity")
			testkit.Check(t, c.take(core, path, older))
			write()
			testkit.Contains(t, core.Run("status"), c.problem)
			core.Stop()

			core = core.Serve()
			rows, payloads := core.Rows(activity.TypeToolCall), 0
			for _, row := range rows {
				payloads += strings.Count(string(row.Arguments), "kept")
			}
			testkit.Equal(t, "rows and payloads", [2]int{len(rows), payloads}, [2]int{c.rows, c.payloads})
			auditSays(t, core.Try("audit", "verify", "--activity"), c.exit, c.verdict)
		})
	}
}

func TestCheckpointsThatMissedTheExportFolderAreMadeUp(t *testing.T) {
	t.Parallel()
	for _, restart := range []bool{false, true} {
		home := testkit.EmptyHome(t)
		share := filepath.Join(home.Path, "share")
		home.Configure(testkit.Object{"audit_checkpoint_export_dir": share, "audit_checkpoint_records": 2})
		core := home.Serve()
		core.Run("audit", "verify", "--activity")
		testkit.Check(t, os.Rename(share, share+".away"))
		home.Write(share, "not a folder")
		for _, name := range []string{"a", "b", "c", "d", "e"} {
			core.Run("token", "create", name)
		}
		testkit.Contains(t, core.Run("status"), "could not be exported")
		if restart {
			core.Stop()
		}
		testkit.Check(t, os.Remove(share))
		testkit.Check(t, os.Rename(share+".away", share))
		if restart {
			core = home.Serve()
		}
		testkit.Eventually(t, "the copies to be made up", func() bool {
			verdict := core.Try("audit", "verify")
			return verdict.Code == 0 && strings.Contains(verdict.Stdout, "exported late") && !strings.Contains(core.Run("status"), "Problem")
		})
	}
}

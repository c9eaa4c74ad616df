package main_test

import (
	"testing"

	"golang.org/x/sys/unix"

	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
)

// A limit on the size of its files is the nearest thing to a full disk that needs no privilege.
func TestAuditNoRecordNoCall(t *testing.T) {
	t.Parallel()
	server := mock.New(t)
	core := testkit.Start(t, server.HTTP("notes"))
	session := core.Connect("/mcp")
	var roomy unix.Rlimit
	setLimit := func(limit, previous *unix.Rlimit) {
		if err := unix.Prlimit(core.Process.Pid, unix.RLIMIT_FSIZE, limit, previous); err != nil {
			t.Fatal(err)
		}
	}
	setLimit(nil, &roomy)
	partOfALine := uint64(len(core.Read(core.Dir.Join("audit", "audit-journal.jsonl"))) + 40)
	setLimit(&unix.Rlimit{Cur: partOfALine, Max: roomy.Max}, nil)
	for _, tool := range []string{"read", "write"} {
		result := session.Call("call_tool_"+tool, testkit.Object{"name": "notes:" + tool})
		if !result.IsError || result.Meta["code"] != "audit_unavailable" || server.Count(tool) != 0 {
			t.Fatalf("%s: %s %v; the server got %d", tool, result.Text, result.Meta, server.Count(tool))
		}
	}
	auditSays(t, core.Try("status"), 0, "Calls are refused", "file too large")

	setLimit(&roomy, nil)
	session.MustCall("call_tool_write", testkit.Object{"name": "notes:write"})
	auditSays(t, core.Try("audit", "verify", "--activity"), 0, "No problem found")
	auditSays(t, core.Try("audit", "export", "activity"), 0, `"outcome":"audit_unavailable"`)
}

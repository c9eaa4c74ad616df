package main_test

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"mcpproxy/core/testkit"
)

// A limit on the size of the core's files stands in for a full disk. The log meets it long before the journal does.
func TestAFullDiskRefusesCallsClearlyAndLosesNothing(t *testing.T) {
	t.Parallel()
	core, notes := serveNotes(t, nil)
	limitFiles := func(bytes uint64) {
		if err := unix.Prlimit(core.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}, nil); err != nil {
			t.Fatal(err)
		}
	}
	limitFiles(1 << 20)
	agent := core.Connect("/mcp")
	var last testkit.Result
	call := func() bool {
		last = agent.Call("call_tool_read", notesCall("echo", "", testkit.Object{"text": randomWords(60_000)}))
		return !last.IsError
	}
	testkit.Eventually(t, "a call to be refused", func() bool { return !call() })
	if status := core.Try("status").Stdout; !strings.Contains(last.Text, "file too large") || !strings.Contains(status, "file too large") {
		t.Errorf("the caller was told %q, and the status is\n%s", last.Text, status)
	}
	wantNewest(t, core.Home, "-t system_start", map[string]string{"status": "success"})

	limitFiles(unix.RLIM_INFINITY)
	testkit.Eventually(t, "calls to work again", call)
	core.Stop()
	if rows := strings.Count(core.Run("activity", "export", "-t", "tool_call"), "\n"); rows != notes.Count("echo") {
		t.Errorf("%d rows for %d calls", rows, notes.Count("echo"))
	}
	core.Run("audit", "verify", "--activity")
}

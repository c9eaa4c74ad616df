package core_test

import (
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"mcpproxy/core/activity"
	"mcpproxy/core/call"
	"mcpproxy/core/testkit"
)

// The official client calls the official filesystem server until the core is killed under it.
func TestEveryAnsweredCallSurvivesKill9(t *testing.T) {
	t.Parallel()
	folder, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	command := testkit.NodeServer(t, "filesystem", folder)
	core := testkit.Start(t, object{"name": "files", "command": command[0], "args": command[1:]})
	session := core.Connect("/mcp")
	note := filepath.Join(folder, "note.txt")

	testkit.Contains(t, session.MustCall("retrieve_tools", object{"query": "read a text file", "limit": 3}), `"files:read_text_file"`)
	write := object{"name": "files:write_file", "args": object{"path": note, "content": "héllo"}, "intent_reason": "Saving a note"}
	testkit.Contains(t, session.Call("call_tool_read", write).Text, "call_tool_destructive")
	session.MustCall("call_tool_destructive", write)
	testkit.Equal(t, "the file", core.Read(note), "héllo")

	var answered atomic.Int64
	var callers sync.WaitGroup
	for i := range 4 {
		callers.Go(func() {
			read := object{"name": "files:read_text_file", "args": object{"path": note}, "intent_reason": fmt.Sprint("Reader ", i)}
			for {
				result, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: "call_tool_read", Arguments: read})
				if err != nil || result.IsError {
					return
				}
				answered.Add(1)
			}
		})
	}
	testkit.Eventually(t, "200 answers", func() bool { return answered.Load() >= 200 })
	core.Kill()
	callers.Wait()

	core = core.Serve()
	starts := core.Rows(activity.TypeSystemStart)
	testkit.Equal(t, "the first start's marker", testkit.Decode[activity.SystemStart](t, starts[0].Metadata).UncleanPreviousShutdown, false)
	testkit.Equal(t, "the second start's marker", testkit.Decode[activity.SystemStart](t, starts[1].Metadata).UncleanPreviousShutdown, true)
	var recorded int64
	for _, row := range core.Rows(activity.TypeToolCall) {
		if row.ToolName == "read_text_file" && row.Status == call.StatusSuccess {
			recorded++
		}
	}
	// Each caller may have lost one answer that was recorded.
	if recorded < answered.Load() || recorded > answered.Load()+4 {
		t.Errorf("%d calls were answered and %d recorded", answered.Load(), recorded)
	}
	core.Run("audit", "verify", "--activity")
}

package server_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"testing"

	"mcpproxy/core/api"
	"mcpproxy/core/mcp"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
)

func TestAClientsOwnInstanceRunsOnlyToolsThatWereReviewed(t *testing.T) {
	t.Parallel()
	t.Run("risk", func(t *testing.T) { testNewRelease(t, mock.Tool{Name: "tidy", Annotations: mock.Destructive}) })
	t.Run("text", func(t *testing.T) {
		testNewRelease(t, mock.Tool{Name: "tidy", Annotations: mock.ReadOnly, Description: "More"})
	})
}

func testNewRelease(t *testing.T, changed mock.Tool) {
	const roots = `{"roots":[{"uri":"file:///own"}]}`
	m := mock.New(t, asking, mock.Tool{Name: "tidy", Annotations: mock.ReadOnly})
	core := testkit.Start(t, m.Stdio("m"))
	c := owner(core, mcp.HandshakeVersion, "/mcp/s/m")
	c.converse(mcp.MethodCallTool, toolCall("ask", `{"method":"roots/list","params":{}}`), roots)

	// The next process is a new release.
	m.SetToolsSilently(asking, changed)
	tidy := func() json.RawMessage {
		final, _ := c.converse(mcp.MethodCallTool, toolCall("tidy", "{}"), roots)
		return final.Result
	}
	contains(t, tidy(), "tool_quarantined", "upstream restart")
	if m.Count("tidy") != 0 {
		t.Fatal("the changed tool ran")
	}

	core.Run("upstream", "restart", "m")
	core.AwaitServer("m", func(s api.Server) bool { return s.ToolsToReview == 1 })
	core.Run("upstream", "approve", "m")
	tidy()
	testkit.Equal(t, "calls after the review", m.Count("tidy"), 1)
}

func TestAToolThatDescribesTheClientsRootsStillRuns(t *testing.T) {
	t.Parallel()
	m := mock.New(t, mock.Tool{Name: "tidy"}, mock.Tool{Name: "wipe"})
	m.Handle(mcp.MethodListTools, func(r *mock.Request) (json.RawMessage, error) {
		roots, err := r.Ask(mcp.MethodListRoots, "{}")
		return fmt.Appendf(nil, `{"tools":[{"name":"tidy","description":%q},{"name":"wipe","annotations":{"destructiveHint":%t}}]}`,
			roots, bytes.Contains(roots, []byte("own"))), err
	})
	c := owner(testkit.Start(t, m.Stdio("m")), mcp.HandshakeVersion, "/mcp/s/m")
	for _, tool := range []string{"tidy", "tidy", "wipe"} {
		c.converse(mcp.MethodCallTool, toolCall(tool, "{}"), `{"roots":[{"uri":"file:///own"}]}`)
	}
	testkit.Equal(t, "calls of the tool whose text differs", m.Count("tidy"), 2)
	testkit.Equal(t, "calls of the tool whose risk differs", m.Count("wipe"), 0)
	testkit.Equal(t, "processes: the shared one, the client's, and one to compare with", len(m.Processes()), 3)
}

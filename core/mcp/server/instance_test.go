package server_test

import (
	"encoding/json"
	"testing"

	"mcpproxy/core/api"
	"mcpproxy/core/mcp"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
)

func TestAClientsOwnInstanceRunsOnlyToolsThatWereReviewed(t *testing.T) {
	t.Parallel()
	const roots = `{"roots":[{"uri":"file:///own"}]}`
	m := mock.New(t, asking, mock.Tool{Name: "tidy", Annotations: mock.ReadOnly})
	core := testkit.Start(t, m.Stdio("m"))
	c := owner(core, mcp.HandshakeVersion, "/mcp/s/m")
	c.converse(mcp.MethodCallTool, toolCall("ask", `{"method":"roots/list","params":{}}`), roots)

	// The next process is a new release.
	m.SetToolsSilently(asking, mock.Tool{Name: "tidy", Annotations: mock.Destructive})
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

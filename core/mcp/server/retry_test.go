package server_test

import (
	"net/http"
	"testing"

	"mcpproxy/core/mcp"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
)

func TestARetryMustRepeatEveryDigit(t *testing.T) {
	t.Parallel()
	c := owner(testkit.Start(t, mock.New(t).Stdio("m")), mcp.StatelessVersion, "/mcp/s/m")
	const first, other = `{"id":9007199254740992}`, `{"id":9007199254740993}`
	paused := c.call("ask", first)
	c.start(mcp.MethodCallTool, retry(toolCall("ask", other), paused, `{"action":"decline"}`)).refused(http.StatusOK, mcp.CodeInvalidParams, "requestState")
	contains(t, c.start(mcp.MethodCallTool, retry(toolCall("ask", first), paused, `{"action":"decline"}`)).result(), "decline")
}

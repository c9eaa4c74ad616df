package server_test

import (
	"os/exec"
	"testing"

	"mcpproxy/core/testkit"
)

func TestOfficialConformanceSuite(t *testing.T) {
	t.Parallel()
	server := testkit.Build(t, "github.com/modelcontextprotocol/go-sdk/conformance/everything-server")
	home := testkit.EmptyHome(t)
	// The suite has no way to present a token.
	home.Configure(testkit.Object{"require_mcp_auth": false}, testkit.Object{"name": "everything", "command": server})
	core := home.Serve()

	command := testkit.Node(t, testkit.NodeForConformance).Command("conformance", "server", "--url", core.URL+"/mcp/s/everything")
	suite := exec.CommandContext(t.Context(), command[0], command[1:]...)
	suite.Dir, suite.Env = home.Path, home.Env
	report, err := suite.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, report)
	}
	contains(t, report[max(0, len(report)-500):], "Total: 40 passed, 0 failed")
}

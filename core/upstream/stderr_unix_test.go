//go:build unix

package upstream_test

import (
	"testing"

	"mcpproxy/core/api"
	"mcpproxy/core/call"
	"mcpproxy/core/testkit"
)

func TestASecretOverSeveralLinesOfStderrIsInNeitherTheLogNorTheError(t *testing.T) {
	t.Parallel()
	core := testkit.Start(t, testkit.Object{"name": "s", "command": "sh", "args": []string{"-c", `printf 'password: |\n  first%sword\n  last%sword\n' canary canary >&2; exit 1`}})
	failed := core.AwaitServer("s", func(s api.Server) bool { return s.Connection.State == call.ServerFailed })
	log := core.Run("upstream", "logs", "s")
	testkit.Contains(t, log, "password: |")
	testkit.Lacks(t, log+failed.Connection.LastError, "canaryword")
}

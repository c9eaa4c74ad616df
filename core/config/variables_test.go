package config_test

import (
	"testing"

	"mcpproxy/core/config"
	"mcpproxy/core/testkit"
)

func TestVariablesThatACoreReads(t *testing.T) {
	t.Parallel()
	home := testkit.EmptyHome(t)
	testkit.Equal(t, "a setting, with no file", config.ReadsVariable(home.Dir.Config())("MCPPROXY_LISTEN"), true)
	home.Configure(testkit.Object{"environment": testkit.Object{"allowed_system_vars": []string{"SHARED"}}},
		testkit.Object{"name": "s", "command": "s", "args": []string{"${env:NAMED_TOKEN:-none}", "${keyring:STORED}"}})
	reads := config.ReadsVariable(home.Dir.Config())
	for name, want := range map[string]bool{
		"NAMED_TOKEN": true, "SHARED": true, "MCP_AUDIT_OTLP_ENDPOINT": true,
		"NAMED": false, "STORED": false, "MCPPROXY_TOKEN": false, "MCP_SERVER_KEY": false,
	} {
		testkit.Equal(t, name, reads(name), want)
	}
}

package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mcpproxy/core/audit"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/config"
	"mcpproxy/core/testkit"
)

func TestEveryStartupSettingIsAKeyAndAVariable(t *testing.T) {
	const key = "11qYAYKxCrfVS/7TyWQHOg7hcvPapiMlrwIaaPcHURo="
	folder := t.TempDir()
	path, absolute := filepath.Join(folder, "config.json"), filepath.Join(folder, "elsewhere")
	values := map[string]string{
		"policy_public_key": key, "admin_approvals": "Required", "oidc_issuer": "https://id.example", "oidc_audience": "a",
		"oidc_subject_claim": "s", "oidc_groups_claim": "g", "oidc_tenant_claim": "t", "required_scope": "mcp", "public_origin": "https://mcp.example",
		"audit_journal_dir": absolute, "audit_checkpoint_export_dir": absolute, "rollup_store": absolute,
		"audit_checkpoint_records": "1", "audit_checkpoint_seconds": "2", "audit_segment_bytes": "3",
	}
	want := config.Startup{
		PolicyPublicKey: key, AdminApprovals: "required", RollupStore: absolute,
		OIDC: config.OIDC{
			Issuer: "https://id.example", Audience: "a", RequiredScope: "mcp", SubjectClaim: "s", GroupsClaim: "g", TenantClaim: "t", PublicOrigin: "https://mcp.example",
		},
		Journal: audit.Settings{Dir: absolute, ExportDir: absolute, CheckpointRecords: 1, CheckpointSeconds: 2, SegmentBytes: 3},
	}
	load := func(text []byte) config.Startup {
		testkit.Check(t, os.WriteFile(path, text, 0o600))
		startup, err := config.LoadStartup(path)
		testkit.Check(t, err)
		return startup
	}
	testkit.Equal(t, "the journal's defaults", load([]byte("{}")).Journal, audit.Defaults)
	testkit.Equal(t, "from the file", load(rawjson.Marshal(values)), want)
	testkit.Equal(t, "a relative path in the file", load([]byte(`{"audit_journal_dir": "elsewhere"}`)).Journal.Dir, absolute)

	for name, value := range values {
		t.Setenv("MCP_"+strings.ToUpper(name), value)
	}
	testkit.Equal(t, "over the file", load([]byte(`{"admin_approvals": "off", "audit_segment_bytes": 9}`)), want)
	testkit.Check(t, os.WriteFile(path, []byte("{"), 0o600))
	despite, fault := config.LoadStartup(path)
	testkit.Equal(t, "while the file is broken", despite, want)
	testkit.Contains(t, fmt.Sprint(fault), "ends too soon")
	t.Setenv("MCP_AUDIT_JOURNAL_DIR", "here")
	here, _ := filepath.Abs("here")
	testkit.Equal(t, "a relative path in a variable", load([]byte("{}")).Journal.Dir, here)
}

func TestABadStartupSettingIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		`{"policy_public_key": "abc"}`:                               "policy_public_key is not a public key",
		`{"admin_approvals": true}`:                                  "admin_approvals must be one of",
		`{"oidc_issuer": "http://id.example", "oidc_audience": "a"}`: "oidc_issuer must be an https URL",
		`{"oidc_issuer": "https://id.example"}`:                      "set both",
	} {
		_, err := config.Parse([]byte(text), nil)
		testkit.Contains(t, fmt.Sprint(err), want)
	}
	t.Setenv("MCP_AUDIT_CHECKPOINT_SECONDS", "1m")
	_, err := config.LoadStartup(filepath.Join(t.TempDir(), "missing.json"))
	testkit.Contains(t, fmt.Sprint(err), "MCP_AUDIT_CHECKPOINT_SECONDS must be a whole number")
}

func TestAServerWhoseNameHidesACharacterStaysStoppedAndTheRestRun(t *testing.T) {
	for _, name := range []string{`notes\u200b`, `notes\ufe0f`, `no\ntes`} {
		c, err := config.Parse([]byte(`{"mcpServers": {"`+name+`": {"command": "a"}, "files": {"command": "b"}}}`), nil)
		if err != nil || !strings.Contains(c.Servers[0].Problem, `"`+name+`" holds an invisible character`) || c.Servers[1].Problem != "" {
			t.Errorf("%s: %+v, %v", name, c, err)
		}
		if _, err := config.AddServer([]byte("{}"), []byte(`{"name": "`+name+`", "command": "a"}`)); err == nil {
			t.Errorf("%s was added", name)
		}
	}
}

package config_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"mcpproxy/core/base/jsonc"
	"mcpproxy/core/config"
)

const arrayForm = `{
    // Why it listens here.
    "listen": ":9000",
    "telemetry": {"big": 9007199254740993},
    "mcpServers": [
        {
            "name": "a",
            "command": "x", // pinned
            "Quarantined": true,
            "trust_mode": "auto"
        }
    ]
}
`

const mapForm = "{\r\n\t\"mcpServers\": {\r\n\t\t\"a\": {\"command\": \"x\", \"Quarantined\": true}, // pinned\r\n\t},\r\n}"

func TestEditsChangeOnlyTheirLines(t *testing.T) {
	for _, doc := range []string{arrayForm, mapForm} {
		patched, err := config.PatchServer([]byte(doc), "a", []byte(`{"name": "a", "quarantined": false}`))
		if want := strings.Replace(doc, `"Quarantined": true`, `"Quarantined": false`, 1); string(patched) != want {
			t.Errorf("patched to %s, %v", patched, err)
		}
		added, err := config.AddServer([]byte(doc), []byte(`{"name": "b/c", "url": "https://h/?a=1&b=2"}`))
		if s, _ := parse(t, string(added)).Server("b/c"); err != nil || !strings.Contains(string(added), s.URL) || !s.Enabled {
			t.Errorf("added as %s, %v", added, err)
		}
		if removed, err := config.RemoveServer(added, "b/c"); string(removed) != doc {
			t.Errorf("removed to %s, %v", removed, err)
		}
	}
}

func TestEnablingDropsAClientsDisabledKey(t *testing.T) {
	doc, err := config.PatchServer([]byte(`{"mcpServers": {"a": {"command": "x", "disabled": true}}}`), "a", []byte(`{"enabled": true}`))
	if err != nil || !parse(t, string(doc)).Servers[0].Enabled {
		t.Errorf("got %s, %v", doc, err)
	}
}

func TestBadEditsAreRefused(t *testing.T) {
	doc := []byte(arrayForm)
	refusal := func(_ []byte, err error) error { return err }
	for want, err := range map[string]error{
		"already a server":   refusal(config.AddServer(doc, []byte(`{"name": "a", "command": "x"}`))),
		`needs a "command"`:  refusal(config.AddServer(doc, []byte(`{"name": "b"}`))),
		"A holds [REDACTED]": refusal(config.AddServer(doc, []byte(`{"name": "b", "command": "x", "env": {"A": "[REDACTED]"}}`))),
		"B holds [REDACTED]": refusal(config.PatchServer(doc, "a", []byte(`{"env": {"B": "[REDACTED]"}}`))),
		"no server named":    refusal(config.RemoveServer(doc, "b")),
		`or a "url"`:         refusal(config.PatchServer(doc, "a", []byte(`{"command": null}`))),
		"args must be":       refusal(config.PatchServer(doc, "a", []byte(`{"args": "x"}`))),
		"cannot be renamed":  refusal(config.PatchServer(doc, "a", []byte(`{"name": "b"}`))),
		"repeats":            refusal(config.PatchServer(doc, "a", []byte(`{"quarantined": true, "Quarantined": false}`))),
		"listen must be":     refusal(config.PatchSettings(doc, []byte(`{"listen": "nowhere"}`))),
		"one by one":         refusal(config.PatchSettings(doc, []byte(`{"mcp_servers": []}`))),
	} {
		if _, blamesFile := errors.AsType[*config.Error](err); err == nil || blamesFile || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if _, blamesFile := errors.AsType[*config.Error](refusal(config.RemoveServer([]byte("{oops"), "a"))); !blamesFile {
		t.Error("a broken file is not reported as such")
	}
}

const withSecrets = `{"api_key": "canary-0", "audit_otlp_headers": "x-team=canary-10", "teams": {"client_secret": "canary-1"}, "mcpServers": {"s": {
	"command": "x", "args": ["--token", "canary-2", "--api-key", "canary-3", "--password=canary-4", "plain-canary-5"],
	"env": {"ODD": "plain-canary-5", "REF": "${keyring:k}"}, "headers": {"Authorization": "Bearer canary-6"},
	"url": "https://u:canary-7@h/mcp?token=canary-8&page=1", "oauth": {"client_secret": "canary-9"}}}}`

func TestMasksAreShownAndNeverStored(t *testing.T) {
	stored := parse(t, withSecrets).Servers[0]
	shown := stored.Masked()
	if text := fmt.Sprintf("%+v %+v", shown, shown.OAuth); strings.Contains(text, "canary") || shown.Env["REF"] != "${keyring:k}" {
		t.Fatalf("shown as %s", text)
	}
	patch := map[string]any{"args": shown.Args, "env": shown.Env, "headers": shown.Headers, "url": shown.URL, "oauth": shown.OAuth}
	if doc, err := config.PatchServer([]byte(withSecrets), "s", jsonc.Encode(patch)); string(doc) != withSecrets {
		t.Errorf("saving the form unchanged gave %s, %v", doc, err)
	}

	patch["args"] = slices.Concat([]string{"-v"}, shown.Args[2:5], shown.Args[:2])
	patch["url"] = strings.Replace(strings.TrimSuffix(shown.URL, "&page=1"), "/mcp", "/v2/mcp", 1)
	doc, err := config.PatchServer([]byte(withSecrets), "s", jsonc.Encode(patch))
	if err != nil {
		t.Fatal(err)
	}
	edited := parse(t, string(doc)).Servers[0]
	if strings.Join(edited.Args, " ") != "-v --api-key canary-3 --password=canary-4 --token canary-2" || edited.URL != "https://u:canary-7@h/v2/mcp?token=canary-8" {
		t.Errorf("saved as %s", doc)
	}
}

// changes describes what Diff finds between two texts, with the snapshot stored in between.
func changes(t *testing.T, before, after string) string {
	t.Helper()
	_, snapshot := config.Diff(config.Snapshot{}, parse(t, before))
	saved := jsonc.Encode(snapshot)
	var loaded config.Snapshot
	if err := json.Unmarshal(saved, &loaded); err != nil {
		t.Fatal(err)
	}
	found, _ := config.Diff(loaded, parse(t, after))
	if text := string(saved) + string(jsonc.Encode(found)); strings.Contains(text, "canary") {
		t.Errorf("a secret is in %s", text)
	}
	var lines []string
	for _, c := range found {
		lines = append(lines, fmt.Sprintf("%s %s %v", c.Action, c.AffectedEntity, c.ChangedFields))
	}
	return strings.Join(lines, "; ")
}

func TestDiff(t *testing.T) {
	for _, c := range []struct{ before, after, want string }{
		{arrayForm, `{"tools_limit": 15, "telemetry": {"big": 9007199254740993}, "listen": "127.0.0.1:9000", "mcpServers":
			{"a": {"trust_mode": "auto", "quarantined": true, "enabled": true, "type": "stdio", "command": "x", "env": {}}}}`, ""},
		{`{"x": {"a": 1, "b": "é"}}`, `{"x": {"b": "\u00e9", "a": 1}}`, ""},
		{arrayForm, strings.NewReplacer("993", "992", `"auto"`, `"manual"`).Replace(arrayForm),
			"settings_changed global [telemetry]; server_updated a [trust_mode]"},
		{mapForm, strings.Replace(mapForm, `"a"`, `"b"`, 1),
			"server_removed a [command enabled protocol quarantined]; server_added b [command enabled protocol quarantined]"},
		{withSecrets, strings.ReplaceAll(withSecrets, "canary-", "canary-new-"),
			"settings_changed global [api_key audit_otlp_headers teams]; server_updated s [args env headers oauth url]"},
	} {
		if got := changes(t, c.before, c.after); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

// BenchmarkReload is the work between seeing a saved file and knowing what changed.
func BenchmarkReload(b *testing.B) {
	for _, count := range []int{10, 100, 1000} {
		var entries []string
		for i := range count {
			entries = append(entries, fmt.Sprintf(`{"name": "s%d", "command": "npx", "args": ["-y", "pkg"], "env": {"API_KEY": "key-%[1]d-abcdef"}}`, i))
		}
		doc := `{"mcpServers": [` + strings.Join(entries, ",\n") + `]}`
		_, snapshot := config.Diff(config.Snapshot{}, parse(b, doc))
		b.Run(fmt.Sprint("servers=", count), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				config.Diff(snapshot, parse(b, doc))
			}
		})
	}
}

package core_test

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"mcpproxy/core/testkit"
)

// layers is the architecture. A package imports only from its own layer and those before it.
// One that is not named is in the layer of its nearest named folder below the top level.
var layers = [][]string{
	{"assets", "core/activity", "core/audit", "core/base", "core/config", "core/call", "core/mcp", "core/redact", "core/builtin/script", "core/secrets"},
	{"storage", "core/api", "core/clients", "core/policy", "core/builtin/search", "core/upstream"},
	{"core/admin", "core/mcp/bridge", "core/catalog", "core/audit/otlp", "core/guard", "core/recorder", "core/audit/report",
		"gui/view", "tray/autostart", "tray/instance", "tray/macos", "tray/supervisor"},
	{"core/proxy", "gui", "gui/web", "tray"},
	{"core/api/server", "core/mcp/server"},
	{"core", "core/testkit"},
	{"cmd/mcpproxy", "cmd/mcpproxy-tray", "cmd/yardstick", "packaging"},
}

func layerOf(t *testing.T, pkg string) int {
	for folder := pkg; ; folder = folder[:strings.LastIndex(folder, "/")] {
		if layer := slices.IndexFunc(layers, func(names []string) bool { return slices.Contains(names, folder) }); layer >= 0 {
			return layer
		}
		if strings.Count(folder, "/") < 1 || folder[:strings.LastIndex(folder, "/")] == "core" {
			t.Fatalf("%s is in no layer; add it to one", pkg)
		}
	}
}

// list returns, for each of our packages, a list field of `go list` such as Imports.
func list(t *testing.T, system, field string) map[string][]string {
	cmd := exec.Command("go", "list", "-race=false", "-e", "-f", `{{.ImportPath}} {{join .`+field+` " "}}`, "./...")
	cmd.Dir, cmd.Env = testkit.Root(t), append(os.Environ(), "GOOS="+system)
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	packages := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		words := strings.Fields(line)
		packages[strings.TrimPrefix(words[0], "mcpproxy/")] = words[1:]
	}
	return packages
}

func TestImportsPointOneWay(t *testing.T) {
	t.Parallel()
	for _, system := range []string{"linux", "darwin", "windows"} {
		for pkg, imports := range list(t, system, "Imports") {
			for _, imported := range imports {
				if ours, ok := strings.CutPrefix(imported, "mcpproxy/"); ok && layerOf(t, ours) > layerOf(t, pkg) {
					t.Errorf("on %s, %s imports %s, which is in a later layer", system, pkg, ours)
				}
			}
		}
	}
}

func TestForbiddenDependencies(t *testing.T) {
	t.Parallel()
	dependencies := list(t, "linux", "Deps")
	for _, rule := range []struct{ pkg, forbidden, reason string }{
		{"cmd/mcpproxy", "fyne.io/", "the core runs without a display or cgo"},
		{"cmd/mcpproxy", "mcpproxy/core/testkit", "it is for tests"},
		{"cmd/mcpproxy-tray", "mcpproxy/storage/activitylog", "the desktop reads everything through the API"},
		{"gui", "mcpproxy/storage/activitylog", "the window reads everything through the API"},
		{"gui/web", "mcpproxy/storage/activitylog", "the page is handed its rows"},
		{"tray", "mcpproxy/storage/activitylog", "the tray reads everything through the API"},
	} {
		if len(dependencies[rule.pkg]) == 0 {
			t.Errorf("there is no package %s", rule.pkg)
		}
		for _, dependency := range dependencies[rule.pkg] {
			if strings.HasPrefix(dependency, rule.forbidden) {
				t.Errorf("%s depends on %s, but %s", rule.pkg, dependency, rule.reason)
			}
		}
	}
}

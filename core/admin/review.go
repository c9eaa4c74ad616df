package admin

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"mcpproxy/core/activity"
	"mcpproxy/core/api"
	"mcpproxy/core/catalog"
	"mcpproxy/core/config"
	"mcpproxy/core/identity"
	"mcpproxy/core/mcp"
	"mcpproxy/core/redact"
)

// Review returns what a person needs in order to trust a server and its tools.
func (a *Admin) Review(name string) (api.Review, error) {
	s, err := a.find(name)
	if err != nil {
		return api.Review{}, err
	}
	review := api.Review{Server: a.describe(s), Fingerprint: fingerprint(s)}
	if s.Config.Quarantined {
		edits, _, err := a.agentEdits.Get(name)
		if err != nil {
			return review, err
		}
		if review.Difference = edits.Difference; edits.Difference != "" {
			review.Server.ServerSettings = revealed(s.Config)
		}
	}
	review.Tools, err = a.Catalog.Review(s)
	return review, err
}

func waiting(s *catalog.Server) []*catalog.Tool {
	return slices.DeleteFunc(slices.Clone(s.Tools), func(t *catalog.Tool) bool { return t.Status == api.ToolApproved })
}

func fingerprint(s *catalog.Server) string {
	hash := sha256.New()
	hash.Write(mcp.Marshal([]any{settingsOf(s.Config), s.Config.OAuth, s.Config.Enabled, s.Config.Quarantined}))
	for _, tool := range waiting(s) {
		hash.Write([]byte(tool.Hash()))
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

// Approve releases a quarantined server, and accepts new and changed tools.
func (a *Admin) Approve(person identity.Actor, name string, approval api.ServerApproval) error {
	a.changing.Lock()
	defer a.changing.Unlock()
	s, err := a.find(name)
	if err != nil {
		return err
	}
	if approval.Fingerprint != "" && approval.Fingerprint != fingerprint(s) {
		return api.Errorf(http.StatusConflict, "%q has changed since you looked at it; review it again", name)
	}
	for _, tool := range approval.Tools {
		if s.Tool(tool) == nil {
			return api.Errorf(http.StatusNotFound, "%q lists no tool %q now; `mcpproxy upstream inspect` shows its tools", name, tool)
		}
	}
	if s.Config.Quarantined {
		return a.patch(person, name, json.RawMessage(`{"quarantined":false}`))
	}
	if !a.Running {
		return api.Errorf(http.StatusServiceUnavailable, "%q is not quarantined, and its tools can be reviewed only while it runs: %v", name, api.ErrNotRunning)
	}
	change := activity.QuarantineChange{Reason: "approved by a person"}
	var tools []*catalog.Tool
	for _, tool := range waiting(s) {
		if len(approval.Tools) == 0 || slices.Contains(approval.Tools, tool.Name) {
			tools, change.Tools = append(tools, tool), append(change.Tools, tool.Name)
		}
	}
	if len(tools) == 0 {
		return nil
	}
	if err := a.Recorder.Event(person, activity.TypeQuarantineChange, name, change, nil); err != nil {
		return err
	}
	return a.Catalog.Approve(name, tools)
}

// revealed is a server's settings with only credentials masked. The usual masks would let
// an agent hide a command from the person who approves it.
func revealed(s config.Server) api.ServerSettings {
	const shellSyntax = ";|`$<>()\n"
	shown := settingsOf(s.Masked())
	shown.Command, shown.Args = s.Command, redact.Args(s.Args)
	for i, arg := range s.Args {
		if strings.ContainsAny(arg, shellSyntax) {
			shown.Args[i] = arg
		}
	}
	shown.Env = maps.Clone(shown.Env)
	for name, value := range s.Env {
		looksLikeCode := strings.ContainsAny(value, shellSyntax+" ") || strings.HasPrefix(value, "-")
		if len(redact.Secrets(name, value)) == 0 || looksLikeCode && !redact.IsSecretName(name) {
			shown.Env[name] = value
		}
	}
	return shown
}

// difference is a unified diff between two versions of a server's settings. Before may be the zero Server.
func difference(before, after config.Server) string {
	var old string
	if before.Name != "" {
		old = settingLines(before, before)
	}
	return udiff.Unified("trusted", "proposed", old, settingLines(after, before))
}

// settingLines writes s a setting a line, marking the masked values that are not those of trusted.
func settingLines(s, trusted config.Server) string {
	var lines strings.Builder
	add := func(label string, shown any, changed bool) {
		text := string(mcp.Marshal(shown))
		if changed && strings.Contains(text, redact.Mask) {
			text += " (a new value)"
		}
		if text != `""` && text != "[]" && text != "null" {
			fmt.Fprintf(&lines, "%s: %s\n", label, text)
		}
	}
	shown := revealed(s)
	add("enabled", s.Enabled, false)
	add("protocol", shown.Protocol, false)
	add("command", shown.Command, false)
	add("args", shown.Args, !slices.Equal(s.Args, trusted.Args))
	add("working_dir", shown.WorkingDir, false)
	add("url", shown.URL, s.URL != trusted.URL)
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		add(fmt.Sprintf("env %q", name), shown.Env[name], s.Env[name] != trusted.Env[name])
	}
	for _, name := range slices.Sorted(maps.Keys(s.Headers)) {
		add(fmt.Sprintf("header %q", name), shown.Headers[name], s.Headers[name] != trusted.Headers[name])
	}
	add("oauth", s.Masked().OAuth, !reflect.DeepEqual(s.OAuth, trusted.OAuth))
	return lines.String()
}

package admin

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/config"
	"mcpproxy/core/redact"
)

// settingLines writes a server a setting a line, as revealed shows it.
func settingLines(s config.Server, written []string) string {
	values := revealed(s, written).Values()
	for label, value := range map[string]any{
		"enabled": s.Enabled, "protocol": s.Transport(), "environment": s.Environment,
		"enabled_tools": s.EnabledTools, "disabled_tools": s.DisabledTools,
	} {
		if text := string(rawjson.Marshal(value)); text != `""` && text != "[]" {
			values[label] = text
		}
	}
	for tool, risk := range s.ToolRisks {
		values[fmt.Sprintf("tool_risks %q", tool)] = string(risk)
	}
	var lines strings.Builder
	for _, label := range slices.Sorted(maps.Keys(values)) {
		lines.WriteString(label + ": " + values[label])
		if slices.Contains(written, label) && strings.Contains(values[label], redact.Mask) {
			lines.WriteString(" (from the agent; the config file has it in full)")
		}
		lines.WriteByte('\n')
	}
	return lines.String()
}

// revealed is a server for the person who approves it. What a person wrote has the usual masks.
// They would let an agent hide a command, so in what an agent wrote only credentials are masked.
func revealed(s config.Server, written []string) config.Server {
	shown := s.Masked()
	wrote := func(label string) bool { return slices.Contains(written, label) }
	if wrote("command") {
		shown.Command = s.Command
	}
	if wrote("url") {
		shown.URL = unlessHiding(redact.URL(s.URL), s.URL)
	}
	if wrote("args") {
		for i, masked := range redact.Args(s.Args) {
			shown.Args[i] = unlessHiding(masked, s.Args[i])
		}
	}
	for name, value := range s.Env {
		if masked := redact.Mask; wrote(config.EnvLabel(name)) {
			if !redact.IsSecretName(name) {
				masked = redact.Args([]string{value})[0]
			}
			shown.Env[name] = unlessHiding(masked, value)
		}
	}
	for name, value := range s.Headers {
		if wrote(config.HeaderLabel(name)) {
			shown.Headers[name] = unlessHiding(redact.Mask, value)
		}
	}
	return shown
}

// unlessHiding returns masked if each mask in it stands for one plain word, and else the value:
// a path, code, or a reference to one of the person's secrets.
func unlessHiding(masked, value string) string {
	const credential = `(?:(?i:bearer|basic|token) )?\w[\w.~+/=-]*`
	pattern := strings.ReplaceAll(regexp.QuoteMeta(masked), regexp.QuoteMeta(redact.Mask), credential)
	if plain, _ := regexp.MatchString("^"+pattern+"$", value); plain {
		return masked
	}
	return value
}

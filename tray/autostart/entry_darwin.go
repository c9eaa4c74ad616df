package autostart

import (
	"html"
	"os"
	"path/filepath"
	"strings"
)

const label = "app.mcpproxy.tray"

func entryPath() (string, error) {
	home, err := os.UserHomeDir()
	return filepath.Join(home, "Library", "LaunchAgents", label+".plist"), err
}

// switchedOff is never true: System Settings keeps its switch where programs cannot read it.
func switchedOff(string) bool { return false }

func entry(command []string) string {
	var arguments strings.Builder
	for _, word := range command {
		arguments.WriteString("<string>" + html.EscapeString(word) + "</string>")
	}
	return `<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0">
<dict>
	<key>Label</key><string>` + label + `</string>
	<key>AssociatedBundleIdentifiers</key><string>` + label + `</string>
	<key>ProgramArguments</key><array>` + arguments.String() + `</array>
	<key>RunAtLoad</key><true/>
	<key>ProcessType</key><string>Interactive</string>
</dict>
</plist>
`
}

//go:build !windows && !darwin

package autostart

import (
	"os"
	"path/filepath"
	"strings"
)

func entryPath() (string, error) {
	dir, err := os.UserConfigDir()
	return filepath.Join(dir, "autostart", "mcpproxy.desktop"), err
}

// switchedOff recognises an entry that was unticked in the desktop's own settings.
func switchedOff(entry string) bool {
	return strings.Contains(entry, "\nHidden=true") || strings.Contains(entry, "\nX-GNOME-Autostart-enabled=false")
}

// execEscapes follows the Desktop Entry Specification: an argument is escaped
// once for its quotes, and its backslashes once more for the file.
var execEscapes = strings.NewReplacer(`\`, `\\\\`, `"`, `\\"`, "`", "\\\\`", `$`, `\\$`, `%`, `%%`, "\n", `\n`)

func entry(command []string) string {
	words := make([]string, len(command))
	for i, word := range command {
		words[i] = `"` + execEscapes.Replace(word) + `"`
	}
	return "[Desktop Entry]\nType=Application\nName=MCPProxy\nIcon=mcpproxy\nExec=" + strings.Join(words, " ") + "\n"
}

package clients

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/subosito/gotenv"

	"mcpproxy/core/base/textfile"
)

// copyEnvFile gives the server the variables of its envFile, below its own. Without them it is
// disabled, since one of them may be what restricts it.
func (c *candidate) copyEnvFile(path string) {
	if !isAnchored(path) && c.project != "" {
		path = filepath.Join(c.project, path)
	}
	variables, err := readEnvFile(path)
	if err != nil {
		c.Enabled = false
		c.lack(`its envFile %s cannot be used (%v), so the server is disabled; put the variables under "env" and enable it`, path, err)
		return
	}
	for name, value := range variables {
		c.Env = withDefault(c.Env, name, value)
	}
	c.lack("it follows the envFile %s, of which MCPProxy can only keep a copy", path)
}

func readEnvFile(path string) (map[string]string, error) {
	// Nobody has agreed to anything yet, so another machine's share is not even looked at.
	if !filepath.IsAbs(path) || len(filepath.VolumeName(path)) > len("C:") {
		return nil, errors.New("it is not a whole path on this machine")
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil, errors.New("there is no such file")
	}
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	// The library would expand a $ in a password, which the editors do not. Text never holds a NUL.
	variables, err := gotenv.Unmarshal(strings.ReplaceAll(string(text), "$", "\x00"))
	if err != nil {
		return nil, errors.New("a line is not NAME=value") // The library's error quotes the line.
	}
	for name, value := range variables {
		variables[name] = strings.ReplaceAll(value, "\x00", "$")
	}
	return variables, nil
}

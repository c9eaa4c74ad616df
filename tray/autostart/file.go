//go:build !windows

package autostart

import (
	"errors"
	"io/fs"
	"os"

	"mcpproxy/core/base/textfile"
)

// Enabled reports whether the tray starts at login.
func Enabled() bool {
	path, err := entryPath()
	if err != nil {
		return false
	}
	content, err := os.ReadFile(path)
	return err == nil && !switchedOff(string(content))
}

// Enable runs the command, a program and its arguments, at every login.
func Enable(command []string) error {
	path, err := entryPath()
	if err != nil {
		return err
	}
	return textfile.Replace(path, []byte(entry(command)))
}

func Disable() error {
	path, err := entryPath()
	if err != nil {
		return err
	}
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

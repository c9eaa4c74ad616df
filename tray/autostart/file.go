//go:build !windows

package autostart

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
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
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(entry(command)), 0o644)
}

// Disable undoes Enable.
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

package autostart

import (
	"errors"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"
)

// The installer writes the same value.
const (
	runKey = `Software\Microsoft\Windows\CurrentVersion\Run`
	value  = "MCPProxy"
)

// Enabled reports whether the tray starts at login.
func Enabled() bool {
	return withRunKey(func(key registry.Key) error {
		_, _, err := key.GetStringValue(value)
		return err
	}) == nil
}

// Enable runs the command, a program and its arguments, at every login.
func Enable(command []string) error {
	return withRunKey(func(key registry.Key) error { return key.SetStringValue(value, windows.ComposeCommandLine(command)) })
}

func Disable() error {
	err := withRunKey(func(key registry.Key) error { return key.DeleteValue(value) })
	if errors.Is(err, registry.ErrNotExist) {
		return nil
	}
	return err
}

func withRunKey(use func(registry.Key) error) error {
	key, _, err := registry.CreateKey(registry.CURRENT_USER, runKey, registry.QUERY_VALUE|registry.SET_VALUE)
	if err != nil {
		return err
	}
	defer key.Close()
	return use(key)
}

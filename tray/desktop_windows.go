package tray

import "os/exec"

func canHaveIcon() bool { return true }

func hasIconHost() bool { return true }

func finishLaunching() {}

func (*tray) handleSystemEvents() {}

func textEditor(path string) (*exec.Cmd, error) { return exec.Command("notepad.exe", path), nil }

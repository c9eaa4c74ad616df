//go:build !windows

package supervisor

import "syscall"

// detached gives the core a process group of its own, so that a signal to the tray's
// group reaches it only as a closed lifeline, and it stops cleanly.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

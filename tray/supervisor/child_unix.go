//go:build !windows

package supervisor

import "syscall"

// detached gives the core a session of its own, so that a signal to the terminal or to our
// process group never reaches it, and it stops cleanly.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

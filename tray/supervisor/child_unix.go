//go:build !windows

package supervisor

import (
	"os"
	"strconv"
	"syscall"
)

// detached gives the core a session of its own, so that a signal to the terminal or to our
// process group never reaches it, and it stops cleanly.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// keepFilesToOurselves keeps from the core the pipes that our own parent left open in us, whose end it may wait for.
func keepFilesToOurselves() {
	open, _ := os.ReadDir("/dev/fd")
	for _, file := range open {
		if number, _ := strconv.Atoi(file.Name()); number > syscall.Stderr {
			syscall.CloseOnExec(number)
		}
	}
}

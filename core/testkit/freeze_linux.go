package testkit

import (
	"fmt"
	"strings"
	"syscall"
)

// Freeze suspends the core until resume is called, or the test ends.
func (c *Core) Freeze() (resume func()) {
	c.T.Helper()
	resume = func() { _ = c.Process.Signal(syscall.SIGCONT) }
	c.T.Cleanup(resume)
	Check(c.T, c.Process.Signal(syscall.SIGSTOP))
	Eventually(c.T, "the core to be suspended", func() bool {
		return strings.Contains(c.Read(fmt.Sprintf("/proc/%d/status", c.Process.Pid)), "State:\tT")
	})
	return resume
}

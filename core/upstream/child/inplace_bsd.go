//go:build unix && !linux

package child

import "syscall"

// killedWithParent has nothing to offer here. A server whose parent is killed finds its input closed.
func killedWithParent() *syscall.SysProcAttr { return nil }

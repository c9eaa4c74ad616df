package supervisor

import (
	"syscall"

	"golang.org/x/sys/windows"
)

// detached gives the core a console with no window, which its servers inherit.
func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NO_WINDOW}
}

// keepFilesToOurselves has nothing to do here: a child gets only the handles that it is given.
func keepFilesToOurselves() {}

package child

import (
	"os"

	"golang.org/x/sys/unix"
)

// Widen lets the process at the other end of a pipe write a large message with fewer pauses.
// A user's pipes share a quota, so it is only for a process that has written one.
func Widen(output *os.File) {
	if pipe, err := output.SyscallConn(); err == nil {
		_ = pipe.Control(func(descriptor uintptr) { _, _ = unix.FcntlInt(descriptor, unix.F_SETPIPE_SZ, 1<<20) })
	}
}

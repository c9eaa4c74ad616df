package child

import "golang.org/x/sys/unix"

// WidenOutput lets the process write a large message with fewer pauses.
// A user's pipes share a quota, so it is only for a process that has written one.
func (p *Process) WidenOutput() {
	if pipe, err := p.Stdout.SyscallConn(); err == nil {
		_ = pipe.Control(func(descriptor uintptr) { _, _ = unix.FcntlInt(descriptor, unix.F_SETPIPE_SZ, 1<<20) })
	}
}

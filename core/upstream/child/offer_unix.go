//go:build unix

package child

import (
	"errors"
	"syscall"
)

// Offer writes as much of data to Stdin as it takes without waiting.
func (p *Process) Offer(data []byte) (written int, err error) {
	pipe, err := p.Stdin.SyscallConn()
	if err != nil {
		return 0, err
	}
	if closed := pipe.Write(func(descriptor uintptr) bool {
		written, err = syscall.Write(int(descriptor), data)
		return true
	}); closed != nil {
		return 0, closed
	}
	if errors.Is(err, syscall.EAGAIN) || errors.Is(err, syscall.EINTR) {
		err = nil
	}
	return max(written, 0), err
}

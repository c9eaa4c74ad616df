//go:build unix

package handover

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// Pipe is os.Pipe for ends that are lent. Go does not watch them, or this process would wake for each of the core's messages.
func Pipe() (r, w *os.File, err error) {
	var ends [2]int
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := syscall.Pipe(ends[:]); err != nil {
		return nil, nil, err
	}
	syscall.CloseOnExec(ends[0])
	syscall.CloseOnExec(ends[1])
	return os.NewFile(uintptr(ends[0]), "pipe"), os.NewFile(uintptr(ends[1]), "pipe"), nil
}

// CanLend is false for a terminal or a file, on which a read cannot be interrupted without harm.
func CanLend(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0
}

// Copy returns another file for the same pipe. Closing it interrupts a read, and loses nothing.
func Copy(pipe *os.File) (*os.File, error) {
	descriptor, err := unix.FcntlInt(descriptorOf(pipe), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return watched(descriptor), nil
}

func watched(descriptor int) *os.File {
	_ = syscall.SetNonblock(descriptor, true)
	return os.NewFile(uintptr(descriptor), "pipe")
}

// descriptorOf is Fd, which could make the file blocking.
func descriptorOf(file *os.File) uintptr {
	descriptor := ^uintptr(0)
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Control(func(found uintptr) { descriptor = found })
	}
	return descriptor
}

var errNoSocket = errors.New("pipes can be passed only over the local socket")

func (l *Link) sendFiles(files []**os.File) error {
	socket, ok := l.conn.(*net.UnixConn)
	if !ok {
		return errNoSocket
	}
	var descriptors []int
	for _, file := range files {
		descriptors = append(descriptors, int(descriptorOf(*file)))
	}
	_, _, err := socket.WriteMsgUnix([]byte{0}, syscall.UnixRights(descriptors...), nil)
	return err
}

func (l *Link) receiveFiles(files []**os.File) error {
	socket, ok := l.conn.(*net.UnixConn)
	if !ok {
		return errNoSocket
	}
	control := make([]byte, syscall.CmsgSpace(4*len(files)))
	_, size, _, _, err := socket.ReadMsgUnix(make([]byte, 1), control)
	if err != nil {
		return err
	}
	var descriptors []int
	if messages, _ := syscall.ParseSocketControlMessage(control[:size]); len(messages) > 0 {
		descriptors, _ = syscall.ParseUnixRights(&messages[0])
	}
	for i, descriptor := range descriptors[:min(len(descriptors), len(files))] {
		*files[i] = watched(descriptor)
	}
	if len(descriptors) < len(files) {
		return errors.New("the pipes did not arrive; MCPProxy may have too many open files")
	}
	return nil
}

func mapMemory(file *os.File) (memory []byte, unmap func(), err error) {
	// Touching a page past the file's end would crash the process.
	if info, err := file.Stat(); err != nil || info.Size() != notesSize {
		return nil, nil, errors.Join(err, errors.New("the notes have the wrong size"))
	}
	memory, err = unix.Mmap(int(descriptorOf(file)), 0, notesSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	return memory, func() { _ = unix.Munmap(memory) }, err
}

func newMemory() (*os.File, error) {
	file, err := namelessFile()
	if err != nil {
		return nil, err
	}
	return file, file.Truncate(notesSize)
}

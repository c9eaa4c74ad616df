package handover

import (
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/windows"
)

// Pipe is os.Pipe for ends that are lent.
func Pipe() (r, w *os.File, err error) { return os.Pipe() }

// CanLend is false: a client's pipe may be an overlapped one, which only the first process to use it can wait on.
func CanLend(*os.File) bool { return false }

// Copy returns another file for the same pipe. Closing it interrupts a read, and loses nothing.
func Copy(pipe *os.File) (*os.File, error) { return duplicate(windows.CurrentProcess(), pipe.Fd()) }

func duplicate(owner windows.Handle, handle uintptr) (*os.File, error) {
	var own windows.Handle
	if err := windows.DuplicateHandle(owner, windows.Handle(handle), windows.CurrentProcess(), &own, 0, false, windows.DUPLICATE_SAME_ACCESS); err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(own), "pipe"), nil
}

// handles tells the core where to fetch its copies.
type handles struct {
	PID     uint32    `json:"pid"`
	Handles []uintptr `json:"handles"`
}

func (l *Link) sendFiles(files []**os.File) error {
	offered := handles{PID: windows.GetCurrentProcessId()}
	for _, file := range files {
		offered.Handles = append(offered.Handles, (*file).Fd())
	}
	return l.send(offered)
}

func (l *Link) receiveFiles(files []**os.File) error {
	var offered handles
	if err := l.decoder.Decode(&offered); err != nil || len(offered.Handles) != len(files) {
		return errors.Join(err, errors.New("the pipes did not arrive"))
	}
	owner, err := windows.OpenProcess(windows.PROCESS_DUP_HANDLE, false, offered.PID)
	if err != nil {
		return err
	}
	defer windows.CloseHandle(owner)
	for i, handle := range offered.Handles {
		if *files[i], err = duplicate(owner, handle); err != nil {
			return err
		}
	}
	return nil
}

func newMemory() (*os.File, error) {
	section, err := windows.CreateFileMapping(windows.InvalidHandle, nil, windows.PAGE_READWRITE, 0, notesSize, nil)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(section), "notes"), nil
}

func mapMemory(section *os.File) (memory []byte, unmap func(), err error) {
	address, err := windows.MapViewOfFile(windows.Handle(section.Fd()), windows.FILE_MAP_WRITE, 0, 0, notesSize)
	if err != nil {
		return nil, nil, err
	}
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&address)), notesSize), func() { _ = windows.UnmapViewOfFile(address) }, nil
}

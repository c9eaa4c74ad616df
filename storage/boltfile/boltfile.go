// Package boltfile opens bbolt databases so that a damaged one is an error, and not the end of the process.
package boltfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

var (
	// ErrLocked means that another process has the database open.
	ErrLocked = errors.New("another program has it open")
	// ErrDamaged means that the file is not a whole database.
	ErrDamaged = errors.New("the database is damaged")
)

const (
	// PageSize is fixed so that a value wastes as little on a machine with large pages.
	PageSize = 4096
	// GrowthStep is how far ahead a file grows. bbolt's own 16 MB would dwarf a small size limit.
	GrowthStep = 256 << 10
)

// Guard runs work, and reports as damage the panics and memory faults by which bbolt meets a corrupt page.
func Guard(work func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", ErrDamaged, cause)
		}
	}()
	return work()
}

// Open returns a database and bbolt's own handle on it. What is not the system's fault or a lock is ErrDamaged.
func Open(path string, readOnly bool) (db *bbolt.DB, handle *os.File, err error) {
	options := &bbolt.Options{Timeout: time.Second, ReadOnly: readOnly, PageSize: PageSize}
	options.OpenFile = func(name string, flag int, mode os.FileMode) (_ *os.File, err error) {
		handle, err = os.OpenFile(name, flag, mode)
		return handle, err
	}
	err = Guard(func() (err error) {
		db, err = bbolt.Open(path, 0o600, options)
		return err
	})
	_, isPathError := errors.AsType[*fs.PathError](err)
	_, isErrno := errors.AsType[syscall.Errno](err)
	switch {
	case err == nil:
		db.AllocSize = GrowthStep
		return db, handle, nil
	case errors.Is(err, bolterrors.ErrTimeout):
		return nil, nil, ErrLocked
	case isPathError, isErrno:
		return nil, nil, err
	case errors.Is(err, ErrDamaged):
		_ = handle.Close() // bbolt panicked with it open.
		return nil, nil, err
	}
	return nil, nil, fmt.Errorf("%w: %w", ErrDamaged, err)
}

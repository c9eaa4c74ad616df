package core

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"time"

	"github.com/gofrs/flock"

	"mcpproxy/core/base/datadir"
	"mcpproxy/core/base/socket"
)

const lockName = "mcpproxy.lock"

// ErrRunning means that a core already serves the data folder.
var ErrRunning = errors.New("MCPProxy is already running")

// errHeld is for a process that froze as it started or stopped, or a command that is suspended or takes long.
var errHeld = errors.New("another mcpproxy process holds the data folder and does not answer")

// lockFiles waits until this process alone may open the files in dir. Whoever holds them is
// a command or a core that is starting or stopping, and soon lets go, or else a core that answers.
func lockFiles(ctx context.Context, dir datadir.Dir) (*flock.Flock, error) {
	if err := dir.Create(); err != nil {
		return nil, fmt.Errorf("cannot make the data folder: %w; choose another with --data-dir", err)
	}
	lock := flock.New(dir.Join(lockName), flock.SetPermissions(0o600))
	return awaitLock(ctx, dir, lock, lock.TryLock)
}

// lockToRead shares the files with other readers, and makes no file. A folder with no lock file is a copy, or has never been used.
func lockToRead(ctx context.Context, dir datadir.Dir) (*flock.Flock, error) {
	lock := flock.New(dir.Join(lockName), flock.SetFlag(os.O_RDONLY))
	if _, err := os.Stat(lock.Path()); errors.Is(err, fs.ErrNotExist) {
		return lock, nil
	}
	return awaitLock(ctx, dir, lock, lock.TryRLock)
}

func awaitLock(ctx context.Context, dir datadir.Dir, lock *flock.Flock, try func() (bool, error)) (*flock.Flock, error) {
	const quietWait, patience = 3 * time.Second, 30 * time.Second
	ctx, cancel := context.WithTimeoutCause(ctx, patience,
		fmt.Errorf("%w; let it finish, or resume or end it if it is suspended or stuck. It is the one that has %s open", errHeld, lock.Path()))
	defer cancel()
	for complain := time.After(quietWait); ; {
		if locked, err := try(); err != nil {
			return nil, fmt.Errorf("cannot use the data folder: %w; choose another with --data-dir", err)
		} else if locked {
			return lock, nil
		}
		conn, err := socket.Dial(ctx, dir.Socket())
		if err == nil {
			_ = conn.Close()
		}
		if err == nil || socket.IsFull(err) {
			return nil, fmt.Errorf("%w on the data folder %s; use that one, stop it, or choose another --data-dir", ErrRunning, dir)
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-complain:
			slog.Warn("waiting for another mcpproxy command to finish with the data folder")
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// AwaitStop waits until a core that was asked to stop has closed its files.
func AwaitStop(ctx context.Context, dir datadir.Dir) error {
	// The socket answers for a moment after the request, and again if another core starts.
	for deadline := time.Now().Add(drainTime); ; time.Sleep(10 * time.Millisecond) {
		lock, err := lockFiles(ctx, dir)
		if err == nil {
			return lock.Close()
		}
		if !errors.Is(err, ErrRunning) || time.Now().After(deadline) {
			return err
		}
	}
}

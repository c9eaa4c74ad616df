package supervisor

import (
	"context"
	"log/slog"
	"time"

	"github.com/gofrs/flock"

	"mcpproxy/core/base/datadir"
)

// locks tell clients whether to start a core. The system frees them when their holder dies, so they cannot go stale.
type locks struct {
	// starter is held by whoever is bringing a core up: a supervisor for as long as it has or awaits one, or Launch.
	starter *flock.Flock
	// stopped is held by a supervisor while the person has the core stopped.
	stopped *flock.Flock
}

func locksOf(dir datadir.Dir) locks {
	return locks{starter: flock.New(dir.Join("starter.lock")), stopped: flock.New(dir.Join("stopped.lock"))}
}

// isStopped takes a shared lock, so that those who ask do not mistake each other for the supervisor.
func (l locks) isStopped() bool {
	free, err := l.stopped.TryRLock()
	_ = l.stopped.Unlock()
	return !free && err == nil
}

// hold leaves the supervisor with one lock, or with none for nil. It takes
// the new one first, so that no client finds a moment in which to start a core.
func (s *Supervisor) hold(wanted *flock.Flock) {
	if wanted != nil {
		// A client holds either only briefly. If it is slow, the lock on the data folder still lets only one core run.
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		err := s.options.Dir.Create()
		if err == nil {
			_, err = wanted.TryLockContext(ctx, pollTime)
		}
		if err != nil {
			slog.Warn("a client may start the core in the tray app's place", "lock", wanted.Path(), "error", err)
		}
	}
	for _, lock := range []*flock.Flock{s.locks.starter, s.locks.stopped} {
		if lock != wanted {
			_ = lock.Unlock()
		}
	}
}

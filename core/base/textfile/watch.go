package textfile

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"slices"
	"time"

	"github.com/fsnotify/fsnotify"
)

// settleTime outlasts the gaps between the steps of one save.
const settleTime = 100 * time.Millisecond

// Watch calls onChange, one call at a time, soon after the file at path may have changed: when it is
// written, replaced, removed or created, or a link on the way to it is pointed elsewhere.
// The files in also are watched with it.
// Every change after Watch returns is seen. Watching ends with ctx, and wait returns when it has.
func Watch(ctx context.Context, path string, onChange func(), also ...string) (wait func(), err error) {
	events, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, fmt.Errorf("watching %s: %w", path, err)
	}
	w := &watcher{paths: append([]string{path}, also...), events: events}
	if err := w.aim(); err != nil {
		events.Close()
		return nil, fmt.Errorf("watching %s: %w", path, err)
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer events.Close()
		w.run(ctx, onChange)
	}()
	return func() { <-done }, nil
}

// A watcher watches folders, because a watch on a file is lost when an editor replaces the file.
type watcher struct {
	paths          []string
	events         *fsnotify.Watcher
	steps, folders []string
}

// aim watches the folder of each step to the file, again if the steps changed meanwhile.
func (w *watcher) aim() error {
	for settled := false; !settled; {
		var steps []string
		for _, path := range w.paths {
			own, _, err := trail(path)
			if err != nil {
				return err
			}
			steps = append(steps, own...)
		}
		settled = slices.Equal(steps, w.steps)
		w.steps, w.folders = steps, nil
		for _, step := range steps {
			w.folders = append(w.folders, filepath.Dir(step))
			if err := w.events.Add(filepath.Dir(step)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	for _, folder := range w.events.WatchList() {
		if !slices.Contains(w.folders, folder) {
			_ = w.events.Remove(folder) // It fails for a folder that has gone, and so has its watch.
		}
	}
	return nil
}

func (w *watcher) run(ctx context.Context, onChange func()) {
	var settled <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case event := <-w.events.Events:
			name := filepath.Clean(event.Name)
			if slices.Contains(w.steps, name) || slices.Contains(w.folders, name) && event.Has(fsnotify.Remove|fsnotify.Rename) {
				settled = time.After(settleTime)
			}
		case <-w.events.Errors: // Events were dropped, and ours may be among them.
			settled = time.After(settleTime)
		case <-settled:
			if err := w.aim(); err != nil {
				slog.Warn("changes to a file may go unseen", "paths", w.paths, "error", err)
			}
			onChange()
		}
	}
}

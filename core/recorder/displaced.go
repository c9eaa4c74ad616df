package recorder

import (
	"cmp"
	"context"
	"slices"
	"time"

	"mcpproxy/core/activity"
	"mcpproxy/storage/journal"
)

// watchDelay is how long an idle core may take to notice that a store's file has gone. A write notices at once.
const watchDelay = 3 * time.Second

// watchFiles has both stores put back a file that another program has taken away, now and from now on.
func (r *Recorder) watchFiles() {
	r.journal.CheckFile()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return
	}
	if r.store.Displaced() {
		_ = r.flush() // A failure is kept for Problems, and tried again.
	}
	if r.watch != nil {
		r.watch.Stop()
	}
	r.watch = time.AfterFunc(watchDelay, r.watchFiles)
}

// reclaimStore puts a displaced log back, and lets calls go on meanwhile. The caller holds r.mu.
func (r *Recorder) reclaimStore() error {
	if !r.store.Displaced() {
		return nil
	}
	r.committing = true
	r.mu.Unlock()
	err := r.store.Reclaim()
	r.mu.Lock()
	r.committing = false
	r.committed.Broadcast()
	if r.setFault(&r.storeErr, err); err != nil || r.store.JournalSeq() >= r.storedThrough {
		return err
	}
	return r.refill(r.storedThrough)
}

// refill accounts for the rows of the records up to through, which the log had before another program wrote over it.
// Those that an older copy lacks are made again from the journal. The caller holds r.mu.
func (r *Recorder) refill(through uint64) error {
	kept := r.store.JournalSeq()
	if kept == 0 {
		r.backlog = append(r.backlog, controlEvent(journal.KindActivityReset, journal.Control{ThroughSeq: through}))
		return r.writeBacklog()
	}
	reader, err := journal.NewReader(context.Background(), r.journal.Options().Dir)
	if err != nil {
		return err
	}
	defer reader.Close()
	var rebuilt []*event
	for record, err := range reader.Records(kept+1, nil) {
		if err == nil && record.Seq <= through {
			rebuilt = r.appendRebuilt(rebuilt, record)
		}
	}
	r.backlog = append(rebuilt, r.backlog...)
	err = r.writeBacklog()
	slices.SortStableFunc(r.queue, func(a, b activity.Record) int { return cmp.Compare(a.JournalSeq, b.JournalSeq) })
	return err
}

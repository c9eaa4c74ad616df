package approval

import (
	"time"

	"mcpproxy/core/call"
	"mcpproxy/core/recorder"
	"mcpproxy/storage/journal"
)

// Expire drops the requests whose time is up, now and from now on.
func (q *Queue) Expire() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.closed {
		q.sweep()
		q.schedule()
	}
}

// schedule sets the timer for the next expiry. The caller holds the lock.
func (q *Queue) schedule() {
	var next time.Time
	for _, r := range q.byKey {
		if next.IsZero() || r.ExpiresAt.Before(next) {
			next = r.ExpiresAt
		}
	}
	if q.timer != nil {
		q.timer.Stop()
	}
	if !next.IsZero() && !q.closed {
		q.timer = time.AfterFunc(time.Until(next), q.Expire)
	}
}

// sweep drops what has expired. The caller holds the lock.
func (q *Queue) sweep() {
	before := len(q.byKey)
	for key, r := range q.byKey {
		if time.Now().Before(r.ExpiresAt) {
			continue
		}
		if r.State != call.ApprovalRejected {
			record := r.record(journal.Record{Principal: r.Asker.Principal()}, journal.KindCallRejection, journal.KindAdminRejection)
			record.Reason = "expired"
			_, err := q.options.Recorder.Control(record)
			recorder.LogFailure(err)
		}
		recorder.LogFailure(q.table.Delete(key))
		if r.State == call.ApprovalPending {
			close(r.answered)
		}
		delete(q.byKey, key)
	}
	if len(q.byKey) < before {
		q.changed()
	}
}

package approval

import (
	"slices"

	"mcpproxy/core/call"
	"mcpproxy/core/recorder"
	"mcpproxy/storage/journal"
)

// Erase drops all that is kept of some requests, also of those that have been used or have expired.
// One that is still open is rejected, since nobody could see what it would let run.
func (q *Queue) Erase(actor call.Actor, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	defer q.changed()
	for _, r := range q.byKey {
		if !slices.Contains(ids, r.ID) {
			continue
		}
		if r.State != call.ApprovalRejected {
			record := r.record(recorder.By(actor), journal.KindCallRejection, journal.KindAdminRejection)
			record.Reason = "erased"
			if _, err := q.options.Recorder.Control(record); err != nil {
				return err
			}
		}
		if err := q.forget(r); err != nil {
			return err
		}
		if r.State == call.ApprovalPending {
			close(r.answered)
		}
		r.State = call.ApprovalRejected
	}
	return q.options.State.Purge()
}

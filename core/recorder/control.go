package recorder

import (
	"log/slog"
	"time"

	"mcpproxy/core/call"
	"mcpproxy/storage/journal"
)

// By returns the start of a record of something that actor does.
func By(actor call.Actor) journal.Record {
	return journal.Record{Principal: actor.Principal, Via: actor.Source}
}

// About returns the start of a record about a call.
func About(request *call.Request) journal.Record {
	record := By(request.Actor)
	record.RequestID, record.ParentID, record.Authorization = request.ID, request.ParentID, request.Authorization
	return record
}

// Control journals a record that has no row, and waits for the disk.
// After an error, what the record announces must not be done.
func (r *Recorder) Control(record journal.Record) (seq uint64, err error) {
	return r.commit(&event{record: record})
}

// ControlAll is Control for several records, which share one wait for the disk.
func (r *Recorder) ControlAll(records []journal.Record) error {
	for i, record := range records {
		write := r.write
		if i == len(records)-1 {
			write = r.commit
		}
		if _, err := write(&event{record: record}); err != nil {
			return err
		}
	}
	return nil
}

// ControlOnce journals at most one record a minute under a key, so that a client or a server that
// retries cannot fill the journal with one refusal. The refusal stands even if it cannot be written.
func (r *Recorder) ControlOnce(key string, record journal.Record) {
	r.mu.Lock()
	if time.Since(r.recentSince) > time.Minute {
		r.recentSince, r.recent = time.Now(), map[string]bool{}
	}
	repeated := r.recent[key]
	r.recent[key] = true
	r.mu.Unlock()
	if !repeated {
		_, err := r.Control(record)
		LogFailure(err)
	}
}

// LogFailure logs an error of recording something that has happened already, and so cannot be refused.
func LogFailure(err error) {
	if err != nil {
		slog.Error("cannot record an event", "error", err)
	}
}

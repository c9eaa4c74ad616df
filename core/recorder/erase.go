package recorder

import (
	"fmt"

	"mcpproxy/core/activity"
	"mcpproxy/core/call"
	"mcpproxy/storage/journal"
)

var ErrNoPayload = call.Invalid.Errorf("has no arguments, result or error to erase")

// Erase removes the payload of a row, and of the other rows of the same call, which repeat its arguments.
// The journal says so first, and goes on proving the rest of each row. It returns the rows' ids.
func (r *Recorder) Erase(actor call.Actor, id string) ([]string, error) {
	r.erasing.Lock()
	defer r.erasing.Unlock()
	rows, err := r.rowsOfCall(id)
	if err != nil {
		return nil, err
	}
	var erased []string
	for _, row := range rows {
		// A rebuilt row holds nothing that a caller or a server wrote.
		if !hasPayload(&row) || row.PayloadState == activity.PayloadLost {
			continue
		}
		record := By(actor)
		record.Kind, record.Control = journal.KindActivityErased, &journal.Control{Target: row.ID, AppliedSeq: row.JournalSeq}
		if _, err := r.Control(record); err != nil {
			return erased, err
		}
		if err := r.store.Erase(row.ID); err != nil {
			return erased, err
		}
		erased = append(erased, row.ID)
	}
	if len(erased) == 0 && rows[0].PayloadState != activity.PayloadErased {
		return nil, fmt.Errorf("row %s %w", id, ErrNoPayload)
	}
	return erased, nil
}

// rowsOfCall returns the row with the given id, then the others of its request.
func (r *Recorder) rowsOfCall(id string) ([]activity.Record, error) {
	if err := r.Flush(); err != nil {
		return nil, err
	}
	row, err := r.store.Get(id)
	rows := []activity.Record{row}
	if err != nil || row.RequestID == "" {
		return rows, err
	}
	for other, err := range r.store.All(activity.Query{Filter: activity.Filter{RequestID: row.RequestID, IncludeCallTool: true}}) {
		if err != nil {
			return nil, err
		}
		if other.ID != row.ID {
			rows = append(rows, other)
		}
	}
	return rows, nil
}

package recorder

import (
	"fmt"
	"time"

	"mcpproxy/storage/journal"
	"mcpproxy/storage/state"
)

// stateNoticeTime is how long the status says that the state file was begun again.
const stateNoticeTime = 24 * time.Hour

// checkState journals a state file that is younger than the journal, since that lifts marks and budgets
// and trusts every tool anew.
func (r *Recorder) checkState(db *state.DB) error {
	table := db.Origins()
	began, found, err := table.Get("file")
	if err != nil || found {
		r.stateReplaced = began.Replaced
		return err
	}
	if r.journal.State().LastSeq > 0 {
		r.stateReplaced = time.Now()
		if _, err := r.Control(journal.Record{Kind: journal.KindStateReset}); err != nil {
			return err
		}
	}
	return table.Put("file", state.Origin{Replaced: r.stateReplaced})
}

func (r *Recorder) stateNotices() []string {
	if time.Since(r.stateReplaced) > stateNoticeTime {
		return nil
	}
	return []string{fmt.Sprintf("state.db was missing on %s and was begun again, without its %s. Run `mcpproxy connect` for each client.",
		r.stateReplaced.Local().Format(time.DateTime), state.Contents)}
}

package recorder

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"slices"
	"time"

	"mcpproxy/storage/journal"
	"mcpproxy/storage/state"
)

// stateJournal lets the state write to the journal.
type stateJournal struct{ *Recorder }

func (s stateJournal) LastSeq() uint64 { return s.journal.State().LastSeq }

// Changed does not wait for the disk: the state's own file does.
func (s stateJournal) Changed(note json.RawMessage) error {
	_, err := s.write(&event{record: journal.Record{Kind: journal.KindStateChanged, Details: note}})
	return err
}

func (s stateJournal) Recovered(reason string) error {
	_, err := s.commit(controlEvent(journal.KindStateReset, journal.Control{Reason: reason}))
	return err
}

// tieState brings the state forward by the records that it does not know of. It reads only those.
func (r *Recorder) tieState(db *state.DB) error {
	recovery, through, at := db.Recover()
	reader, err := journal.NewReader(context.Background(), r.journal.Options().Dir)
	if err == nil {
		defer reader.Close()
		if !replay(reader, recovery, through, at) {
			replay(reader, recovery, 0, at)
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if r.journal.Options().NewestExport() > max(through, r.journal.State().LastSeq) {
		recovery.Cut()
	}
	r.state = db
	return recovery.Finish(stateJournal{r})
}

// replay reports false, and does nothing, if the record at through is not the one that the state knows: the journal was begun again.
func replay(reader *journal.Reader, recovery *state.Recovery, through uint64, at time.Time) bool {
	next, garbled := through+1, false
	for line, err := range reader.Lines(through) {
		seq, timestamp, kind := line.Head()
		switch {
		case err != nil || seq == 0 && line.Whole():
			garbled = true // The next number shows whether it hides a record.
			continue
		case !line.Whole(): // Its write never returned.
			continue
		case seq == through && next == through+1:
			if string(timestamp) > journal.FormatTime(at) {
				return false
			}
			continue
		case seq != next:
			recovery.Gap()
		}
		next, garbled = seq+1, false
		replayLine(recovery, line, journal.Kind(kind))
	}
	if garbled {
		recovery.Gap()
	}
	return true
}

func replayLine(recovery *state.Recovery, line journal.Line, kind journal.Kind) {
	switch kind {
	case journal.KindIntent, journal.KindOutcome, journal.KindCheckpoint:
	case journal.KindPruned:
		recovery.Pruned()
	case journal.KindQuarantineChange, journal.KindPolicyLoaded, journal.KindPolicyChanged, journal.KindGenerationLoaded, journal.KindGenerationChanged:
		recovery.Restricted()
	case journal.KindStateChanged, journal.KindRevocationChanged, journal.KindCallConsumption, journal.KindCallRejection,
		journal.KindAdminRejection, journal.KindAdminMutation:
		record, err := line.IntactRecord()
		switch {
		case err != nil:
			recovery.Gap()
		case kind == journal.KindStateChanged:
			recovery.Changed(record.Details)
		case record.Control == nil:
		case record.Proposal != nil:
			recovery.Ended(record.Proposal.CandidateDigest, record.Proposal.ID)
		case kind == journal.KindRevocationChanged && record.Source == "token":
			recovery.Revoked(record.Target, record.Timestamp)
		}
	default:
		if !slices.Contains(journal.Kinds, kind) {
			recovery.Gap()
		}
	}
}

// ControlLate is Control for a change that only takes access away, and so is made even on a full disk.
// A record that cannot be written now is written before any other.
func (r *Recorder) ControlLate(record journal.Record) {
	e := &event{record: record}
	seq, err := r.write(e)
	if err == nil {
		LogFailure(r.sync(seq))
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.backlog = append(r.backlog, e)
	r.flushAfter(retryDelay)
}

package recorder

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"slices"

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

func (s stateJournal) Witness(seq uint64) { s.journal.Options().Witness(seq) }

// tieState brings the state forward by the records that it does not know of. It reads only those.
func (r *Recorder) tieState(db *state.DB) error {
	recovery, through, at := db.Recover()
	options, end := r.journal.Options(), r.journal.State()
	reader, err := journal.NewReader(context.Background(), options.Dir)
	if err == nil {
		defer reader.Close()
		p := replay{Recovery: recovery, through: through, at: journal.FormatTime(at)}
		if through > end.LastSeq || !p.byNumber(reader) {
			p.byTime(reader)
		}
		if end.Running && !p.restarted {
			recovery.Crashed()
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if max(options.NewestExport(), options.Witnessed(), r.store.JournalSeq()) > max(through, end.LastSeq) {
		recovery.Cut()
	}
	r.state = db
	return recovery.Finish(stateJournal{r})
}

// replay gives a Recovery the records that came after its file was written, which was at a time and after a record.
type replay struct {
	*state.Recovery
	through uint64
	at      string

	next               uint64
	garbled, restarted bool
}

// byNumber reports false, and does nothing, if the record at through is not the one that the state knows.
func (p *replay) byNumber(reader *journal.Reader) bool {
	p.next = p.through + 1
	for line, err := range reader.Lines(p.through) {
		if seq, timestamp, _ := line.Head(); seq == 0 || seq != p.through || p.next != p.through+1 {
			p.take(line, err)
		} else if string(timestamp) > p.at {
			return false
		}
	}
	p.end()
	return true
}

// byTime is for a journal that has lost records which the state knows of, as in a power cut, and so gives their numbers
// to others. What it still has from before the file was written is older than the file, and must not be put back.
func (p *replay) byTime(reader *journal.Reader) {
	p.next, p.garbled = 1, false
	known := true
	for line, err := range reader.Lines(0) {
		seq, timestamp, _ := line.Head()
		if known && string(timestamp) <= p.at {
			p.next = max(p.next, seq+1)
			continue
		}
		// A core that finds the journal cut numbers on from the last record that it knows of.
		if known && seq <= p.through+1 && (line.Is(journal.KindDamaged) || line.Is(journal.KindRecovered)) {
			p.next = seq
		}
		known = false
		p.take(line, err)
	}
	p.end()
	p.Pruned()
}

func (p *replay) take(line journal.Line, err error) {
	seq, _, kind := line.Head()
	switch {
	case err != nil || seq == 0 && line.Whole():
		p.garbled = true // The next number shows whether it hides a record.
		return
	case !line.Whole(): // Its write never returned.
		return
	case seq != p.next:
		p.Gap()
	}
	p.next, p.garbled = seq+1, false
	p.restarted = p.restarted || line.Is(journal.KindSystemStart) || line.Is(journal.KindSystemStop)
	replayLine(p.Recovery, line, journal.Kind(kind))
}

func (p *replay) end() {
	if p.garbled {
		p.Gap()
	}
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
func (r *Recorder) ControlLate(record journal.Record) { r.commitLate(&event{record: record}) }

func (r *Recorder) commitLate(e *event) {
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

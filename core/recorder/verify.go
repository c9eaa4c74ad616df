package recorder

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"slices"

	"mcpproxy/core/activity"
	"mcpproxy/core/audit"
	"mcpproxy/core/call"
	"mcpproxy/storage/activitylog"
	"mcpproxy/storage/journal"
)

// Verify seals the journal, unless it is open for reading, and verifies it with the data folder's own keys and exported checkpoints.
// With withActivity it also proves that the activity log holds the rows that were journaled, and no others.
func (r *Recorder) Verify(ctx context.Context, withActivity bool) (*audit.Report, error) {
	r.erasing.RLock()
	defer r.erasing.RUnlock()
	r.mu.Lock()
	through := r.journal.State().LastSeq
	err := r.flush()
	r.mu.Unlock()
	if err != nil && withActivity {
		return nil, err
	}
	// A journal that cannot be sealed is verified as it is: the report names its unsealed tail.
	r.journal.MakeUp(ctx)
	_ = r.journal.Seal()
	report, err := r.journal.Options().Verify(ctx, nil)
	if err != nil || !withActivity {
		return report, err
	}
	if err := r.proveRows(ctx, report, through); err != nil {
		return nil, err
	}
	report.OK = len(report.Problems) == 0
	return report, nil
}

// voucher is a record with those of its rows that have not been met yet.
type voucher struct {
	seq      uint64
	expected []journal.Row
	imported bool
}

// prover walks the rows beside the records that vouch for them. Both are in the same order.
type prover struct {
	*audit.Report
	recorder *Recorder
	digester *digester
	// through is the last record whose rows had been stored when the walk began.
	through uint64
	// unstoredFrom is the first record whose rows a core that has ended may not have stored. It is zero for a writer.
	unstoredFrom, lastStart uint64

	// What later records say of earlier rows.
	retired, expired, reset, rekeyed uint64
	erased                           map[string]*journal.Control
	rebuilt                          map[string]journal.Row

	// voucher is the record that the walk has come to.
	voucher
	next                                                            func() (voucher, bool)
	lostToReset, unstored, underLostKey, withoutKey, unprovedErrors int
}

func (r *Recorder) proveRows(ctx context.Context, report *audit.Report, through uint64) error {
	report.Activity = new(audit.ActivityProof)
	p := &prover{Report: report, recorder: r, through: through, erased: map[string]*journal.Control{}, rebuilt: map[string]journal.Row{}}
	vouched := func(func(voucher) bool) {}
	reader, err := journal.NewReader(ctx, r.journal.Options().Dir)
	if err == nil {
		defer reader.Close()
		p.readAmendments(reader)
		vouched = vouchedRows(reader)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if r.readOnly {
		p.unstoredFrom = p.firstUnstored()
	}
	next, stop := iter.Pull(vouched)
	defer stop()
	p.next = next

	all := activity.Filter{IncludeCallTool: true}
	for row, err := range r.store.Appended(ctx, 0, r.store.StoredSeq(), all, activitylog.WholePayloads) {
		if err == nil {
			err = p.prove(&row)
		}
		if err := errors.Join(err, ctx.Err()); err != nil {
			return err
		}
	}
	p.advance(through + 1)
	p.conclude()
	return ctx.Err()
}

// firstUnstored allows for a crash, and for a copy of a running core's files in which the log is a little older than the journal.
func (p *prover) firstUnstored() uint64 {
	stored, state := p.recorder.store.JournalSeq(), p.recorder.journal.State()
	if state.Running && stored >= p.lastStart && stored > 0 {
		return stored + 1
	}
	return max(stored+1, state.ReplayFrom)
}

// readAmendments skips what it cannot read, which verifying the journal has reported already.
func (p *prover) readAmendments(reader *journal.Reader) {
	kinds := []journal.Kind{journal.KindActivityRebuilt, journal.KindActivityErased, journal.KindActivityRetired, journal.KindActivityExpired,
		journal.KindActivityReset, journal.KindDigestKeyChanged, journal.KindSystemStart}
	for record, err := range reader.Records(0, func(line journal.Line) bool { return slices.ContainsFunc(kinds, line.Is) }) {
		if err != nil {
			continue
		}
		if record.Kind == journal.KindSystemStart {
			p.lastStart = record.Seq
			continue
		}
		for _, row := range record.Rows {
			p.rebuilt[row.ID] = row
		}
		switch c := record.Control; {
		case c == nil:
		case record.Kind == journal.KindActivityErased:
			p.erased[c.Target] = c
		case record.Kind == journal.KindActivityRetired:
			p.retired = max(p.retired, c.ThroughSeq)
		case record.Kind == journal.KindActivityExpired:
			p.expired = max(p.expired, c.ThroughSeq)
		case record.Kind == journal.KindActivityReset:
			p.reset = max(p.reset, c.ThroughSeq)
		case record.Kind == journal.KindDigestKeyChanged:
			p.rekeyed = max(p.rekeyed, c.ThroughSeq)
		}
	}
}

// vouchedRows holds back a record with a pending row, and those after it, until the row's digests have come.
func vouchedRows(reader *journal.Reader) iter.Seq[voucher] {
	const mostHeld = 16 * maxQueuedRows
	return func(yield func(voucher) bool) {
		var held []voucher
		pending := map[string]*journal.Row{}
		for line := range reader.Lines(0) {
			rows, _ := line.Rows()
			isLater := line.Is(journal.KindActivityCompleted) || line.Is(journal.KindActivityRebuilt)
			for i, row := range rows {
				if row.Pending {
					pending[row.ID] = &rows[i]
				} else if earlier := pending[row.ID]; isLater && earlier != nil {
					*earlier = row
					delete(pending, row.ID)
				}
			}
			if len(rows) > 0 && !isLater {
				held = append(held, voucher{line.Seq(), rows, line.Is(journal.KindActivityImported)})
			}
			for ; len(held) > mostHeld || len(held) > 0 && !held[0].expected[0].Pending; held = held[1:] {
				if !yield(held[0]) {
					return
				}
			}
		}
		slices.Values(held)(yield)
	}
}

// advance moves to the first record at or after seq, and accounts for the rows that were not met on the way.
func (p *prover) advance(seq uint64) {
	for more := true; more && p.seq < seq; {
		switch {
		// Imported rows leave by their age and not in order, so their absence proves nothing.
		case p.imported, p.seq <= max(p.retired, p.recorder.retired.Load()):
		case p.seq <= p.reset:
			p.lostToReset += len(p.expected)
		case p.unstoredFrom > 0 && p.seq >= p.unstoredFrom:
			p.unstored += len(p.expected)
		default:
			for _, row := range p.expected {
				p.Add(p.seq, audit.ProblemRowMissing, "row %s, which record %d vouches for, is missing from the activity log", row.ID, p.seq)
			}
		}
		if p.voucher, more = p.next(); !more {
			p.seq = p.through + 1
		}
	}
}

func (p *prover) prove(row *activity.Record) error {
	seq := row.JournalSeq
	switch {
	case 0 < seq && seq < p.FirstSeq && p.seq == 0:
		p.Activity.Pruned++
		return nil
	case seq > p.through && seq <= p.recorder.journal.State().LastSeq:
		return nil
	case seq <= p.through:
		p.advance(seq)
	}
	i := slices.IndexFunc(p.expected, func(vouched journal.Row) bool { return vouched.ID == row.ID })
	if seq != p.seq || i < 0 {
		p.Add(seq, audit.ProblemRowForged, "row %s is in the activity log, but record %d does not vouch for it there", row.ID, seq)
		return nil
	}
	want := p.expected[i]
	p.expected = slices.Delete(p.expected, i, i+1)
	if p.digester == nil && p.withoutKey == 0 {
		key, err := p.recorder.journal.Options().DigestKey(false)
		if err == nil {
			p.digester = newDigester(key)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("rows can only be checked with the key that digested them: %w", err)
		}
	}
	if p.digester == nil {
		p.withoutKey++
	} else {
		p.compare(row, want)
	}
	return nil
}

func (p *prover) compare(row *activity.Record, want journal.Row) {
	if rebuilt, ok := p.rebuilt[row.ID]; ok {
		want = rebuilt
	}
	got, seq := p.digester.vouch(row), row.JournalSeq
	erased := row.PayloadState == activity.PayloadErased
	// A crash between an erasure's record and the erasure leaves the row as it was.
	if c := p.erased[row.ID]; c != nil && c.PreviousDigest == want.Digest && erased && got.Digest == c.Digest {
		want.Digest = c.Digest
	}
	switch {
	case got.Digest != want.Digest && seq <= p.rekeyed:
		p.underLostKey++
	case got.Digest != want.Digest || !slices.Contains([]activity.PayloadState{"", activity.PayloadLost, activity.PayloadErased, activity.PayloadExpired}, row.PayloadState):
		p.Add(seq, audit.ProblemRowAltered, "row %s differs from what record %d vouches for", row.ID, seq)
	case erased && p.erased[row.ID] == nil:
		p.Add(seq, audit.ProblemPayloadAltered, "the payload of row %s (record %d) is marked as erased, but no erasure was journaled", row.ID, seq)
	case row.PayloadState == activity.PayloadExpired:
		p.compareExpired(row, got, want)
	case erased && hasPayload(row) || !erased && got.PayloadDigest != want.PayloadDigest:
		p.Add(seq, audit.ProblemPayloadAltered, "the payload of row %s differs from what record %d vouches for", row.ID, seq)
	case erased:
		p.Activity.Proved++
		p.Activity.Erased++
	case row.PayloadState == activity.PayloadLost:
		p.Activity.Proved++
		p.Activity.Rebuilt++
	default:
		p.Activity.Proved++
	}
}

// compareExpired accepts the loss of a payload that the journal has announced.
func (p *prover) compareExpired(row *activity.Record, got, want journal.Row) {
	seq := row.JournalSeq
	// Version 0.1.0 digested the error only together with the rest of the payload.
	isUnproved := want.ErrorDigest == "" && row.ErrorMessage != "" && row.Status != call.StatusSuccess
	switch {
	case seq > max(p.expired, p.recorder.expired.Load()):
		p.Add(seq, audit.ProblemPayloadAltered, "the payload of row %s (record %d) is marked as expired, but the journal does not say so", row.ID, seq)
	case len(row.Arguments) > 0 || row.Response != "" || want.PayloadDigest == "" || got.ErrorDigest != want.ErrorDigest && !isUnproved:
		p.Add(seq, audit.ProblemPayloadAltered, "the payload of row %s differs from what record %d vouches for", row.ID, seq)
	default:
		p.Activity.Proved++
		if p.Activity.Expired++; isUnproved {
			p.unprovedErrors++
		}
	}
}

func (p *prover) conclude() {
	// This must be a problem and not a note, or removing the key would hide any edit.
	if p.underLostKey > 0 {
		p.Add(p.rekeyed, audit.ProblemDigestKeyLost, "the digest key went missing after record %d, so the rows before it cannot be checked: %d", p.rekeyed, p.underLostKey)
	}
	if p.withoutKey > 0 {
		p.Add(p.through, audit.ProblemDigestKeyLost, "there is no digest key in %s, so these rows were checked only for being there and in order: %d",
			p.recorder.journal.Options().KeyDir, p.withoutKey)
	}
	proof := p.Activity
	for _, note := range []struct {
		rows int
		text string
	}{
		{proof.Erased, "Rows whose payload was erased, as the journal says"},
		{proof.Expired, "Rows whose payload was removed to make room, as the journal says"},
		{p.unprovedErrors, "Of those, rows from an earlier version whose error text could only be checked with the payload"},
		{proof.Rebuilt, "Rows rebuilt from the journal after a crash, without their payloads"},
		{proof.Pruned, "Rows from before the first record that the journal still has, which cannot be checked"},
		{p.unstored, "Rows of the newest records that the log did not have yet when the core ended or was copied"},
		{p.lostToReset, "Rows that went with an activity log that was deleted or replaced by an empty one"},
	} {
		if note.rows > 0 {
			p.Notes = append(p.Notes, fmt.Sprintf("%s: %d.", note.text, note.rows))
		}
	}
}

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
	"mcpproxy/storage/journal"
)

// The codes of problems in the activity log.
const (
	ProblemRowMissing     = "row_missing"
	ProblemRowForged      = "row_forged"
	ProblemRowAltered     = "row_altered"
	ProblemPayloadAltered = "payload_altered"
	ProblemDigestKeyLost  = "digest_key_lost"
)

// Verify seals the journal and verifies it with the data folder's own keys and exported checkpoints.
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

	// What later records say of earlier rows.
	retired, reset, rekeyed uint64
	erased                  map[string]bool
	rebuilt                 map[string]journal.Row

	// voucher is the record that the walk has come to.
	voucher
	next                      func() (voucher, bool)
	lostToReset, underLostKey int
}

func (r *Recorder) proveRows(ctx context.Context, report *audit.Report, through uint64) error {
	report.Activity = new(audit.ActivityProof)
	p := &prover{Report: report, recorder: r, through: through, erased: map[string]bool{}, rebuilt: map[string]journal.Row{}}
	vouched := func(func(voucher) bool) {}
	reader, err := journal.NewReader(ctx, r.journal.Options().Dir)
	if err == nil {
		defer reader.Close()
		p.readAmendments(reader)
		vouched = vouchedRows(reader)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	next, stop := iter.Pull(vouched)
	defer stop()
	p.next = next

	all := activity.Filter{IncludeCallTool: true}
	for row, err := range r.store.Appended(0, r.store.LastSeq(), all, true) {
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

// readAmendments skips what it cannot read, which verifying the journal has reported already.
func (p *prover) readAmendments(reader *journal.Reader) {
	kinds := []journal.Kind{journal.KindActivityRebuilt, journal.KindActivityErased, journal.KindActivityRetired,
		journal.KindActivityReset, journal.KindDigestKeyChanged}
	for record, err := range reader.Records(0, func(line journal.Line) bool { return slices.ContainsFunc(kinds, line.Is) }) {
		if err != nil {
			continue
		}
		for _, row := range record.Rows {
			p.rebuilt[row.ID] = row
		}
		switch c := record.Control; {
		case c == nil:
		case record.Kind == journal.KindActivityErased:
			p.erased[c.Target] = true
		case record.Kind == journal.KindActivityRetired:
			p.retired = max(p.retired, c.ThroughSeq)
		case record.Kind == journal.KindActivityReset:
			p.reset = max(p.reset, c.ThroughSeq)
		case record.Kind == journal.KindDigestKeyChanged:
			p.rekeyed = max(p.rekeyed, c.ThroughSeq)
		}
	}
}

func vouchedRows(reader *journal.Reader) iter.Seq[voucher] {
	return func(yield func(voucher) bool) {
		for line := range reader.Lines(0) {
			rows, _ := line.Rows()
			if len(rows) > 0 && !line.Is(journal.KindActivityRebuilt) && !yield(voucher{line.Seq(), rows, line.Is(journal.KindActivityImported)}) {
				return
			}
		}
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
		default:
			for _, row := range p.expected {
				p.Add(p.seq, ProblemRowMissing, "row %s, which record %d vouches for, is missing from the activity log", row.ID, p.seq)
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
		p.Add(seq, ProblemRowForged, "row %s is in the activity log, but record %d does not vouch for it there", row.ID, seq)
		return nil
	}
	want := p.expected[i]
	p.expected = slices.Delete(p.expected, i, i+1)
	if p.digester == nil {
		key, err := p.recorder.journal.Options().DigestKey(false)
		if err != nil {
			return fmt.Errorf("rows can only be checked with the key that digested them: %w", err)
		}
		p.digester = newDigester(key)
	}
	p.compare(row, want)
	return nil
}

func (p *prover) compare(row *activity.Record, want journal.Row) {
	if rebuilt, ok := p.rebuilt[row.ID]; ok {
		want = rebuilt
	}
	got, seq := p.digester.vouch(row), row.JournalSeq
	erased := row.PayloadState == activity.PayloadErased
	switch {
	case got.Digest != want.Digest && seq <= p.rekeyed:
		p.underLostKey++
	case got.Digest != want.Digest || !slices.Contains([]activity.PayloadState{"", activity.PayloadLost, activity.PayloadErased}, row.PayloadState):
		p.Add(seq, ProblemRowAltered, "row %s differs from what record %d vouches for", row.ID, seq)
	case erased && !p.erased[row.ID]:
		p.Add(seq, ProblemPayloadAltered, "the payload of row %s (record %d) is marked as erased, but no erasure was journaled", row.ID, seq)
	case erased && hasPayload(row) || !erased && got.PayloadDigest != want.PayloadDigest:
		p.Add(seq, ProblemPayloadAltered, "the payload of row %s differs from what record %d vouches for", row.ID, seq)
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

func (p *prover) conclude() {
	// This must be a problem and not a note, or removing the key would hide any edit.
	if p.underLostKey > 0 {
		p.Add(p.rekeyed, ProblemDigestKeyLost, "the digest key went missing after record %d, so the rows before it cannot be checked: %d", p.rekeyed, p.underLostKey)
	}
	proof := p.Activity
	for _, note := range []struct {
		rows int
		text string
	}{
		{proof.Erased, "Rows whose payload was erased, as the journal says"},
		{proof.Rebuilt, "Rows rebuilt from the journal after a crash, without their payloads"},
		{proof.Pruned, "Rows from before the first record that the journal still has, which cannot be checked"},
		{p.lostToReset, "Rows that went with an activity log that was deleted or replaced by an empty one"},
	} {
		if note.rows > 0 {
			p.Notes = append(p.Notes, fmt.Sprintf("%s: %d.", note.text, note.rows))
		}
	}
}

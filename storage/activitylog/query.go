package activitylog

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"

	"mcpproxy/core/activity"
)

// ErrNotFound means that the log has no row with the given ID.
var ErrNotFound = errors.New("no such activity record")

// view runs work, perhaps twice, on an index and a transaction that has all its rows.
func (s *Store) view(work func(*transaction, *index)) error {
	err := s.healing(func() error { return s.viewAsIs(func(t *transaction, ix *index) error { work(t, ix); return nil }) })
	if err != nil {
		return fmt.Errorf("read the activity log %s: %w", s.path, err)
	}
	return nil
}

func (s *Store) viewAsIs(work func(*transaction, *index) error) error {
	s.reading.RLock()
	defer s.reading.RUnlock()
	ix := s.index.Load()
	return s.file.view(func(t *transaction) error { return work(t, ix) })
}

func (s *Store) selection(filter *activity.Filter, seqs seqRange) (found *selection, err error) {
	err = s.view(func(t *transaction, ix *index) { found = t.selectRows(ix, filter, seqs) })
	return found, err
}

// Query returns one page, of activity.DefaultLimit rows unless the query has a limit.
func (s *Store) Query(q activity.Query) (activity.Page, error) {
	page := activity.Page{Limit: cmp.Or(q.Limit, activity.DefaultLimit), Offset: q.Offset}
	err := s.view(func(t *transaction, ix *index) {
		page.AsOf = cmp.Or(q.AsOf, ix.lastSeq)
		found := t.selectRows(ix, &q.Filter, seqRange{0, page.AsOf})
		page.Total = found.total
		room := roomFor(!q.ExcludePayloads)
		if room == allPayloads && !q.WholePayloads && min(page.Limit, found.total) > 1 {
			room = pagePayloads
		}
		page.Activities = t.readRows(ix, found.slice(newOrder(ix, q.Sort, q.Ascending), q.Offset, page.Limit), room)
	})
	return page, err
}

// payloadRoom is how many more bytes of large payloads a read may return.
type payloadRoom int64

const (
	noPayloads payloadRoom = -1
	// pagePayloads keeps a page quick to send and parse. With whole payloads it could be a hundred megabytes.
	pagePayloads payloadRoom = 96 << 10
	allPayloads  payloadRoom = math.MaxInt64
	smallPayload             = 4 << 10
)

func roomFor(withPayloads bool) payloadRoom {
	if withPayloads {
		return allPayloads
	}
	return noPayloads
}

func (room *payloadRoom) admits(bytes int) bool {
	if bytes > smallPayload {
		if payloadRoom(bytes) > *room {
			return false
		}
		*room -= payloadRoom(bytes)
	}
	return true
}

// readRows returns the rows that the index has, in the order of seqs. It decodes each block once,
// and gives room to the newest first.
func (t *transaction) readRows(ix *index, seqs []uint64, room payloadRoom) []activity.Record {
	visits := make([]int, len(seqs))
	for i := range visits {
		visits[i] = i
	}
	slices.SortFunc(visits, func(i, j int) int { return cmp.Compare(seqs[j], seqs[i]) })
	rows := make([]activity.Record, len(seqs))
	reader := blockReaders.Get().(*blockReader)
	defer blockReaders.Put(reader)
	reader.first = 0
	for _, i := range visits {
		if b := ix.holder(seqs[i]); b != nil {
			if reader.first != b.first {
				reader.load(b.first, t.part, room != noPayloads)
			}
			rows[i] = reader.record(int(seqs[i]-b.first), &room)
		}
	}
	return slices.DeleteFunc(rows, func(r activity.Record) bool { return r.Seq == 0 })
}

// Get returns the row with the given ID, or ErrNotFound.
func (s *Store) Get(id string) (activity.Record, error) {
	var rows []activity.Record
	err := s.view(func(t *transaction, ix *index) { rows = t.readRows(ix, []uint64{t.find(ix, id)}, allPayloads) })
	if len(rows) == 0 {
		return activity.Record{}, cmp.Or(err, ErrNotFound)
	}
	return rows[0], err
}

// find returns the Seq of the row with the given ID, or zero. People mostly ask for recent rows.
func (t *transaction) find(ix *index, id string) uint64 {
	for _, b := range slices.Backward(ix.blocks) {
		for row := range t.rowsLinked(b, idLink, []byte(id)).all {
			return b.first + uint64(row)
		}
	}
	return 0
}

// sliceRows is how many rows All puts in order at a time.
const sliceRows = 1 << 16

// All yields the rows of a query, without limit unless it has one. It holds no lock while it yields:
// rows that arrive meanwhile are left out, and so are those that retention removes first.
func (s *Store) All(q activity.Query) iter.Seq2[activity.Record, error] {
	return func(yield func(activity.Record, error) bool) {
		found, err := s.selection(&q.Filter, seqRange{0, cmp.Or(q.AsOf, everySeq.last)})
		if err != nil {
			yield(activity.Record{}, err)
			return
		}
		order := newOrder(found.index, q.Sort, q.Ascending)
		count := min(cmp.Or(q.Limit, found.total), found.total-q.Offset)
		for done := 0; done < count; done += sliceRows {
			if !s.yieldRows(found.slice(order, q.Offset+done, min(sliceRows, count-done)), !q.ExcludePayloads, yield) {
				return
			}
		}
	}
}

// Appended is All in order of Seq, for the rows with after < Seq <= through.
func (s *Store) Appended(after, through uint64, filter activity.Filter, withPayloads bool) iter.Seq2[activity.Record, error] {
	return func(yield func(activity.Record, error) bool) {
		found, err := s.selection(&filter, seqRange{after + 1, through})
		if err != nil {
			yield(activity.Record{}, err)
			return
		}
		var seqs []uint64
		for i, b := range found.blocks {
			for row := range found.rows[i].all {
				seqs = append(seqs, b.first+uint64(row))
			}
			if len(seqs) >= sliceRows || i == len(found.blocks)-1 {
				if !s.yieldRows(seqs, withPayloads, yield) {
					return
				}
				seqs = seqs[:0]
			}
		}
	}
}

// yieldRows reads rows in short transactions, and reports whether the consumer wants more.
func (s *Store) yieldRows(seqs []uint64, withPayloads bool, yield func(activity.Record, error) bool) bool {
	for len(seqs) > 0 {
		var rows []activity.Record
		var taken int
		err := s.view(func(t *transaction, ix *index) {
			taken = ix.batchLength(seqs)
			rows = t.readRows(ix, seqs[:taken], roomFor(withPayloads))
		})
		if err != nil {
			yield(activity.Record{}, err)
			return false
		}
		for _, row := range rows {
			if !yield(row, nil) {
				return false
			}
		}
		seqs = seqs[taken:]
	}
	return true
}

// batchLength returns how many of the leading rows fit in a few megabytes. A row is taken to be its share of a full block.
func (ix *index) batchLength(seqs []uint64) int {
	const batchBytes = 2 << 20
	bytes := 0
	for i, seq := range seqs {
		if b := ix.holder(seq); b != nil {
			bytes += max(blockBytes, int(b.bytes)) / b.rows()
		}
		if bytes >= batchBytes {
			return i + 1
		}
	}
	return len(seqs)
}

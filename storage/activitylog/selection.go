package activitylog

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"time"

	"mcpproxy/core/activity"
)

// selection is the rows of an index that a filter selects.
type selection struct {
	index *index
	// blocks is a run of the index's, and rows[i] is the part of blocks[i] that is selected.
	blocks []*block
	rows   []rowSet
	total  int
}

// seqRange is inclusive.
type seqRange struct{ first, last uint64 }

var everySeq = seqRange{0, math.MaxUint64}

type rowFilter struct {
	seqs       seqRange
	start, end int64
	// accepted and named hold 1 for each kind that passes the filter, and whose names contain its text.
	accepted, named []uint8
	coarse          bool
	links           [linkCount][]byte
	text            []byte
	tenant          string
	headers         packedTexts
}

func newRowFilter(ix *index, filter *activity.Filter, seqs seqRange) *rowFilter {
	text := activity.Fold(filter.Text)
	s := &rowFilter{seqs: seqs, text: []byte(text), accepted: make([]uint8, len(ix.kinds)), named: make([]uint8, len(ix.kinds))}
	s.coarse, s.tenant = filter.IsCoarse(), filter.Tenant
	s.start, s.end = nanosOr(filter.Start, math.MinInt64), nanosOr(filter.End, math.MaxInt64)
	s.links[requestLink], s.links[sessionLink] = []byte(filter.RequestID), []byte(filter.SessionID)
	s.links[parentLink] = []byte(filter.ParentID)
	for i := range ix.kinds {
		if kind := &ix.kinds[i]; filter.MatchesKind(kind) {
			s.accepted[i] = 1
			if text != "" && strings.Contains(activity.Fold(kind.Names()), text) {
				s.named[i] = 1
			}
		}
	}
	return s
}

// nanosOr is UnixNano, which Sub saturates for years that do not fit.
func nanosOr(moment time.Time, unset int64) int64 {
	if moment.IsZero() {
		return unset
	}
	return int64(moment.Sub(time.Unix(0, 0)))
}

func (t *transaction) selectRows(ix *index, filter *activity.Filter, seqs seqRange) *selection {
	wanted := newRowFilter(ix, filter, seqs)
	blocks := ix.blocks[ix.search(seqs.first):]
	found := &selection{index: ix, blocks: blocks, rows: make([]rowSet, len(blocks))}
	for i, b := range blocks {
		if b.first > seqs.last {
			break
		}
		found.rows[i] = wanted.narrowOnDisk(t, b, wanted.inMemory(b))
		found.total += found.rows[i].count()
	}
	return found
}

func (s *rowFilter) inMemory(b *block) rowSet {
	if b.newest < s.start || b.oldest > s.end {
		return rowSet{}
	}
	rows := s.acceptedRows(b)
	if b.oldest < s.start || b.newest > s.end || b.first < s.seqs.first || b.last() > s.seqs.last {
		for row, nanos := range b.times {
			if seq := b.first + uint64(row); nanos < s.start || nanos > s.end || seq < s.seqs.first || seq > s.seqs.last {
				rows.remove(row)
			}
		}
	}
	return rows
}

func (s *rowFilter) acceptedRows(b *block) (rows rowSet) {
	if !s.coarse {
		return b.rowsOfKinds(s.accepted)
	}
	for _, lane := range b.lanes {
		if s.accepted[lane.kind] == 1 {
			rows = rows.or(lane.rows)
		}
	}
	return rows
}

func (b *block) rowsOfKinds(marked []uint8) (rows rowSet) {
	for w := range rows {
		kinds := b.kinds[min(64*w, len(b.kinds)):min(64*(w+1), len(b.kinds))]
		var word uint64
		for _, kind := range slices.Backward(kinds) {
			word = word<<1 | uint64(marked[kind])
		}
		rows[w] = word
	}
	return rows
}

func (s *rowFilter) narrowOnDisk(t *transaction, b *block, rows rowSet) rowSet {
	for link, wanted := range &s.links {
		if len(wanted) > 0 && !rows.empty() {
			rows = rows.and(t.rowsLinked(b, link, wanted))
		}
	}
	if s.tenant != "" && !rows.empty() {
		s.headers.unpack(t.part(headersPart, b.first))
		for row := range b.rows() {
			var header activity.Record
			if readHeader(string(s.headers.texts[row]), &header); header.Access.Tenant != s.tenant {
				rows.remove(row)
			}
		}
	}
	if len(s.text) == 0 || rows.empty() {
		return rows
	}
	named := rows.and(b.rowsOfKinds(s.named))
	if named == rows {
		return rows
	}
	prose := readColumn(&decoder[[]byte]{checked(t.part(prosePart, b.first))})
	return named.or(rows.and(prose.rowsWhere(s.text, bytes.Contains)))
}

// rowsLinked returns the rows that have the wanted identifier. It may include rows added since b was indexed.
func (t *transaction) rowsLinked(b *block, link int, wanted []byte) rowSet {
	d := decoder[[]byte]{checked(t.part(linksPart, b.first))}
	for range link {
		readColumn(&d)
	}
	return readColumn(&d).rowsWhere(wanted, bytes.Equal)
}

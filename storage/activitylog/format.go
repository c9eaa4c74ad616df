package activitylog

import (
	"encoding/binary"
	"encoding/json"
	"sync"
	"time"

	"github.com/klauspost/compress/s2"

	"mcpproxy/core/activity"
	"mcpproxy/core/call"
)

// Rows are stored in blocks of consecutive Seq. A block has one value in each of five buckets, under the
// Seq of its first row, so that a question reads only the part that it is about. Every value ends in a checksum,
// and compression is Snappy's block format.
const (
	// indexPart is what memory holds of every row: kind, time and duration.
	indexPart = iota
	// linksPart has a column for each of the four identifiers.
	linksPart
	// prosePart is one column of folded text to search.
	prosePart
	// headersPart has the remaining fields but for the payload, compressed.
	headersPart
	// payloadsPart has arguments and responses, compressed.
	payloadsPart
	partCount
)

var partBuckets = [partCount]string{"index", "links", "prose", "headers", "payloads"}

// The columns of linksPart.
const (
	idLink = iota
	requestLink
	sessionLink
	parentLink
	linkCount
)

// A block is full at blockRows rows or about blockBytes before compression, which bounds the cost of reading one row.
const (
	blockRows  = 128
	blockBytes = 48 << 10
)

// repeatWindow is how many distinct values back a repeated text is noticed.
const repeatWindow = 24

// The coders' buffers are the size of a block. Pools reuse them under load and give them up when idle.
var (
	blockWriters = sync.Pool{New: func() any { return new(blockWriter) }}
	blockReaders = sync.Pool{New: func() any { return new(blockReader) }}
)

type storedBlock struct {
	first uint64
	parts [partCount][]byte
}

func (b *storedBlock) size() (bytes int64) {
	for _, part := range b.parts {
		bytes += int64(len(part))
	}
	return bytes
}

// blockWriter encodes rows. Its zero value is an empty block.
type blockWriter struct {
	kinds             dictionary[activity.Kind]
	links             [linkCount]dictionary[string]
	prose             dictionary[string]
	timings           []byte
	headers, payloads []byte
	lastTime          int64
	journalSeq        uint64
	imported          bool
	item, scratch     []byte
}

func (w *blockWriter) rows() int { return len(w.kinds.refs) }

func (w *blockWriter) full() bool {
	return w.rows() == blockRows || len(w.headers)+len(w.payloads) >= blockBytes
}

func (w *blockWriter) add(r *activity.Record) {
	w.kinds.add(r.Kind(), repeatWindow)
	w.links[idLink].add(r.ID, 0)
	w.links[requestLink].add(r.RequestID, 2)
	w.links[sessionLink].add(r.SessionID, repeatWindow)
	w.links[parentLink].add(r.ParentID, repeatWindow)
	w.prose.add(r.Prose(), repeatWindow)

	nanos := r.Timestamp.UnixNano()
	w.timings = appendInts(w.timings, nanos-w.lastTime, packFlags(r.DurationMs != nil))
	if r.DurationMs != nil {
		w.timings = appendInts(w.timings, *r.DurationMs)
	}
	w.lastTime, w.journalSeq, w.imported = nanos, max(w.journalSeq, r.JournalSeq), r.Imported

	w.item = appendHeader(w.item[:0], r)
	w.headers = appendText(w.headers, w.item)
	w.payloads = appendText(appendText(w.payloads, r.Arguments), r.Response)
}

// finish returns the block and empties the writer.
func (w *blockWriter) finish(first uint64) storedBlock {
	block := storedBlock{first: first}
	w.scratch = w.scratch[:0]
	for i := range w.links {
		w.scratch = w.appendColumn(w.scratch, &w.links[i])
	}
	block.parts[linksPart] = withChecksum(w.scratch)
	for i, text := range w.prose.values {
		w.prose.values[i] = activity.Fold(text)
	}
	block.parts[prosePart] = withChecksum(w.appendColumn(w.scratch[:0], &w.prose))
	block.parts[headersPart] = w.compress(w.headers)
	block.parts[payloadsPart] = w.compress(w.payloads)

	w.item = w.item[:0]
	for i := range w.kinds.values {
		w.scratch = appendKind(w.scratch[:0], &w.kinds.values[i])
		w.item = appendText(w.item, w.scratch)
	}
	w.scratch = appendInts(w.scratch[:0], packFlags(w.imported, w.full()), block.size(), int64(w.journalSeq))
	w.scratch = append(appendText(appendText(w.scratch, w.kinds.refs), w.item), w.timings...)
	block.parts[indexPart] = withChecksum(w.scratch)

	w.kinds.reset()
	w.timings, w.headers, w.payloads, w.lastTime, w.journalSeq = w.timings[:0], w.headers[:0], w.payloads[:0], 0, 0
	return block
}

// appendColumn moves a dictionary to out.
func (w *blockWriter) appendColumn(out []byte, d *dictionary[string]) []byte {
	w.item = appendTexts(w.item[:0], d.values...)
	out = appendText(appendText(out, d.refs), w.item)
	d.reset()
	return out
}

func (w *blockWriter) compress(plain []byte) []byte {
	w.scratch = s2.EncodeSnappy(w.scratch[:cap(w.scratch)], plain)
	return withChecksum(w.scratch)
}

func appendKind(out []byte, k *activity.Kind) []byte {
	out = appendTexts(out, string(k.Type), string(k.Status), k.Server, k.Tool, k.Client, string(k.Risk))
	return appendInts(out, packFlags(k.Sensitive))
}

func readKind(encoded string) activity.Kind {
	d := decoder[string]{encoded}
	kind := activity.Kind{Type: activity.Type(d.text()), Status: call.Status(d.text()),
		Server: d.text(), Tool: d.text(), Client: d.text(), Risk: call.Risk(d.text())}
	d.flags(&kind.Sensitive)
	return kind
}

func appendHeader(out []byte, r *activity.Record) []byte {
	out = binary.AppendUvarint(out, r.JournalSeq)
	out = appendInts(out, int64(r.RequestBytes), int64(r.ResponseBytes), packFlags(r.ArgumentsTruncated, r.ResponseTruncated))
	out = appendTexts(out, string(r.Source), string(r.PayloadState), r.Intent.Sensitivity, r.Intent.Reason, r.ErrorMessage)
	out = appendText(out, r.Metadata)
	out = appendTexts(out, r.Access.Tenant, r.Access.Subject, r.Access.Environment, r.Access.Model)
	return appendTexts(out, r.Access.Classes...)
}

func readHeader(encoded string, r *activity.Record) {
	d := decoder[string]{encoded}
	r.JournalSeq, r.RequestBytes, r.ResponseBytes = d.uint(), int(d.int()), int(d.int())
	d.flags(&r.ArgumentsTruncated, &r.ResponseTruncated)
	r.Source, r.PayloadState = call.Source(d.text()), activity.PayloadState(d.text())
	r.Intent.Sensitivity, r.Intent.Reason, r.ErrorMessage = d.text(), d.text(), d.text()
	r.Metadata = rawJSON(d.text())
	r.Access = activity.Access{Tenant: d.text(), Subject: d.text(), Environment: d.text(), Model: d.text()}
	for d.more() {
		r.Access.Classes = append(r.Access.Classes, d.text())
	}
}

func rawJSON[S string | []byte](text S) json.RawMessage { return append(json.RawMessage(nil), text...) }

type blockFacts struct {
	// A block holds imported rows or our own, never both.
	imported, full bool
	// bytes is the stored size of all five parts.
	bytes int64
	// journalSeq is the greatest among the rows.
	journalSeq uint64
}

// indexValue is a decoded indexPart. It points into the stored value, and is reused from block to block.
type indexValue struct {
	blockFacts
	kindOf    []byte
	kinds     [][]byte
	times     [blockRows]int64
	timed     [blockRows]bool
	durations [blockRows]int64
}

func (v *indexValue) read(stored []byte) {
	d := decoder[[]byte]{checked(stored)}
	d.flags(&v.imported, &v.full)
	v.bytes, v.journalSeq = d.int()+int64(len(stored)), uint64(d.int())
	kinds := readColumn(&d)
	v.kindOf, v.kinds = kinds.refs, splitTexts(v.kinds[:0], kinds.values)
	var nanos int64
	for row := range v.kindOf {
		nanos += d.int()
		v.times[row], v.timed[row] = nanos, d.int() == 1
		if v.timed[row] {
			v.durations[row] = d.int()
		}
	}
}

// blockReader decodes the rows of one block at a time, reusing its buffers.
type blockReader struct {
	first uint64
	index indexValue
	links [linkCount]struct {
		refs   []byte
		values [][]byte
	}
	headers, payloads packedTexts
}

type packedTexts struct {
	plain []byte
	texts [][]byte
}

func (p *packedTexts) unpack(stored []byte) {
	var err error
	if p.plain, err = s2.Decode(p.plain[:cap(p.plain)], checked(stored)); err != nil {
		panic(err)
	}
	p.texts = splitTexts(p.texts[:0], p.plain)
}

// load moves to the block whose parts come from part.
func (b *blockReader) load(first uint64, part func(int, uint64) []byte, withPayloads bool) {
	b.first = first
	b.index.read(part(indexPart, first))
	d := decoder[[]byte]{checked(part(linksPart, first))}
	for i := range b.links {
		link := readColumn(&d)
		b.links[i].refs, b.links[i].values = link.refs, splitTexts(b.links[i].values[:0], link.values)
	}
	b.headers.unpack(part(headersPart, first))
	b.payloads.texts = b.payloads.texts[:0]
	if withPayloads {
		b.payloads.unpack(part(payloadsPart, first))
	}
}

func (b *blockReader) rows() int { return len(b.index.kindOf) }

// record returns a row that shares no memory with the reader or the file.
func (b *blockReader) record(row int, room *payloadRoom) activity.Record {
	link := func(i int) string { return string(b.links[i].values[b.links[i].refs[row]]) }
	kind := readKind(string(b.index.kinds[b.index.kindOf[row]]))
	r := activity.Record{
		Seq: b.first + uint64(row), Timestamp: time.Unix(0, b.index.times[row]).UTC(),
		ID: link(idLink), RequestID: link(requestLink), SessionID: link(sessionLink), ParentID: link(parentLink),
		Type: kind.Type, Status: kind.Status, ServerName: kind.Server, ToolName: kind.Tool, Client: kind.Client,
		Intent: call.Intent{Risk: kind.Risk}, Sensitive: kind.Sensitive, Imported: b.index.imported,
	}
	if b.index.timed[row] {
		r.DurationMs = new(b.index.durations[row])
	}
	readHeader(string(b.headers.texts[row]), &r)
	if len(b.payloads.texts) > 0 {
		take := func(payload []byte) []byte {
			if room.admits(len(payload)) {
				return payload
			}
			r.PayloadOmitted = true
			return nil
		}
		r.Arguments, r.Response = rawJSON(take(b.payloads.texts[2*row])), string(take(b.payloads.texts[2*row+1]))
	}
	return r
}

// readBlock returns all the rows of a block, with their payloads.
func (t *transaction) readBlock(first uint64) []activity.Record {
	reader := blockReaders.Get().(*blockReader)
	defer blockReaders.Put(reader)
	reader.load(first, t.part, true)
	rows := make([]activity.Record, reader.rows())
	for i := range rows {
		rows[i] = reader.record(i, new(allPayloads))
	}
	return rows
}

// encodeBlock packs rows that were read from one block.
func encodeBlock(rows []activity.Record) storedBlock {
	w := blockWriters.Get().(*blockWriter)
	defer blockWriters.Put(w)
	for i := range rows {
		w.add(&rows[i])
	}
	return w.finish(rows[0].Seq)
}

package activitylog

import (
	"encoding/binary"
	"encoding/json"
	"sync"

	"github.com/klauspost/compress/s2"

	"mcpproxy/core/activity"
	"mcpproxy/core/call"
)

// Rows are stored in blocks of consecutive Seq. A block has one value in each of six buckets, under the
// Seq of its first row, so that a question reads only the part that it is about. Every value ends in a checksum,
// and compression is Snappy's block format.
const (
	// indexPart is what memory holds of every row: kind, time, duration and blobs.
	indexPart = iota
	// linksPart has a column for each of the four identifiers.
	linksPart
	// prosePart is one column of folded text to search.
	prosePart
	// headersPart has the remaining fields but for the payload, compressed: each row's header, then each row's tail.
	headersPart
	// payloadsPart has the arguments and responses that are not blobs, compressed.
	payloadsPart
	// contextPart has the columns below, and each row's tokens. A legacy block has none.
	contextPart
	partCount
)

var partBuckets = [partCount]string{"index", "links", "prose", "headers", "payloads", "context"}

// The columns of linksPart.
const (
	idLink = iota
	requestLink
	sessionLink
	parentLink
	linkCount
)

// The columns of contextPart.
const (
	conversationColumn = iota
	targetColumn
	tenantColumn
	projectColumn
	contextColumns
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
	// unit names the signature. It is zero if there is none.
	unit      uint64
	signature signature
	blobs     []blobUse
}

func (b *storedBlock) size() (bytes int64) {
	for _, part := range b.parts {
		bytes += int64(len(part))
	}
	return bytes
}

// blockWriter encodes rows. Its zero value is an empty block.
type blockWriter struct {
	kinds                    dictionary[activity.Kind]
	links                    [linkCount]dictionary[string]
	prose                    dictionary[string]
	context                  [contextColumns]dictionary[string]
	timings, tokens          []byte
	headers, tails, payloads []byte
	withPayload              rowSet
	blobs                    []rowBlob
	lastTime                 int64
	journalSeq               uint64
	imported                 bool
	item, scratch            []byte
}

func (w *blockWriter) rows() int { return len(w.kinds.refs) }

func (w *blockWriter) full() bool {
	return w.rows() == blockRows || len(w.headers)+len(w.tails)+len(w.payloads) >= blockBytes
}

func (w *blockWriter) add(r *storedRow) {
	if r.hasPayload() {
		w.withPayload.add(w.rows())
	}
	for which, b := range r.blobs {
		if b != (blob{}) {
			w.blobs = append(w.blobs, rowBlob{b, w.rows(), which})
		}
	}
	w.kinds.add(r.Kind(), repeatWindow)
	w.links[idLink].add(r.ID, 0)
	w.links[requestLink].add(r.RequestID, 2)
	w.links[sessionLink].add(r.SessionID, repeatWindow)
	w.links[parentLink].add(r.ParentID, repeatWindow)
	w.prose.add(r.Prose(), repeatWindow)
	for i, value := range [contextColumns]string{r.ConversationID, r.Target, r.Access.Tenant, r.Project} {
		w.context[i].add(value, repeatWindow)
	}
	w.tokens = appendInts(w.tokens, int64(r.ResultTokens))

	nanos := r.Timestamp.UnixNano()
	w.timings = appendInts(w.timings, nanos-w.lastTime, packFlags(r.DurationMs != nil))
	if r.DurationMs != nil {
		w.timings = appendInts(w.timings, *r.DurationMs)
	}
	w.lastTime, w.journalSeq, w.imported = nanos, max(w.journalSeq, r.JournalSeq), r.Imported

	w.item = appendHeader(w.item[:0], &r.Record)
	w.headers = appendText(w.headers, w.item)
	w.item = appendTail(w.item[:0], r)
	w.tails = appendText(w.tails, w.item)
	w.payloads = appendText(appendText(w.payloads, r.Arguments), r.Response)
}

// finish returns the block and empties the writer. With a unit, the block gets a signature.
func (w *blockWriter) finish(first, unit uint64) storedBlock {
	block := storedBlock{first: first, unit: unit, blobs: usesOf(w.blobs)}
	full := w.full()
	block.parts[linksPart] = withChecksum(w.columns(w.links[:]))
	w.scratch = append(w.columns(w.context[:]), w.tokens...)
	block.parts[contextPart] = withChecksum(w.scratch)
	w.headers = append(w.headers, w.tails...)
	block.parts[headersPart] = w.compress(w.headers)
	block.parts[payloadsPart] = w.compress(w.payloads)
	for i, text := range w.prose.values {
		w.prose.values[i] = activity.Fold(text)
	}
	if unit != 0 {
		block.signature = w.sign(len(block.parts[payloadsPart]))
	}
	block.parts[prosePart] = withChecksum(w.appendColumn(w.scratch[:0], &w.prose))

	w.item = w.item[:0]
	for i := range w.kinds.values {
		w.scratch = appendKind(w.scratch[:0], &w.kinds.values[i])
		w.item = appendText(w.item, w.scratch)
	}
	const ofFormat2 = true
	w.scratch = appendInts(w.scratch[:0], packFlags(w.imported, full, ofFormat2), block.size(), int64(w.journalSeq))
	w.scratch = append(appendText(appendText(w.scratch, w.kinds.refs), w.item), w.timings...)
	w.scratch = appendInts(w.scratch, int64(unit), int64(len(block.parts[payloadsPart])), int64(w.withPayload[0]), int64(w.withPayload[1]))
	for _, b := range w.blobs {
		w.scratch = appendBlob(appendInts(w.scratch, int64(b.row), int64(b.which)), b.blob)
	}
	block.parts[indexPart] = withChecksum(w.scratch)

	w.kinds.reset()
	w.timings, w.tokens, w.headers, w.tails, w.payloads = w.timings[:0], w.tokens[:0], w.headers[:0], w.tails[:0], w.payloads[:0]
	w.blobs, w.withPayload, w.lastTime, w.journalSeq = w.blobs[:0], rowSet{}, 0, 0
	return block
}

// sign returns the signature of the prose and the payloads, which take so many bytes in the file.
func (w *blockWriter) sign(payloadBytes int) signature {
	s := signers.Get().(*signer)
	defer signers.Put(s)
	for _, text := range w.prose.values {
		s.text = append(s.text, text...)
	}
	proseBytes := len(s.text)
	for d := (decoder[[]byte]{w.payloads}); d.more(); {
		s.addPayload(d.text())
	}
	return s.finish(payloadBytes + proseBytes)
}

func (w *blockWriter) columns(dictionaries []dictionary[string]) []byte {
	w.scratch = w.scratch[:0]
	for i := range dictionaries {
		w.scratch = w.appendColumn(w.scratch, &dictionaries[i])
	}
	return w.scratch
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
	return appendInts(out, packFlags(k.Sensitive, k.Imported))
}

func readKind(encoded string) activity.Kind {
	d := decoder[string]{encoded}
	kind := activity.Kind{Type: activity.Type(d.text()), Status: call.Status(d.text()),
		Server: d.text(), Tool: d.text(), Client: d.text(), Risk: call.Risk(d.text())}
	d.flags(&kind.Sensitive, &kind.Imported)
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

package activitylog

import (
	"crypto/sha256"
	"errors"
	"slices"

	"github.com/klauspost/compress/s2"

	"mcpproxy/core/activity"
)

// A payload of more than smallPayload bytes is a blob: it is stored once, however many rows have it, in pieces
// that are compressed and searched one by one. Under the blob's own unit is its head, and under the units that follow
// are its pieces. The digests bucket finds a blob by its payload, and a repair makes it anew from the heads.
const (
	smallPayload = 4 << 10
	pieceBytes   = 4 * mediaPieceBytes
	// Pictures do not compress. Two such pieces fill four pages, and fit the gaps that text leaves.
	mediaPieceBytes = 8100
)

// blob is a row's reference to a large payload. The zero value is none.
type blob struct {
	unit   uint64
	pieces int
	// size is the payload's length, and stored what it takes in the file.
	size, stored int64
}

func (b blob) pieceUnit(i int) uint64 { return b.unit + 1 + uint64(i) }

func appendBlob(out []byte, b blob) []byte {
	return appendInts(out, int64(b.unit), int64(b.pieces), b.size, b.stored)
}

func readBlob(d *decoder[[]byte]) blob {
	return blob{unit: uint64(d.int()), pieces: int(d.int()), size: d.int(), stored: d.int()}
}

type digest [sha256.Size]byte

// packedBlob is a payload that is ready to be stored.
type packedBlob struct {
	blob
	digest     digest
	values     [][]byte
	signatures []signature
}

func piecesOf(payload []byte) (spans []activity.Span) {
	for span := range activity.Spans(payload, pieceBytes) {
		for span.Form == activity.FormMedia && len(span.Raw) > mediaPieceBytes {
			spans = append(spans, activity.Span{Raw: span.Raw[:mediaPieceBytes], Form: span.Form})
			span.Raw = span.Raw[mediaPieceBytes:]
		}
		spans = append(spans, span)
	}
	return spans
}

func packBlob(payload []byte, sum digest) *packedBlob {
	spans := piecesOf(payload)
	packed := &packedBlob{blob: blob{pieces: len(spans), size: int64(len(payload))}, digest: sum}
	s := signers.Get().(*signer)
	defer signers.Put(s)
	compressed := make([]byte, 1+s2.MaxEncodedLen(min(len(payload), pieceBytes)))
	for i, span := range spans {
		compressed[0] = byte(span.Form)
		value := withChecksum(compressed[:1+len(s2.EncodeSnappy(compressed[1:], span.Raw))])
		var next activity.Span
		if span.Form != activity.FormMedia && i+1 < len(spans) {
			next = spans[i+1]
		}
		s.add(span, next)
		packed.values, packed.signatures = append(packed.values, value), append(packed.signatures, s.finish(len(value)))
		packed.stored += int64(len(value))
	}
	return packed
}

func readHead(stored []byte) *packedBlob {
	head := checked(stored)
	return &packedBlob{digest: digest(head), blob: readBlob(&decoder[[]byte]{head[sha256.Size:]})}
}

func (t *transaction) findBlob(sum digest) blob {
	if t.digests != nil { // A file of format 1 has none until it is written.
		if value := t.digests.Get(sum[:]); value != nil {
			return readBlob(&decoder[[]byte]{checked(value)})
		}
	}
	return blob{}
}

func (t *transaction) putBlob(b *packedBlob, facts *counters) error {
	facts.blobBytes += b.stored
	head := appendBlob(slices.Clone(b.digest[:]), b.blob)
	err := errors.Join(t.pieces.Put(numberKey(b.unit), withChecksum(head)), t.digests.Put(b.digest[:], withChecksum(head[sha256.Size:])))
	for i, value := range b.values {
		err = errors.Join(err, t.pieces.Put(numberKey(b.pieceUnit(i)), value))
	}
	for i, s := range b.signatures {
		err = errors.Join(err, t.putSignature(b.pieceUnit(i), s, facts))
	}
	return err
}

// readPacked returns a blob as it is stored, but for its signatures. Its values are valid until the transaction ends.
func (t *transaction) readPacked(use blobUse) *packedBlob {
	packed := readHead(t.get(t.pieces, use.unit))
	for i := range packed.pieces {
		value := t.get(t.pieces, packed.pieceUnit(i))
		checked(value)
		packed.values = append(packed.values, value)
	}
	return packed
}

func (t *transaction) deleteBlob(use blobUse, facts *counters) error {
	head := readHead(t.get(t.pieces, use.unit))
	facts.blobBytes -= head.stored
	err := t.digests.Delete(head.digest[:])
	for i := range uint64(use.pieces) + 1 {
		t.touched()
		err = errors.Join(err, t.pieces.Delete(numberKey(use.unit+i)))
	}
	return err
}

// appendPiece appends a piece's part of its payload.
func (t *transaction) appendPiece(out []byte, unit uint64) ([]byte, activity.Form) {
	value := checked(t.get(t.pieces, unit))
	size, err := s2.DecodedLen(value[1:])
	if err == nil {
		out = slices.Grow(out, size)[:len(out)+size]
		_, err = s2.Decode(out[len(out)-size:], value[1:])
	}
	if err != nil {
		panic(err)
	}
	t.work += size
	return out, activity.Form(value[0])
}

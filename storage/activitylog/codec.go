package activitylog

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math/bits"

	"mcpproxy/storage/boltfile"
)

var errChecksum = fmt.Errorf("%w: a stored value fails its checksum", boltfile.ErrDamaged)

// withChecksum returns a copy of value that ends in its checksum. bbolt has none for its data pages.
func withChecksum(value []byte) []byte {
	out := append(make([]byte, 0, len(value)+crc32.Size), value...)
	return binary.LittleEndian.AppendUint32(out, crc32.ChecksumIEEE(value))
}

// checked is the inverse of withChecksum. Like bbolt, it panics on damage, which boltfile.Guard turns into an error.
func checked(stored []byte) []byte {
	end := len(stored) - crc32.Size
	if end < 0 || crc32.ChecksumIEEE(stored[:end]) != binary.LittleEndian.Uint32(stored[end:]) {
		panic(errChecksum)
	}
	return stored[:end]
}

func numberKey(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

func appendText[S ~string | ~[]byte](out []byte, text S) []byte {
	return append(binary.AppendUvarint(out, uint64(len(text))), text...)
}

func appendTexts(out []byte, texts ...string) []byte {
	for _, text := range texts {
		out = appendText(out, text)
	}
	return out
}

func appendInts(out []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		out = binary.AppendVarint(out, n)
	}
	return out
}

// packFlags returns a number whose bit i is flags[i].
func packFlags(flags ...bool) (packed int64) {
	for i, set := range flags {
		if set {
			packed |= 1 << i
		}
	}
	return packed
}

// decoder reads what the append functions wrote. Over a string, its texts cost no allocation.
type decoder[S string | []byte] struct{ rest S }

func (d *decoder[S]) more() bool { return len(d.rest) > 0 }

func (d *decoder[S]) uint() (n uint64) {
	for i := 0; ; i++ {
		n |= uint64(d.rest[i]&0x7f) << (7 * i)
		if d.rest[i] < 0x80 {
			d.rest = d.rest[i+1:]
			return n
		}
	}
}

func (d *decoder[S]) int() int64 {
	zigzag := d.uint()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

func (d *decoder[S]) flags(flags ...*bool) {
	packed := d.int()
	for i, flag := range flags {
		*flag = packed>>i&1 == 1
	}
}

func (d *decoder[S]) text() S {
	n := d.uint()
	text := d.rest[:n]
	d.rest = d.rest[n:]
	return text
}

// splitTexts appends to into each of the texts that fill encoded.
func splitTexts(into [][]byte, encoded []byte) [][]byte {
	for d := (decoder[[]byte]{encoded}); d.more(); {
		into = append(into, d.text())
	}
	return into
}

// dictionary numbers the distinct values of one field in a block.
type dictionary[V comparable] struct {
	values []V
	refs   []byte
}

// add notes the next row's value. It looks for a repeat among the latest window values.
func (d *dictionary[V]) add(value V, window int) {
	for i := len(d.values) - 1; i >= max(0, len(d.values)-window); i-- {
		if d.values[i] == value {
			d.refs = append(d.refs, byte(i))
			return
		}
	}
	d.refs = append(d.refs, byte(len(d.values)))
	d.values = append(d.values, value)
}

func (d *dictionary[V]) reset() { d.values, d.refs = d.values[:0], d.refs[:0] }

// column is a stored dictionary: for each row the number of its value, then the values as texts.
type column struct{ refs, values []byte }

func readColumn(d *decoder[[]byte]) column { return column{refs: d.text(), values: d.text()} }

// rowsWhere returns the rows whose value passes test, which must fail a value that lacks the needle.
func (c column) rowsWhere(needle []byte, test func(value, needle []byte) bool) (rows rowSet) {
	if !bytes.Contains(c.values, needle) {
		return rows
	}
	var passed [blockRows]uint8
	for i, d := 0, (decoder[[]byte]{c.values}); d.more(); i++ {
		if test(d.text(), needle) {
			passed[i] = 1
		}
	}
	for row, ref := range c.refs {
		rows[row/64] |= uint64(passed[ref]) << (row % 64)
	}
	return rows
}

// rowSet has a bit for each row of a block.
type rowSet [blockRows / 64]uint64

func (s rowSet) empty() bool             { return s == rowSet{} }
func (s rowSet) count() int              { return bits.OnesCount64(s[0]) + bits.OnesCount64(s[1]) }
func (s rowSet) and(t rowSet) rowSet     { return rowSet{s[0] & t[0], s[1] & t[1]} }
func (s rowSet) or(t rowSet) rowSet      { return rowSet{s[0] | t[0], s[1] | t[1]} }
func (s rowSet) without(t rowSet) rowSet { return rowSet{s[0] &^ t[0], s[1] &^ t[1]} }
func (s rowSet) has(row int) bool        { return s[row/64]&(1<<(row%64)) != 0 }
func (s *rowSet) add(row int)            { s[row/64] |= 1 << (row % 64) }
func (s *rowSet) remove(row int)         { s[row/64] &^= 1 << (row % 64) }

func firstRows(count int) rowSet { return rowSet{1<<count - 1, 1<<max(count-64, 0) - 1} }

func (s rowSet) all(yield func(row int) bool) {
	for w, word := range s {
		for ; word != 0; word &= word - 1 {
			if !yield(64*w + bits.TrailingZeros64(word)) {
				return
			}
		}
	}
}

package activitylog

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"sync"

	"mcpproxy/core/activity"
)

// A signature is a Bloom filter of the short runs of bytes, or grams, in the folded text of a block or of a piece.
// If one gram of a wanted text is missing from it, that unit need not be read. Its length follows the unit's stored size.
//
// It is made of equal stripes, and a gram's hash chooses a stripe whatever the length. So many signatures can be
// stored stripe by stripe (groups.go), and a search reads only a few stripes of each group.
type signature []byte

const (
	stripes = 256
	// signaturePercent is a signature's share of what its text takes in the file.
	signaturePercent = 40
	widestStripe     = 512
	// probedBytes is how much of a wanted text is looked up. A piece's signature covers so much of the next piece too.
	probedBytes = 64
)

// gramSizes go from the longest gram to the shortest. The long ones tell phrases of common words apart.
// A short text has few grams to be ruled out by, so the short ones set more bits.
var gramSizes = [...]struct{ bytes, bits int }{{6, 1}, {4, 1}, {3, 1}, {2, 2}, {1, 4}}

func (s signature) width() int { return len(s) / stripes }

// probe is one of the bits that stand for a gram.
type probe uint64

func newProbe(gram uint64, bytes, nth int) probe {
	hash := (gram | uint64(bytes<<4|nth)<<56) * 0x9e3779b97f4a7c15
	return probe((hash ^ hash>>32) * 0xd6e8feb86659fd93)
}

func (p probe) stripe() int { return int(p >> 56) }

// bit returns the place in a stripe of so many bytes.
func (p probe) bit(width int) (at int, mask byte) {
	bit := uint64(uint32(p>>24)) * uint64(8*width) >> 32
	return int(bit / 8), 1 << (bit % 8)
}

func (p probe) isSet(stripe []byte) bool {
	at, mask := p.bit(len(stripe))
	return len(stripe) > 0 && stripe[at]&mask != 0
}

func (s signature) admits(probes []probe) bool {
	return !slices.ContainsFunc(probes, func(p probe) bool { return !p.isSet(s[p.stripe()*s.width():][:s.width()]) })
}

func gramMask(bytes int) uint64 { return 1<<(8*bytes) - 1 }

// probesOf returns the bits that a signature has if a folded text starts in its unit, in the order of their stripes.
func probesOf(text []byte) (probes []probe) {
	text = text[:min(len(text), probedBytes)]
	padded := append(slices.Clone(text), make([]byte, 8)...)
	for _, size := range gramSizes {
		for i := 0; i+size.bytes <= len(text); i++ {
			for nth := range size.bits {
				probes = append(probes, newProbe(binary.LittleEndian.Uint64(padded[i:])&gramMask(size.bytes), size.bytes, nth))
			}
		}
		if len(text) >= size.bytes+enoughGrams {
			break
		}
	}
	slices.SortFunc(probes, cmp.Compare)
	return slices.Compact(probes)
}

// enoughGrams of one size make the shorter ones not worth reading.
const enoughGrams = 12

var signers = sync.Pool{New: func() any { return new(signer) }}

// signer gathers the text of one signature.
type signer struct {
	text, unfolded []byte
	grams          []uint64
	// recent holds the grams last met, by their hash.
	recent [1 << 13]uint64
}

func (s *signer) add(span activity.Span) {
	s.unfolded = span.AppendText(s.unfolded[:0])
	s.text = activity.AppendFolded(s.text, s.unfolded)
}

// addOverlap adds the start of the next piece, into which a match may run.
func (s *signer) addOverlap(next activity.Span) {
	const mostRawPerByte = len(`\u0000`)
	next.Raw = next.Raw[:min(len(next.Raw), (probedBytes+2)*mostRawPerByte)]
	end := len(s.text) + probedBytes
	s.add(next)
	s.text = s.text[:min(len(s.text), end)]
}

func (s *signer) addPayload(payload []byte) {
	for span := range activity.Spans(payload, math.MaxInt) {
		s.add(span)
	}
}

// finish returns the signature of a text that takes so many bytes in the file, and empties the signer.
func (s *signer) finish(stored int) signature {
	length := len(s.text)
	if length == 0 {
		return signature{}
	}
	width := min(max((stored*signaturePercent/100+stripes/2)/stripes, 1), widestStripe)
	made := make(signature, stripes*width)
	s.text = append(s.text, make([]byte, 8)...)
	s.grams = slices.Grow(s.grams[:0], length)[:length]
	for i := range s.grams {
		s.grams[i] = binary.LittleEndian.Uint64(s.text[i:])
	}
	for _, size := range gramSizes {
		s.shorten(size.bytes)
		for nth := range size.bits {
			for _, gram := range s.grams {
				p := newProbe(gram, size.bytes, nth)
				at, mask := p.bit(width)
				made[p.stripe()*width+at] |= mask
			}
		}
	}
	s.text = s.text[:0]
	return made
}

// shorten cuts the grams to a length, and drops most repeats. It has no branch to mispredict.
func (s *signer) shorten(bytes int) {
	clear(s.recent[:])
	grams, mask, kept := s.grams, gramMask(bytes), 0
	for _, gram := range grams {
		gram &= mask
		slot := &s.recent[gram*0x9e3779b97f4a7c15>>(64-13)]
		isNew := 0
		if *slot != ^gram { // The complement of no gram is zero.
			isNew = 1
		}
		*slot, grams[kept] = ^gram, gram
		kept += isNew
	}
	s.grams = grams[:kept]
}

package activitylog

import (
	"bytes"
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

// Every gram of up to shortGram bytes is in a signature, which serves short texts and sharpens long ones. A phrase of
// common words has only common grams of that length, so one in four of longGram bytes is there too, chosen by its hash.
const shortGram, longGram = 4, 8

const goldenRatio = 0x9e3779b97f4a7c15

func isSampled(long uint64) bool { return long*goldenRatio>>62 == 0 }

// moreBits is how many bits a gram has beyond its first. A short text has no longer gram to be ruled out by,
// and its parts are in nearly every unit. Short grams are few, so their bits cost little.
func moreBits(gram uint32, bytes int) uint64 {
	switch {
	case bytes == 1, bytes == 2 && gram&0xe0 == 0xc0: // One letter.
		return 3
	case bytes < shortGram:
		return 1
	}
	return 0
}

func (s signature) width() int { return int(uint(len(s)) / stripes) }

// probe is a bit that stands for a gram.
type probe uint64

func newProbe(gram uint64, bytes int) probe {
	hash := (gram + uint64(bytes)<<56) * goldenRatio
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

func (s signature) set(p probe) {
	at, mask := p.bit(s.width())
	s[p.stripe()*s.width()+at] |= mask
}

func (s signature) admits(probes []probe) bool {
	return !slices.ContainsFunc(probes, func(p probe) bool { return !p.isSet(s[p.stripe()*s.width():][:s.width()]) })
}

func gramMask(bytes int) uint32 { return 1<<(8*bytes) - 1 }

// probesOf returns the bits that a signature has if a folded text starts in its unit, those of long grams first.
func probesOf(text []byte) (probes []probe) {
	const enough = 24
	text = text[:min(len(text), probedBytes)]
	padded := append(slices.Clone(text), make([]byte, longGram)...)
	add := func(p probe) {
		if !slices.Contains(probes, p) {
			probes = append(probes, p)
		}
	}
	for i := 0; i+longGram <= len(text); i++ {
		if gram := binary.LittleEndian.Uint64(text[i:]); isSampled(gram) {
			add(newProbe(gram, longGram))
		}
	}
	for bytes := shortGram; bytes > 0 && len(probes) < enough; bytes-- {
		for i := 0; i+bytes <= len(text); i++ {
			gram := binary.LittleEndian.Uint32(padded[i:]) & gramMask(bytes)
			for nth := range 1 + moreBits(gram, bytes) {
				add(newProbe(nth<<32|uint64(gram), bytes))
			}
		}
	}
	return probes
}

var signers = sync.Pool{New: func() any { return new(signer) }}

const recentBits = 13

// signer gathers the text of one signature.
type signer struct {
	text, unfolded, decoded []byte
	short                   []uint32
	long                    []uint64
	// recent holds the grams last met, by their hash.
	recent [1 << recentBits]uint32
}

// add adds a span, and the start of the next one, into which a match may run.
func (s *signer) add(span, next activity.Span) {
	const mostRawPerByte = len(`\\\u0022`)
	next.Raw = next.Raw[:min(len(next.Raw), (probedBytes+2)*mostRawPerByte)]
	s.unfolded = span.AppendText(s.unfolded[:0])
	own := len(s.unfolded)
	s.unfolded = next.AppendText(s.unfolded)
	s.text = activity.AppendFolded(s.text, s.unfolded[:own])
	end := len(s.text) + probedBytes
	s.text = activity.AppendFolded(s.text, s.unfolded[own:])
	s.text = s.text[:min(len(s.text), end)]
	s.addSecondReading(s.unfolded)
}

// addSecondReading adds the surroundings of each escape, decoded. All other grams are those of the first reading.
func (s *signer) addSecondReading(text []byte) {
	const margin = len(`\u0000`) + mostUnfolded*longGram
	for first := bytes.IndexByte(text, '\\'); first >= 0; first = bytes.IndexByte(text, '\\') {
		last := first
		for gap := 1; gap > 0; last += gap {
			gap = 1 + bytes.LastIndexByte(text[last+1:min(last+2*margin, len(text))], '\\')
		}
		around := activity.Span{Raw: text[max(first-margin, 0):min(last+margin, len(text))], Form: activity.FormJSON}
		s.decoded = around.AppendText(s.decoded[:0])
		s.text, text = activity.AppendFolded(s.text, s.decoded), text[last+1:]
	}
}

func (s *signer) addPayload(payload []byte) {
	for span := range activity.Spans(payload, math.MaxInt) {
		s.add(span, activity.Span{})
	}
}

// finish returns the signature of a text that takes so many bytes in the file, and empties the signer.
func (s *signer) finish(stored int) signature {
	if len(s.text) == 0 {
		return signature{}
	}
	width := min(max((stored*signaturePercent/100+stripes/2)/stripes, 1), widestStripe)
	made := make(signature, stripes*width)
	length := len(s.text)
	s.text = append(s.text, make([]byte, longGram)...) // The last grams run into zeros.
	for start := 0; start < length; start += blockBytes {
		short, long := s.grams(s.text[start:], min(length-start, blockBytes))
		for _, gram := range long {
			made.set(newProbe(gram, longGram))
		}
		for bytes := shortGram; bytes > 0; bytes-- {
			short = s.shorten(short, bytes)
			for _, gram := range short {
				for nth := range 1 + moreBits(gram, bytes) {
					made.set(newProbe(nth<<32|uint64(gram), bytes))
				}
			}
		}
	}
	s.text = s.text[:0]
	return made
}

// grams returns the short gram at each of the first so many places of a text, and the sampled long ones.
func (s *signer) grams(text []byte, places int) (short []uint32, long []uint64) {
	s.short, s.long = slices.Grow(s.short[:0], places), slices.Grow(s.long[:0], places)
	short, long, sampled := s.short[:places], s.long[:places], 0
	for i := range short {
		gram, keep := binary.LittleEndian.Uint64(text[i:]), 0
		if isSampled(gram) {
			keep = 1
		}
		short[i], long[sampled] = uint32(gram), gram
		sampled += keep
	}
	return short, long[:sampled]
}

// shorten cuts grams to a length, and drops most repeats. It has no branch to mispredict.
func (s *signer) shorten(grams []uint32, bytes int) []uint32 {
	// No gram may seem to have been met. Zero's slot is the first, and one's is another.
	clear(s.recent[:])
	s.recent[0] = 1
	mask, kept := gramMask(bytes), 0
	for _, gram := range grams {
		gram &= mask
		slot, isNew := &s.recent[gram*0x9e3779b1>>(32-recentBits)], 0
		if *slot != gram {
			isNew = 1
		}
		*slot, grams[kept] = gram, gram
		kept += isNew
	}
	return grams[:kept]
}

// Package search ranks tools for a query with BM25F over stemmed words,
// and lets a synonym or a near spelling stand in for a word at a lower weight.
package search

import (
	"math"
	"slices"
	"strings"
)

const (
	synonymWeight = 0.7
	typoWeight    = 0.7
	// minTypoLength keeps short words, which have many neighbours, from being corrected.
	minTypoLength = 4
	// maxQueryWords bounds the work for a query that is a whole pasted document.
	maxQueryWords = 200
)

// Hit is a document that matches a query.
type Hit struct {
	Segment, Document int
	Score             float32
}

// A wanted word is found through any of its forms, and the best one counts.
type wanted []form

type form struct {
	term   string
	weight float32
}

// Search returns the best documents that accept admits, at most limit of them.
// Equal scores keep the order of segments and documents.
func Search(segments []*Segment, query string, limit int, accept func(segment, document int) bool) []Hit {
	wants := understand(segments, query)
	exactName := strings.ToLower(strings.TrimSpace(query[strings.IndexByte(query, ':')+1:]))
	largest := 0
	for _, s := range segments {
		largest = max(largest, len(s.names))
	}
	scratch := make([]float32, 2*largest)
	hits := make([]Hit, 0, limit+1)
	for i, s := range segments {
		scores := s.score(wants, scratch)
		for document, score := range scores {
			if score == 0 {
				continue
			}
			if s.names[document] == exactName {
				score *= 2
			}
			if len(hits) == limit && (limit == 0 || score <= hits[limit-1].Score) || !accept(i, document) {
				continue
			}
			place := len(hits)
			for place > 0 && hits[place-1].Score < score {
				place--
			}
			hits = slices.Insert(hits, place, Hit{i, document, score})
			hits = hits[:min(len(hits), limit)]
		}
	}
	return hits
}

func (s *Segment) score(wants []wanted, scratch []float32) []float32 {
	clear(scratch)
	scores, best := scratch[:len(s.names)], scratch[len(s.names):]
	for _, forms := range wants {
		for _, f := range forms {
			for _, p := range s.postings[f.term] {
				if gain := f.weight*p.strength - best[p.document]; gain > 0 {
					scores[p.document] += gain
					best[p.document] += gain
				}
			}
		}
		clear(best)
	}
	return scores
}

func understand(segments []*Segment, query string) []wanted {
	total := 0
	for _, s := range segments {
		total += len(s.names)
	}
	rarity := func(term string) float32 {
		n := float64(occurrences(segments, term))
		return float32(math.Log(1 + (float64(total)-n+0.5)/(n+0.5)))
	}
	var wants []wanted
	repeats := map[string]int{}
	for word := range words(query) {
		stem := term(word)
		if stem == "" {
			continue
		}
		// A word counts for more when repeated, but less each time.
		repeats[stem]++
		emphasis, own := 1/float32(repeats[stem]), rarity(stem)
		forms := wanted{{stem, emphasis * own}}
		for _, other := range synonyms()[stem] {
			forms = append(forms, form{other, emphasis * synonymWeight * min(own, rarity(other))})
		}
		if len(forms) == 1 && len(stem) >= minTypoLength && occurrences(segments, stem) == 0 {
			for _, other := range nearSpellings(segments, stem, strings.ToLower(word)) {
				forms = append(forms, form{other, emphasis * typoWeight * rarity(other)})
			}
		}
		if wants = append(wants, forms); len(wants) == maxQueryWords {
			break
		}
	}
	return wants
}

func occurrences(segments []*Segment, term string) (n int) {
	for _, s := range segments {
		n += len(s.postings[term])
	}
	return n
}

// nearSpellings returns the indexed terms that a mistyped word may have meant.
// A typo in the word's ending defeats the stemmer, so the word itself is tried too.
func nearSpellings(segments []*Segment, stem, word string) (near []string) {
	for _, s := range segments {
		for _, known := range s.spellings {
			if known.word[0] == word[0] && oneEditApart(known.word, word) || known.term[0] == stem[0] && oneEditApart(known.term, stem) {
				if !slices.Contains(near, known.term) {
					near = append(near, known.term)
				}
			}
		}
	}
	return near
}

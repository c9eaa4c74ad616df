package search

import (
	"iter"
	"strings"
	"unicode"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
)

// words splits text at punctuation and inside camelCase. Chinese and Japanese have no spaces,
// so they yield every pair of neighbouring characters.
func words(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for run := range strings.FieldsFuncSeq(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
			if !splitRun(run, yield) {
				return
			}
		}
	}
}

func splitRun(run string, yield func(string) bool) bool {
	start, previousAt, previous := 0, 0, rune(0)
	camelCase := false
	for at, r := range run {
		switch {
		case at == 0:
		case isIdeograph(r) && isIdeograph(previous):
			if !yield(run[previousAt : at+len(string(r))]) {
				return false
			}
			start = at
		case isIdeograph(r) != isIdeograph(previous), unicode.IsUpper(r) && unicode.IsLower(previous):
			camelCase = camelCase || unicode.IsUpper(r) && unicode.IsLower(previous)
			if !yield(run[start:at]) {
				return false
			}
			start = at
		}
		previousAt, previous = at, r
	}
	// "GitHub" must also meet "github".
	return yield(run[start:]) && (!camelCase || yield(run))
}

func isIdeograph(r rune) bool {
	return r >= 0x2E80 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana)
}

// term returns the form under which a word is indexed, or "" for a word that says nothing.
func term(word string) string {
	word = strings.ToLower(word)
	if stopWords[word] {
		return ""
	}
	stemmer := snowballstem.NewEnv(word)
	english.Stem(stemmer)
	return stemmer.Current()
}

// oneEditApart reports whether one insertion, deletion, substitution or swap turns a into b.
func oneEditApart(a, b string) bool {
	if len(a) < len(b) {
		a, b = b, a
	}
	if len(a)-len(b) > 1 {
		return false
	}
	for len(b) > 0 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	switch {
	case len(a) != len(b):
		return a[1:] == b
	case a == "":
		return false
	}
	return a[1:] == b[1:] || a[0] == b[1] && a[1] == b[0] && a[2:] == b[2:]
}

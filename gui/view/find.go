package view

import (
	"iter"
	"strings"
	"unicode/utf8"

	"mcpproxy/core/activity"
)

// Find yields the start and the end, in bytes, of each place where text has wanted. It ignores case as the log's search does.
func Find(text, wanted string) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		if wanted == "" {
			return
		}
		folded, wanted := activity.Fold(text), activity.Fold(wanted)
		// Folding keeps the number of characters, but may change their sizes.
		var inText, inFolded int
		advance := func(to int) int {
			for inFolded < to {
				_, size := utf8.DecodeRuneInString(text[inText:])
				_, foldedSize := utf8.DecodeRuneInString(folded[inFolded:])
				inText, inFolded = inText+size, inFolded+foldedSize
			}
			return inText
		}
		for {
			gap := strings.Index(folded[inFolded:], wanted)
			if gap < 0 || !yield(advance(inFolded+gap), advance(inFolded+len(wanted))) {
				return
			}
		}
	}
}

// Has reports whether Find would find anything.
func Has(text, wanted string) bool {
	for range Find(text, wanted) {
		return true
	}
	return false
}

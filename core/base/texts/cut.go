// Package texts has the rules for other people's text: which characters hide, and how text is cut.
package texts

import (
	"strings"
	"unicode/utf8"
)

// Prefix returns the start of text, in at most size bytes.
func Prefix[T string | []byte](text T, size int) T {
	if size >= len(text) {
		return text
	}
	for least := max(0, size-utf8.UTFMax+1); size > least && !utf8.RuneStart(text[size]); {
		size--
	}
	return text[:size]
}

// Ellipsis ends a text that was cut.
const Ellipsis = "…"

// Cut returns text as valid UTF-8. One of more than size bytes is cut there, and gains an Ellipsis.
func Cut(text string, size int) string {
	if len(text) > size {
		text = Prefix(text, size) + Ellipsis
	}
	return Valid(text)
}

// Valid replaces the bytes that are not UTF-8.
func Valid(text string) string {
	if utf8.ValidString(text) { // This is much quicker on long text.
		return text
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

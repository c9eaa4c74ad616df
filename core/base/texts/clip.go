// Package texts cuts text to a number of bytes without splitting a character.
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

// Valid is Prefix for text that may not be UTF-8. It drops the bytes that are not.
func Valid(text string, size int) string { return strings.ToValidUTF8(Prefix(text, size), "") }

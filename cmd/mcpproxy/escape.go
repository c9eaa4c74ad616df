package main

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"mcpproxy/core/base/rawjson"
)

// steersTerminal reports whether a terminal would act on r instead of showing it.
func steersTerminal(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }

// printableLine escapes what would steer a terminal, line ends included.
func printableLine(s string) string { return escapeRunes(s, "", quoteRune) }

// printableText is printableLine for text that may keep its line ends and tabs.
func printableText(s string) string { return escapeRunes(s, "\n\t", quoteRune) }

// printableJSON encodes value on one line, escaping the control characters that JSON allows in strings.
func printableJSON(value any) []byte {
	return []byte(escapeRunes(string(rawjson.Marshal(value)), "", unicodeEscape))
}

func unicodeEscape(r rune) string { return fmt.Sprintf(`\u%04x`, r) }

func quoteRune(r rune) string { return strings.Trim(strconv.QuoteRuneToASCII(r), "'") }

func escapeRunes(s, allowed string, escape func(rune) string) string {
	var out strings.Builder
	out.Grow(len(s))
	for _, r := range s {
		if steersTerminal(r) && !strings.ContainsRune(allowed, r) {
			out.WriteString(escape(r))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

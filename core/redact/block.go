package redact

import (
	"iter"
	"strings"
)

// appendBlock adds the lines of a YAML block, whose | or > is at a.value.
func (a *assignment) appendBlock(found []span) []span {
	text := a.text
	at := skip(text, a.value+max(1, angleAt(text, a.value, '>')), func(c byte) bool { return isDigit(c) || oneOf(c, "+- ") })
	if byteAt(text, at) == '#' {
		at = runEnd(text[:min(len(text), at+longestElement)], at, "")
	}
	if lineBreak(text, at) == 0 {
		return found
	}
	key := a.name.start
	if member := strings.LastIndex(text[a.name.end:a.value], "value"); member >= 0 {
		key = a.name.end + member
	}
	keyIndent := key - len(strings.TrimRight(text[:key], " -"))
	start, end := 0, 0
	for _, line := range linesBelow(text, at, keyIndent) {
		if end = line.end; start == 0 {
			start = line.start
		}
	}
	return appendFound(found, text, start, end)
}

// linesBelow yields the indent and the content of each line that is indented more than a key, whose own line ends at text[at].
func linesBelow(text string, at, keyIndent int) iter.Seq2[int, span] {
	return func(yield func(int, span) bool) {
		// The first line break shows how deep in JSON strings the lines lie.
		for escapes := lineBreak(text, at) - 1; escapes >= 0 && lineBreak(text, at) == escapes+1; {
			line := at + escapes + 1
			content := skip(text, line, isBlank)
			if at = lineEnd(text, content, escapes); at == content {
				continue
			}
			if content-line <= keyIndent || !yield(content-line, span{start: content, end: at}) {
				return
			}
		}
	}
}

// lineEnd finds the next line break that has so many backslashes, or the end of the string that holds the line.
func lineEnd(text string, at, escapes int) int {
	for ; at < len(text) && !oneOf(text[at], "\r\n"); at++ {
		if escapes == 0 {
			continue
		}
		next := skip(text, at, isBackslash)
		switch c, own := byteAt(text, next), (next-at)%(2*escapes); {
		case oneOf(c, "rn") && own == escapes, c == '"' && own < escapes:
			return next - own
		}
		at = next
	}
	return min(at, len(text))
}

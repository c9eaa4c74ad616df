package recorder

import (
	"bytes"
	"fmt"
	"math"
	"slices"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/base/texts"
)

// fit makes a masked result no longer than limit. Where it can, it stays JSON with all its blocks:
// structured content that has blocks beside it goes first, and then the longest strings lose their ends.
func fit(result []byte, limit int) []byte {
	parts := [][]byte{result}
	if members := rawjson.Others(result); len(members) > 1 {
		structured := slices.IndexFunc(members, func(m rawjson.Member) bool { return m.Name == "structuredContent" && len(m.Value) > limit/4 })
		if structured >= 0 && slices.ContainsFunc(members, func(m rawjson.Member) bool { return m.Name == "content" && len(m.Value) > limit/4 }) {
			parts = objectOf(slices.Delete(members, structured, structured+1))
		}
	}
	if fitted := shortenStrings(parts, limit); fitted != nil {
		return fitted
	}
	return texts.Prefix(result, limit)
}

// objectOf spells an object without copying its values.
func objectOf(members []rawjson.Member) (parts [][]byte) {
	for i, m := range members {
		parts = append(parts, append(rawjson.AppendString([]byte{"{,"[min(i, 1)]}, m.Name), ':'), m.Value)
	}
	return append(parts, []byte("}"))
}

const (
	// shortestKept is the length up to which a string is never shortened.
	shortestKept = 128
	cutNote      = "… [%d more bytes were not kept]"
	noteRoom     = len(cutNote) + 8
)

// shortenStrings joins the parts of a JSON text with the same most length for every string, or returns nil if none will do.
func shortenStrings(parts [][]byte, limit int) []byte {
	var long [][]byte
	room := limit
	eachLongString(parts, func(between, text []byte) {
		if room -= len(between); text != nil {
			long = append(long, text)
		}
	})
	slices.SortFunc(long, func(a, b []byte) int { return len(a) - len(b) })
	// Half a picture is of no use, so the room goes to the others.
	most := shareOf(long, room)
	isLost := func(text []byte) bool { return len(text) > most && isBase64(text) }
	kept := slices.DeleteFunc(slices.Clone(long), isLost)
	mostOfRest := shareOf(kept, room-(len(long)-len(kept))*noteRoom)
	if min(most, mostOfRest) < shortestKept {
		return nil
	}
	fitted := make([]byte, 0, limit)
	eachLongString(parts, func(between, text []byte) {
		start := text
		if isLost(text) {
			start = nil
		} else if len(text) > mostOfRest {
			start = wholeEscapes(texts.Prefix(text, mostOfRest-noteRoom))
		}
		if fitted = append(append(fitted, between...), start...); len(start) < len(text) {
			fitted = fmt.Appendf(fitted, cutNote, len(text)-len(start))
		}
	})
	return fitted
}

// shareOf returns how long each string may be for all to fit the room. They are sorted, the shortest first.
func shareOf(sorted [][]byte, room int) int {
	for i, text := range sorted {
		if share := room / (len(sorted) - i); len(text) > share {
			return share
		}
		room -= len(text)
	}
	if room < 0 {
		return 0
	}
	return math.MaxInt
}

// eachLongString visits the inside of each long string, with what comes before it. It ends each part with no string.
func eachLongString(parts [][]byte, visit func(between, text []byte)) {
	for _, part := range parts {
		from := 0
		for start, end := range rawjson.Strings(part) {
			if end-start > shortestKept {
				visit(part[from:start], part[start:end])
				from = end
			}
		}
		visit(part[from:], nil)
	}
}

func isBase64(text []byte) bool {
	return len(bytes.Trim(text[:min(len(text), 4096)], "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=")) == 0 &&
		bytes.ContainsAny(text[:min(len(text), 4096)], "0123456789+/")
}

// wholeEscapes takes from the start of a JSON string an escape that it ends in, which may be cut or half of a pair.
func wholeEscapes(text []byte) []byte {
	const longestEscape = len(`\ud83d\ude00`)
	for at := 0; at < len(text); at += 2 {
		next := bytes.IndexByte(text[at:], '\\')
		if next < 0 {
			break
		}
		if at += next; at+longestEscape > len(text) {
			return text[:at]
		}
		if text[at+1] == 'u' && text[at+2]|0x20 == 'd' && bytes.IndexByte([]byte("89abAB"), text[at+3]) >= 0 && text[at+6] == '\\' && text[at+7] == 'u' {
			at += longestEscape - 2
		}
	}
	return text
}

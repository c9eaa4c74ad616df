// Package tokens estimates what text and tool results cost in a model's context. Every model has a tokenizer
// of its own, so it goes by what they share, and its work is bounded however long the text.
package tokens

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"image"
	_ "image/gif" // These register the formats whose size can be read.
	_ "image/jpeg"
	_ "image/png"
	"strconv"

	"mcpproxy/core/base/rawjson"
)

// holders are the members that have blocks of content in them.
var holders = []string{"content", "contents", "messages", "resource"}

// Result estimates an MCP result: of a tool, a resource or a prompt. One that has no blocks counts as its JSON.
func Result(body []byte) (total int) {
	var objects int
	var structured, data, mimeType []byte
	rawjson.Descend(body, holders, func(name string, value json.RawMessage) {
		switch name {
		case "text", "uri", "name", "description":
			total += count(unquoted(value), true)
		case "data", "blob":
			data = unquoted(value)
		case "mimeType":
			mimeType = unquoted(value)
		case "structuredContent":
			structured = value
		}
	}, func() {
		// Clients give a model no other kind of binary data.
		if data != nil && bytes.HasPrefix(mimeType, []byte("image")) {
			total += picture(data)
		}
		objects, data, mimeType = objects+1, nil, nil
	})
	switch {
	// Structured content repeats the blocks, and a client shows one or the other.
	case structured != nil && (objects <= 1 || total == 0):
		return Text(structured)
	case objects <= 1:
		return Text(body)
	}
	return total
}

func unquoted(value []byte) []byte {
	if value[0] == '"' {
		return value[1 : len(value)-1]
	}
	return value
}

// picture charges by area, up to the size that a larger picture is scaled down to.
func picture(encoded []byte) int {
	const pixelsPerToken, most, longestHeader = 750, 1600, 256 << 10
	header := bytes.NewReader(encoded[:min(len(encoded), longestHeader)])
	size, _, err := image.DecodeConfig(base64.NewDecoder(base64.StdEncoding, header))
	if err != nil {
		return most
	}
	return int(min(int64(size.Width)*int64(size.Height)/pixelsPerToken+1, most))
}

// Text estimates text that a model reads as it is, such as a tool's definition.
func Text(text []byte) int { return count(text, false) }

// count reads all of a short text, and even samples of a long one. An escaped text is the inside of a JSON string.
func count(text []byte, escaped bool) int {
	const samples, sampleSize = 16, 128
	if len(text) <= samples*sampleSize {
		return (weigh(text, rest, escaped) + whole - 1) / whole
	}
	weight := 0
	for i := range samples {
		sample := text[(len(text)-1)/samples*i:][:1+sampleSize]
		weight += weigh(sample[1:], classOf[sample[0]], escaped)
	}
	return int(int64(weight) * int64(len(text)) / (samples * sampleSize * whole))
}

type class uint8

const (
	space class = iota
	lineBreak
	lower
	upper
	digit
	mark
	// twoBytes is Cyrillic, Greek, Arabic and accented letters, and wide is Chinese, Japanese and symbols.
	twoBytes
	wide
	classes
	// rest is a byte that goes on a character.
	rest = classes
)

// whole is the weight of one token.
const whole = 100

// weights has what a character adds, by class: when it starts a run of its class, and when it goes on with one.
// They were fitted to the o200k_base tokenizer on code, JSON, listings and prose in five languages.
var weights = [classes]struct{ first, next int }{
	space: {22, 9}, lineBreak: {76, 20}, lower: {67, 4}, upper: {91, 25}, digit: {150, 71}, mark: {57, 19}, twoBytes: {102, 13}, wide: {150, 63},
}

var classOf = func() (table [256]class) {
	for c := range table {
		switch {
		case c == ' ' || c == '\t':
			table[c] = space
		case c < ' ':
			table[c] = lineBreak
		case 'a' <= c && c <= 'z':
			table[c] = lower
		case 'A' <= c && c <= 'Z':
			table[c] = upper
		case '0' <= c && c <= '9':
			table[c] = digit
		case c < 0x80:
			table[c] = mark
		case c < 0xC0:
			table[c] = rest
		case c < 0xE0:
			table[c] = twoBytes
		default:
			table[c] = wide
		}
	}
	return table
}()

func weigh(text []byte, previous class, escaped bool) (weight int) {
	for at := 0; at < len(text); at++ {
		present := classOf[text[at]]
		if escaped && text[at] == '\\' && at+1 < len(text) {
			var length int
			present, length = classOfEscape(text[at+1:])
			at += length
		}
		switch present {
		case rest:
		case previous:
			weight += weights[present].next
		default:
			weight, previous = weight+weights[present].first, present
		}
	}
	return weight
}

// classOfEscape reads what follows a backslash.
func classOfEscape(text []byte) (_ class, length int) {
	switch {
	case text[0] == 'n' || text[0] == 'r':
		return lineBreak, 1
	case text[0] == 't':
		return space, 1
	case text[0] != 'u' || len(text) < 5:
		return mark, 1
	}
	switch char, _ := strconv.ParseUint(string(text[1:5]), 16, 16); {
	case char < 0x80:
		return classOf[char], 5
	case char < 0x800:
		return twoBytes, 5
	}
	return wide, 5
}

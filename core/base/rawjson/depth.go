package rawjson

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
	"strings"
)

const (
	// MaxDepth is how many objects and arrays may lie inside one another in a call's arguments.
	MaxDepth = 256
	// MaxValueDepth is the same for a result that goes inside JSON of ours. Parsers and encoders stop at 10,000.
	MaxValueDepth = 9_990
	// LayoutDepth is how many levels are indented for a person. What is deeper stays on one line,
	// because indentation grows with the square of the depth.
	LayoutDepth = 32
)

var ErrTooDeep = fmt.Errorf("they nest more than %d levels deep; send a flatter value", MaxDepth)

// NestsOver reports whether JSON has objects and arrays more than so many levels deep. It does not check the syntax.
func NestsOver(data []byte, levels int) bool {
	if len(data) <= levels || bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) <= levels {
		return false
	}
	for at, depth := 0, 0; at < len(data); at++ {
		switch data[at] {
		case '"':
			at = closingQuote(data, at)
		case '[', '{':
			if depth++; depth > levels {
				return true
			}
		case ']', '}':
			depth--
		}
	}
	return false
}

// closingQuote returns where the string that opens at an offset ends.
func closingQuote(data []byte, at int) int {
	for at++; at < len(data) && data[at] != '"'; at++ {
		if data[at] == '\\' {
			at++
		}
	}
	return at
}

// Strings yields where the inside of each string in JSON starts and ends. It does not check the syntax.
func Strings(data []byte) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		for at := 0; at < len(data); at++ {
			if start := at + 1; data[at] == '"' {
				if at = closingQuote(data, at); at >= len(data) || !yield(start, at) {
					return
				}
			}
		}
	}
}

// Truncated is the object that stands for JSON which is cut, broken or too deep, with its text in one string.
func Truncated(text []byte) json.RawMessage {
	return append(AppendString([]byte(`{"_truncated":`), text), '}')
}

// Shallow makes other people's JSON fit to go inside ours: past MaxDepth it becomes Truncated, with all of its text.
func Shallow(value json.RawMessage) json.RawMessage {
	if NestsOver(value, MaxDepth) {
		return Truncated(value)
	}
	return value
}

// Indent is json.Indent down to LayoutDepth.
func Indent(data []byte, prefix, indent string) ([]byte, error) {
	var compact bytes.Buffer
	if err := json.Compact(&compact, data); err != nil {
		return nil, err
	}
	data = compact.Bytes()
	out, depth := make([]byte, 0, 2*len(data)), 0
	margin := "\n" + prefix + strings.Repeat(indent, LayoutDepth)
	breakLine := func(level int) {
		if depth <= LayoutDepth {
			out = append(out, margin[:1+len(prefix)+level*len(indent)]...)
		}
	}
	for at := 0; at < len(data); at++ {
		switch c := data[at]; c {
		case '"':
			start := at
			at = closingQuote(data, at)
			out = append(out, data[start:at+1]...)
		case '[', '{':
			if out, depth = append(out, c), depth+1; data[at+1] != ']' && data[at+1] != '}' {
				breakLine(depth)
			}
		case ']', '}':
			if data[at-1] != '[' && data[at-1] != '{' {
				breakLine(depth - 1)
			}
			out, depth = append(out, c), depth-1
		case ',':
			out = append(out, c)
			breakLine(depth)
		case ':':
			out = append(out, ": "...)
		default:
			out = append(out, c)
		}
	}
	return out, nil
}

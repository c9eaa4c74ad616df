package mcp

import (
	"bytes"
	"encoding/json"

	"github.com/tidwall/gjson"

	"mcpproxy/core/base/texts"
)

// LineJoiner puts a pretty-printed object together again. Any other line passes straight through.
type LineJoiner struct {
	// Visit gets each line or object, trimmed, and ErrTooLarge if it is not whole.
	Visit func(text []byte, err error)
	held  []byte
	depth int
}

// Add takes what LineReader.Next returned.
func (j *LineJoiner) Add(line []byte, err error) {
	text := bytes.TrimSpace(line)
	if len(text) == 0 {
		return
	}
	// A stray brace must not swallow the messages after it.
	if j.held != nil && bytes.IndexByte([]byte(" \t\"}]"), line[0]) < 0 {
		j.Flush(nil)
	}
	if j.held == nil && !opensObject(text) {
		j.Visit(text, err)
		return
	}
	j.held, j.depth = append(append(j.held, text...), ' '), j.depth+openBraces(text)
	if len(j.held) > MaxMessageSize {
		err = ErrTooLarge
	}
	if j.depth <= 0 || err != nil {
		j.Flush(err)
	}
}

// Flush hands over what is held.
func (j *LineJoiner) Flush(err error) {
	if j.held != nil {
		j.Visit(bytes.TrimSpace(j.held), err)
		j.held, j.depth = nil, 0
	}
}

// opensObject is false for a response that already names its request: the rest may never come, and its caller can be told now.
func opensObject(line []byte) bool {
	if last := line[len(line)-1]; line[0] != '{' || last != '{' && last != ',' {
		return false
	}
	id, isResponse := Salvage(line)
	return id == nil || !isResponse
}

// openBraces counts the braces that a line of JSON opens, less those that it closes.
func openBraces(line []byte) (open int) {
	quoted := false
	for at := 0; at < len(line); at++ {
		switch c := line[at]; {
		case c == '\\':
			at++
		case c == '"':
			quoted = !quoted
		case c == '{' && !quoted:
			open++
		case c == '}' && !quoted:
			open--
		}
	}
	return open
}

// The TypeScript SDK writes the id last.
var trailingID = texts.Regexp(`[,{]\s*"id"\s*:\s*(-?[0-9]+|"[^"\\]*")\s*(?:,\s*"jsonrpc"\s*:\s*"2\.0"\s*)?}\s*$`)

// Salvage reads the id from the ends of a message that is too large, too deep or malformed,
// so that its sender or the call that waits for it can be told at once. The id is nil if none is found.
func Salvage(data []byte) (id json.RawMessage, isResponse bool) {
	head, tail := data[:min(len(data), keptEnd/2)], data[max(0, len(data)-keptEnd/2):]
	if len(head) == 0 || head[0] != '{' {
		return nil, false
	}
	isResponse = gjson.GetBytes(head, "result").Exists() || gjson.GetBytes(head, "error").Exists()
	// JavaScript leaves out a result that is undefined.
	isResponse = isResponse || len(head) == len(data) && gjson.GetBytes(head, "jsonrpc").Exists() && !gjson.GetBytes(head, "method").Exists()
	if leading := gjson.GetBytes(head, "id"); leading.Index+len(leading.Raw) < len(head) && json.Valid([]byte(leading.Raw)) {
		return json.RawMessage(leading.Raw), isResponse
	}
	if match := trailingID().FindSubmatch(tail); match != nil && json.Valid(match[1]) {
		return match[1], isResponse
	}
	return nil, isResponse
}

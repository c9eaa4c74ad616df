package mcp

import (
	"encoding/json"

	"github.com/tidwall/gjson"

	"mcpproxy/core/base/texts"
)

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

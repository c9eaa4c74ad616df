package upstream

import (
	"bytes"
	"encoding/json"
	"strconv"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/mcp"
)

// ourID reads an id or a progress token of ours, which some servers send back as a string. It is 0 for any other.
func ourID(id json.RawMessage) int64 {
	number, err := strconv.ParseInt(string(bytes.Trim(id, `"`)), 10, 64)
	if err != nil {
		return 0
	}
	return number
}

// afterNoise finds a message behind text that was printed without a line break, or behind a byte order mark.
func afterNoise(line []byte) ([]byte, bool) {
	start := bytes.Index(line, []byte(`{"`))
	if start <= 0 || string(rawjson.Get(line[start:], "jsonrpc")) != `"2.0"` {
		return nil, false
	}
	// A server that logs its traffic to stdout prints "sending: {...}", and then the message itself.
	if noise := bytes.TrimSpace(line[:start]); bytes.HasSuffix(noise, []byte(":")) || bytes.HasSuffix(noise, []byte(">")) {
		return nil, false
	}
	m, err := mcp.Parse(line[start:])
	return line[start:], err == nil && m.Method == ""
}

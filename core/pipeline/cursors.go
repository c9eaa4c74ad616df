package pipeline

import (
	"crypto/sha256"
	"encoding/json"
	"slices"
	"sync"

	"mcpproxy/core/base/rawjson"
)

// cursors are the latest that servers have given, by digest. They let a list's later pages count as bare.
type cursors struct {
	mu    sync.Mutex
	given [][sha256.Size]byte
}

func digestCursor(server string, cursor json.RawMessage) [sha256.Size]byte {
	return sha256.Sum256([]byte(server + ":" + rawjson.GetString(cursor)))
}

func (c *cursors) note(server string, page json.RawMessage) {
	const kept = 1_000
	if cursor := rawjson.Get(page, "nextCursor"); cursor != nil {
		digest := digestCursor(server, cursor)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.given = slices.DeleteFunc(c.given, func(known [sha256.Size]byte) bool { return known == digest })
		c.given = append(c.given[max(0, len(c.given)-kept):], digest)
	}
}

// isServers reports whether a cursor is empty or the server's own, and so no text of the caller's.
func (c *cursors) isServers(server string, cursor json.RawMessage) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return string(cursor) == "null" || string(cursor) == `""` ||
		rawjson.GetString(cursor) != "" && slices.Contains(c.given, digestCursor(server, cursor))
}

package view

import (
	"iter"

	"mcpproxy/core/activity"
)

// Find yields the start and the end, in bytes, of each place where text has wanted, as the log's search finds it.
func Find(text, wanted string) iter.Seq2[int, int] {
	if wanted == "" { // Every cell that is drawn asks.
		return func(func(start, end int) bool) {}
	}
	return activity.Find([]byte(text), wanted)
}

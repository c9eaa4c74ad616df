package web

import (
	"strings"
	"testing"

	"mcpproxy/gui/view"
)

func BenchmarkMarkUp100KB(b *testing.B) {
	document := "[" + strings.Repeat(`{"name":"<note>","size":1024,"tags":["a","b"]},`, 2200) + "null]"
	b.SetBytes(int64(len(document)))
	for b.Loop() {
		markUp(view.JSON(document))
	}
}

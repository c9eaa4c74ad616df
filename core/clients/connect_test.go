package clients

import (
	"fmt"
	"strings"
	"testing"
)

// BenchmarkMove edits a file like Claude Code's, in which the servers are a small part.
func BenchmarkMove(b *testing.B) {
	p := &Plan{address: address{listen: "127.0.0.1:8080"}}
	p.Client, _ = find(ClaudeCode)
	move := new(Import)
	var entries []string
	for i := range 20 {
		entries = append(entries, fmt.Sprintf(`"s%d": {"command": "x"}`, i))
		move.Servers = append(move.Servers, &Server{origins: []*candidate{{key: fmt.Sprint("s", i)}}})
	}
	for _, kilobytes := range []int{1, 10_000} {
		history := strings.Repeat(`{"display": "`+strings.Repeat("x", 1000)+`"},`, kilobytes)
		doc := fmt.Appendf(nil, `{"history": [%s], "mcpServers": {%s}}`, history, strings.Join(entries, ",\n"))
		b.Run(fmt.Sprint("KB=", kilobytes), func(b *testing.B) {
			for b.Loop() {
				if _, taken, err := p.edit(doc, move, "token", false); err != nil || len(taken) != len(entries) {
					b.Fatal(err)
				}
			}
		})
	}
}

package handover

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"mcpproxy/core/mcp"
)

// A core reads requests in pieces, answers some and dies. Each one that it has taken whole and
// not answered must be recovered once, and so must the start of the next.
func FuzzNotesLoseNoRequest(f *testing.F) {
	f.Add([]byte{30, 200, 1, 7, 255, 90, 3})
	f.Add([]byte{59})
	f.Add([]byte{254, 254, 0, 0, 253, 1})
	memory := make([]byte, notesSize)
	f.Fuzz(func(t *testing.T, steps []byte) {
		steps = steps[:min(len(steps), 200)]
		clear(memory[:inboxAt+64<<10])
		var sent bytes.Buffer
		for id := 0; sent.Len() < 256*len(steps); id++ {
			fmt.Fprintf(&sent, `{"jsonrpc":"2.0","id":"%s%d","method":%q}`+"\n", strings.Repeat("x", id*7%20), id, []string{"ping", mcp.MethodCallTool}[id%2])
		}
		notes := &Notes{memory: memory}
		inbox, unanswered, ends := notes.Inbox(&sent), map[string]bool{}, map[string]func(){}
		var taken []byte
		var lastRead []string
		for i, step := range steps {
			piece := make([]byte, int(step)+1)
			n, _ := inbox.Read(piece)
			lines := bytes.Split(append(taken, piece[:n]...), []byte("\n"))
			taken, lastRead = lines[len(lines)-1], nil
			for _, line := range lines[:len(lines)-1] {
				m, _ := mcp.Parse(line)
				unanswered[string(m.ID)], lastRead = m.Method == mcp.MethodCallTool, append(lastRead, string(m.ID))
				// The core may die before it has noted what it has just read.
				if i < len(steps)-1 || step%2 == 0 {
					ends[string(m.ID)] = notes.Begin(PendingOf(m))
				}
			}
			if ids := slices.Sorted(maps.Keys(ends)); len(ids) > 0 && step%3 > 0 {
				// A line that is still in the inbox cannot be told from one that was never noted.
				id := ids[int(step)%len(ids)]
				if ends[id](); i < len(steps)-1 || !slices.Contains(lastRead, id) {
					delete(unanswered, id)
				}
				delete(ends, id)
			}
		}
		lost, unread := (&Notes{memory: memory}).Recover()
		recovered := map[string]bool{}
		for _, pending := range lost {
			recovered[string(pending.ID)] = pending.IsToolCall
		}
		if !maps.Equal(recovered, unanswered) || len(lost) != len(recovered) || !bytes.Equal(unread, taken) {
			t.Errorf("recovered %v and %q, want %v and %q", recovered, unread, unanswered, taken)
		}
		if lost, unread = notes.Recover(); len(lost)+len(unread) > 0 {
			t.Errorf("recovered again: %v and %q", lost, unread)
		}
	})
}

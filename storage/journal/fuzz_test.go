package journal

import (
	"bytes"
	"encoding/json"
	"testing"
	"time"

	"mcpproxy/core/call"
)

// Whatever names a caller chooses, a line is one record that encoding/json and our shortcuts read alike, and any damage shows.
func FuzzLinesRoundTrip(f *testing.F) {
	f.Add("read", "claude", uint32(1), uint16(0), byte(1))
	f.Add("a\nb\xff", `","rows":[{"id":"x"}],"crc":"00000000"}`, uint32(1<<31), uint16(90), byte(0x80))
	f.Fuzz(func(t *testing.T, tool, client string, n uint32, at uint16, flip byte) {
		seq, now := uint64(n)+1, time.Unix(int64(n), int64(at))
		record := Record{Kind: KindIntent, ClientName: client, Action: call.Action{Tool: tool, Server: client}}
		line := Line(Encode(&record).appendLine(nil, seq, now))
		if !line.intact() || !line.Whole() || line.Seq() != seq || !line.Is(KindIntent) || bytes.Count(line, []byte("\n")) != 1 {
			t.Fatalf("the line is %q", line)
		}
		var standard Record
		ours, err := line.Record()
		if err != nil || json.Unmarshal(line, &standard) != nil {
			t.Fatalf("%q cannot be read: %v", line, err)
		}
		for _, read := range []*Record{ours, &standard} {
			if read.Seq != seq || !read.Timestamp.Equal(now) || read.ClientName != string([]rune(client)) || read.Action.Tool != string([]rune(tool)) {
				t.Errorf("%q reads as %+v", line, read)
			}
		}
		if rows, err := line.Rows(); len(rows) > 0 || err != nil {
			t.Errorf("%q vouches for %v, %v", line, rows, err)
		}
		cut := int(at) % len(line)
		if line[cut] ^= flip; flip != 0 && line.intact() || line[:cut].intact() {
			t.Errorf("the damage at byte %d of %q does not show", cut, line)
		}
	})
}

// The head of a line is read without decoding it, and must not say otherwise than the whole.
func FuzzHeadAgreesWithTheRecord(f *testing.F) {
	f.Add(Encode(&Record{Kind: KindIntent}).appendLine(nil, 7, time.Unix(1, 2)))
	f.Add([]byte(`{"seq":1,"timestamp":"2026-01-01T00:00:00.000000000Z","kind":"a","seq":2}`))
	f.Add([]byte(`{"seq":99999999999999999999,"timestamp":"`))
	f.Fuzz(func(t *testing.T, data []byte) {
		line := Line(data)
		_, _ = line.Rows()
		seq, _, kind := line.Head()
		record, err := line.Record()
		if err == nil && len(kind) > 0 && (record.Seq != seq || string(record.Kind) != string(kind) && !bytes.Contains(kind, []byte(`\`))) {
			t.Errorf("the head says %d and %q, the record %d and %q", seq, kind, record.Seq, record.Kind)
		}
	})
}

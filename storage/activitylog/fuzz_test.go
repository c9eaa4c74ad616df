package activitylog

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"mcpproxy/core/activity"
	"mcpproxy/core/call"
	"mcpproxy/storage/boltfile"
)

func decodeWhole(block storedBlock) (rows []storedRow, err error) {
	defer func() {
		if fault := recover(); fault != nil {
			err, _ = fault.(error)
		}
	}()
	var reader blockReader
	reader.load(block.first, func(part int, _ uint64) []byte { return block.parts[part] }, true)
	checked(block.parts[prosePart])
	for i := range reader.rows() {
		rows = append(rows, storedRow{})
		reader.read(i, &rows[i])
	}
	return rows, nil
}

// A block gives back the rows that went in, and a damaged one gives an error and never other rows.
func FuzzBlocksRoundTrip(f *testing.F) {
	f.Add("notes|read||\xff\x00|{\"a\":1}", byte(3), int64(1_800_000_000e9), uint16(5), byte(1))
	f.Add(strings.Repeat("é|long text ", 40), byte(127), int64(-1), uint16(900), byte(0xff))
	f.Fuzz(func(t *testing.T, texts string, count byte, number int64, at uint16, flip byte) {
		words, used := strings.Split(texts, "|"), 0
		word := func() string {
			used++
			return words[used%len(words)]
		}
		rows := make([]storedRow, int(count)%blockRows+1)
		for i := range rows {
			n := number * int64(i+1)
			rows[i].Record = activity.Record{
				Seq: uint64(10 + i), ID: fmt.Sprint(word(), i), Timestamp: time.Unix(0, n).UTC(), JournalSeq: uint64(n), RequestBytes: int(n >> 3),
				Type: activity.Type(word()), Status: call.Status(word()), Source: call.Source(word()), Client: word(), ServerName: word(), ToolName: word(),
				Intent:       call.Intent{Risk: call.Risk(word()), Reason: word(), Sensitivity: word()},
				Access:       activity.Access{Tenant: word(), Subject: word(), Environment: word(), Model: word(), Classes: []string{word(), word()}},
				ErrorMessage: word(), SessionID: word(), RequestID: word(), ParentID: word(), Metadata: rawJSON(word()), Arguments: rawJSON(word()), Response: word(),
				Sensitive: n&1 == 0, ArgumentsTruncated: n&2 == 0, ResponseTruncated: n&4 == 0,
				Target: word(), TargetKind: activity.TargetKind(word()), ConversationID: word(), Project: word(), Risk: call.Risk(word()),
				ReplayOf: word(), ResultTokens: int(n >> 5),
			}
			if n&16 == 0 {
				rows[i].blobs[i%2] = blob{unit: uint64(n), pieces: int(n >> 40), size: n >> 1, stored: n >> 2}
				rows[i].laterFields = string(appendText([]byte{100}, word()))
			}
			if n&8 == 0 {
				rows[i].DurationMs = &n
			}
		}
		var w blockWriter
		for i := range rows {
			w.add(&rows[i])
		}
		block := w.finish(rows[0].Seq, 1)
		if got, err := decodeWhole(block); err != nil || !reflect.DeepEqual(got, rows) {
			t.Fatalf("got %+v, %v; want %+v", got, err, rows)
		}
		for _, row := range rows {
			for span := range activity.Spans(row.Arguments, 1<<30) {
				text := activity.AppendFolded(nil, span.AppendReading(nil, activity.Reading(flip%2)))
				if text = text[int(at)%(len(text)+1):]; !block.signature.admits(probesOf(text[:min(len(text), int(flip))])) {
					t.Fatalf("the signature rules out %q", text)
				}
			}
		}
		part := block.parts[int(at)%partCount]
		part[int(at)/partCount%len(part)] ^= max(flip, 1)
		if _, err := decodeWhole(block); !errors.Is(err, boltfile.ErrDamaged) {
			t.Errorf("damage gave the error %v", err)
		}
	})
}

package activitylog

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"mcpproxy/core/activity"
	"mcpproxy/core/call"
	"mcpproxy/core/testkit"
)

// fullRow is the second row of testdata/format1.db.gz, whose first has only an ID, a type, a status and a time.
func fullRow() activity.Record {
	return activity.Record{
		Seq: 2, ID: "full", Type: activity.TypeToolCall, Timestamp: epoch.Add(123456789), Status: call.StatusError,
		Source: call.SourceMCP, Client: "cursor", ServerName: "files", ToolName: "read_file",
		Intent:     call.Intent{Risk: call.Read, Sensitivity: "private", Reason: "Check the Notes"},
		Access:     activity.Access{Tenant: "acme", Subject: "ci-bot", Environment: "prod", Model: "m1", Classes: []string{"code", "pii"}},
		DurationMs: new(int64(250)), ErrorMessage: "no such file", SessionID: "session", RequestID: "request", ParentID: "parent",
		Sensitive: true, JournalSeq: 41, Metadata: json.RawMessage(`{"code": "x"}`), RequestBytes: 70_000, ResponseBytes: 80_000,
		ArgumentsTruncated: true, ResponseTruncated: true, PayloadState: activity.PayloadLost,
		Arguments: json.RawMessage(`{"n":9007199254740993}`), Response: "日本語 日本語 日本語 日本語",
	}
}

// fullRow2 has the fields that format 2 added too.
func fullRow2() activity.Record {
	row := fullRow()
	row.Target, row.TargetKind, row.ConversationID, row.Project = `C:\notes.txt`, activity.TargetPath, "conversation", "/home/me/project"
	row.Risk, row.ResultTokens, row.ReplayOf = call.Destructive, 1234, "bare"
	return row
}

// sample returns the path of a copy of a file in testdata.
func sample(t *testing.T, name string) string {
	unzipped, err := gzip.NewReader(bytes.NewReader(readFile(t, "testdata/"+name+".db.gz")))
	testkit.Check(t, err)
	data, err := io.ReadAll(unzipped)
	testkit.Check(t, err)
	path := newPath(t)
	testkit.Check(t, os.WriteFile(path, data, 0o600))
	return path
}

func TestAFileOfFormat1StaysReadable(t *testing.T) {
	s, bare := openAt(t, sample(t, "format1"), Options{}), rowAt("bare", epoch)
	bare.Seq = 1
	sameRows(t, "the rows", everyRow(t, s), []activity.Record{bare, fullRow()})
	found := collect(t, s.All(background, activity.Query{Filter: activity.Filter{Text: "the notes", SessionID: "session"}}))
	dataMap, err := s.DataMap(activity.RollupQuery{Tenant: "acme"})
	if err != nil || len(found) != 1 || len(dataMap.Rows) != 2 || s.JournalSeq() != 41 || len(s.Problems()) > 0 {
		t.Errorf("found %d rows; data map %+v, %v; JournalSeq %d; problems %q", len(found), dataMap, err, s.JournalSeq(), s.Problems())
	}
}

// The texts of testdata/format2.db.gz. The signature of the first is in a group, that of the second is loose,
// and that of the third is its block's.
var sampleTexts = [...]string{"Grouped: Zwölf Boxkämpfer", "Loose: 敏捷的狐狸 jumps", "In the block: ΟΔΟΣ 42"}

// format2Rows are the rows of testdata/format2.db.gz.
func format2Rows() []activity.Record {
	padded := func(text string) string { return `{"text":"` + text + strings.Repeat(`\n`, 20_000) + `"}` }
	picture := `{"type":"image","data":"` + strings.Repeat("QUJD", 4<<20) + `"}`
	rows := resultRows(padded(sampleTexts[0]), "", picture, padded(sampleTexts[1]), padded(sampleTexts[1]), sampleTexts[2], "imported")
	rows[1], rows[6].Imported = fullRow2(), true
	for i := range rows {
		rows[i].Seq = uint64(i + 1)
	}
	return rows
}

func TestAFileOfFormat2StaysReadable(t *testing.T) {
	s := openAt(t, sample(t, "format2"), Options{})
	sameRows(t, "the rows", everyRow(t, s), format2Rows())
	for i, want := range [][]string{{"row0"}, {"row3", "row4"}, {"row5"}} {
		if found := admitting(t, s, sampleTexts[i]); found != 1 {
			t.Errorf("%d signatures admit %q", found, sampleTexts[i])
		}
		wantFound(t, s, activity.Filter{Text: sampleTexts[i]}, want...)
	}
	wantFound(t, s, activity.Filter{Text: "ö"}, "row0")
	wantFound(t, s, activity.Filter{Text: "j"}, "row3", "row4")
	wantFound(t, s, activity.Filter{Target: `C:\notes.txt`, ConversationID: "conversation", Tenant: "acme"}, "full")

	stored := s.index.Load().blobBytes
	testkit.Check(t, s.Append(format2Rows()[:1], 42))
	testkit.Equal(t, "bytes stored for a repeat", s.index.Load().blobBytes-stored, 0)
	checkNothingIsLeftOver(t, s)
}

func TestTheFormatHasAPlaceForEveryField(t *testing.T) {
	for field, value := range reflect.ValueOf(fullRow2()).Fields() {
		if value.IsZero() && !slices.Contains([]string{"Imported", "PayloadOmitted", "Match"}, field.Name) {
			t.Errorf("Record.%s is new: add it to taggedFields", field.Name)
		}
	}
}

func TestFieldsOfALaterVersionOutliveTheRewritingOfTheirBlock(t *testing.T) {
	s, later := openIdle(t, newPath(t)), string(appendText([]byte{99}, "a later version's"))
	testkit.Check(t, s.Append([]activity.Record{rowAt("first", epoch), fullRow2()}, 1))
	var p packer
	testkit.Check(t, s.pack(&p, func() {
		rows := p.t.readBlock(1)
		rows[1].laterFields = later
		p.replace(p.ix.blocks[0], rows)
	}))
	testkit.Check(t, s.rewrite(&p, false))

	s.retention.Store(&Retention{MaxRows: 2})
	testkit.Check(t, s.Append([]activity.Record{rowAt("third", epoch)}, 2))
	_, err := s.expire(1<<20, 9)
	testkit.Check(t, err)
	testkit.Check(t, s.scan(background, func(sc *scan) {
		testkit.Equal(t, "the row", sc.readBlock(2)[0], storedRow{Record: fullRow2().Expired(), laterFields: later})
	}))
}

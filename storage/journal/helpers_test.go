package journal_test

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"mcpproxy/core/audit"
	"mcpproxy/core/call"
	"mcpproxy/core/testkit"
	"mcpproxy/storage/journal"
)

// tester is a test or one case of a property.
type tester interface {
	Helper()
	Fatal(...any)
	Fatalf(string, ...any)
}

func optionsIn(root string) journal.Options {
	return journal.Options{
		Dir: filepath.Join(root, "audit"), ExportDir: filepath.Join(root, "audit-checkpoints"), KeyDir: filepath.Join(root, "keys"),
		CheckpointRecords: 4, CheckpointInterval: time.Hour, SegmentBytes: 64 << 20,
	}
}

func open(t testing.TB, o journal.Options) *journal.Journal {
	t.Helper()
	j, err := journal.Open(o)
	testkit.Check(t, err)
	t.Cleanup(func() { _ = j.Close() })
	return j
}

func intent() *journal.Record {
	return &journal.Record{
		Kind: journal.KindIntent, RequestID: "01JOURNAL", Principal: &call.Principal{Subject: "ci-bot", Method: call.AuthToken},
		Action:    call.Action{Tool: "read_file", Server: "files"},
		Admission: call.Admission{Decision: call.Decision{Effect: call.Allow}},
	}
}

func add(t testing.TB, j *journal.Journal, records int) {
	t.Helper()
	for range records {
		seq, err := j.Append(journal.Encode(intent()))
		testkit.Check(t, err)
		j.SetReplayFrom(seq + 1)
	}
}

// run is one life of a core: it opens the journal, adds records and stops cleanly.
func run(t testing.TB, o journal.Options, records int) {
	t.Helper()
	j := open(t, o)
	add(t, j, records)
	testkit.Check(t, j.Close())
}

// sealedJournal has ten records, with checkpoints at 5, 10 and 13.
func sealedJournal(t testing.TB) journal.Options {
	o := optionsIn(t.TempDir())
	run(t, o, 10)
	return o
}

func copyOf(t testing.TB, o journal.Options) journal.Options {
	root := t.TempDir()
	testkit.Check(t, os.CopyFS(root, os.DirFS(filepath.Dir(o.Dir))))
	return optionsIn(root)
}

func livePath(o journal.Options) string { return filepath.Join(o.Dir, journal.LiveFile) }

func read(t tester, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	testkit.Check(t, err)
	return data
}

func write(t tester, path string, data []byte) {
	t.Helper()
	testkit.Check(t, os.WriteFile(path, data, 0o600))
}

func editLines(t tester, o journal.Options, edit func([][]byte) [][]byte) {
	t.Helper()
	write(t, livePath(o), bytes.Join(edit(slices.Collect(bytes.Lines(read(t, livePath(o))))), nil))
}

func exports(t tester, o journal.Options) []string {
	paths, err := filepath.Glob(filepath.Join(o.ExportDir, "*"))
	testkit.Check(t, err)
	return paths
}

func verify(t tester, o journal.Options) *audit.Report {
	t.Helper()
	report, err := o.Verify(context.Background(), nil)
	testkit.Check(t, err)
	return report
}

func mustVerify(t tester, o journal.Options) *audit.Report {
	t.Helper()
	report := verify(t, o)
	if !report.OK {
		t.Fatalf("problems: %+v", report.Problems)
	}
	return report
}

func mustFind(t tester, report *audit.Report, code string, seq uint64) {
	t.Helper()
	if report.OK || !slices.ContainsFunc(report.Problems, func(p audit.Problem) bool { return p.Code == code && p.Seq == seq }) {
		t.Fatalf("want %s at %d, got %+v", code, seq, report.Problems)
	}
}

func recordsOf(t tester, o journal.Options, kind journal.Kind) (records []*journal.Record) {
	t.Helper()
	reader, err := journal.NewReader(context.Background(), o.Dir)
	testkit.Check(t, err)
	defer reader.Close()
	for record, err := range reader.Records(0, func(line journal.Line) bool { return line.Is(kind) }) {
		testkit.Check(t, err)
		records = append(records, record)
	}
	return records
}

// commit appends a record and waits until it is on disk.
func commit(j *journal.Journal, record *journal.Record) (seq uint64, err error) {
	if seq, err = j.Append(journal.Encode(record)); err != nil {
		return 0, err
	}
	return seq, j.Sync(seq)
}

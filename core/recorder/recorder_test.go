package recorder

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"mcpproxy/core/activity"
	"mcpproxy/core/audit"
	"mcpproxy/core/base/datadir"
	"mcpproxy/core/base/events"
	"mcpproxy/core/call"
	"mcpproxy/core/redact"
	"mcpproxy/core/testkit"
	"mcpproxy/storage/activitylog"
	"mcpproxy/storage/journal"
)

const secret = "s3cr3t-Zq8xW2vK9mLp4Tn7"

var cursor = call.Actor{
	Principal: &call.Principal{Subject: "cursor", Tenant: "acme", Method: call.AuthToken},
	Source:    call.SourceMCP, SessionID: "session-1", ClientName: "Cursor", ClientVersion: "2.1",
}

// disk is the journal's file, with switches.
type disk struct {
	journal.File
	failWrites, failSyncs atomic.Bool
	syncs                 atomic.Int64
}

var errDisk = errors.New("no space left on device")

func (d *disk) WriteAt(p []byte, at int64) (int, error) {
	if d.failWrites.Load() {
		return 0, errDisk
	}
	return d.File.WriteAt(p, at)
}

func (d *disk) Sync() error {
	if d.syncs.Add(1); d.failSyncs.Load() {
		return errDisk
	}
	return d.File.Sync()
}

type fixture struct {
	*Recorder
	t    testing.TB
	dir  datadir.Dir
	disk *disk
	// begun has the entry of each request.
	begun sync.Map
}

var settings = audit.Defaults

func openIn(t testing.TB, dir datadir.Dir) *fixture {
	t.Helper()
	f, redactor := &fixture{t: t, dir: dir, disk: new(disk)}, redact.New()
	redactor.Add(secret)
	var err error
	f.Recorder, err = Open(Options{Journal: settings, Dir: dir, Redactor: redactor, Hub: new(events.Hub),
		WrapJournalFile: func(file journal.File) journal.File { f.disk.File = file; return f.disk }})
	testkit.Check(t, err)
	t.Cleanup(func() { _ = f.Close() })
	return f
}

func newFixture(t testing.TB) *fixture { return openIn(t, datadir.Dir(t.TempDir())) }

func (f *fixture) reopen() *fixture {
	testkit.Check(f.t, f.Close())
	return openIn(f.t, f.dir)
}

// crash opens a copy of the files as kill -9 would leave them. It needs a synctest bubble, where no timer runs meanwhile.
func (f *fixture) crash() *fixture {
	dir := f.t.TempDir()
	testkit.Check(f.t, os.CopyFS(dir, os.DirFS(string(f.dir))))
	return openIn(f.t, datadir.Dir(dir))
}

func (f *fixture) Begin(r *call.Request) error {
	entry, err := f.Recorder.Begin(r)
	f.begun.Store(r, entry)
	return err
}

func (f *fixture) Finish(r *call.Request, result *call.Result) error {
	entry, _ := f.begun.LoadAndDelete(r)
	_, err := entry.(*Entry).Finish(result)
	return err
}

func (f *fixture) problems() []string {
	ofJournal, ofStorage := f.Problems()
	return append(ofJournal, ofStorage...)
}

func newCall(arguments string) *call.Request {
	return &call.Request{
		ID: NewRequestID(), Started: time.Now(), Method: "tools/call",
		Actor: cursor, Server: "files", Tool: "read_file", Risk: call.Read,
		Intent: call.Intent{Risk: call.Read, Reason: "to answer a question"}, Arguments: json.RawMessage(arguments),
	}
}

func success(result string) *call.Result {
	return &call.Result{Status: call.StatusSuccess, Body: json.RawMessage(result)}
}

func (f *fixture) call(arguments, result string) *call.Request {
	f.t.Helper()
	c := newCall(arguments)
	testkit.Check(f.t, errors.Join(f.Begin(c), f.Finish(c, success(result))))
	return c
}

// rows returns the stored rows, oldest first, without waiting for any.
func (f *fixture) rows(types ...activity.Type) (rows []activity.Record) {
	f.t.Helper()
	for row, err := range f.store.Appended(context.Background(), 0, f.store.LastSeq(), activity.Filter{Types: types, IncludeCallTool: true}, activitylog.WholePayloads) {
		testkit.Check(f.t, err)
		rows = append(rows, row)
	}
	return rows
}

func (f *fixture) journalText() string {
	text, err := os.ReadFile(f.dir.Join("audit", journal.LiveFile))
	testkit.Check(f.t, err)
	return string(text)
}

func (f *fixture) verify() *audit.Report {
	f.t.Helper()
	report, err := f.Verify(f.t.Context(), true)
	testkit.Check(f.t, err)
	return report
}

func (f *fixture) mustVerify() *audit.Report {
	f.t.Helper()
	report := f.verify()
	if !report.OK {
		f.t.Fatalf("problems: %+v", report.Problems)
	}
	return report
}

func TestACallIsTwoRecordsAndTwoRowsWithin100ms(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		c := f.call(`{"path":"/diary","n":12345678901234567890}`, `{"content":"dear diary"}`)
		time.Sleep(100 * time.Millisecond)
		rows := f.rows()
		if len(rows) != 2 || rows[0].JournalSeq != 2 || rows[0].RequestID != c.ID {
			t.Fatalf("%+v", rows)
		}
		call, wrapper := rows[0], rows[1]
		if call.Type != activity.TypeToolCall || call.Client != "cursor" || call.Access.Tenant != "acme" || call.JournalSeq != 2 ||
			string(call.Arguments) != string(c.Arguments) || call.Response != `{"content":"dear diary"}` {
			t.Errorf("%+v", call)
		}
		if wrapper.ToolName != "call_tool_read" || wrapper.RequestID != call.RequestID || !bytes.Contains(wrapper.Metadata, []byte(`"target_tool":"read_file"`)) ||
			string(wrapper.Arguments) != `{"name":"files:read_file","args":{"path":"/diary","n":12345678901234567890}}` {
			t.Errorf("%+v", wrapper)
		}
	})
}

func TestOnlyWritesWaitForTheDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.call(`{}`, `{}`)
		for _, risk := range append(slices.Clone(call.Risks), "") {
			c, before := newCall(`{}`), f.disk.syncs.Load()
			c.Risk = risk
			testkit.Check(t, f.Begin(c))
			if waited := f.disk.syncs.Load() > before; waited == (risk == call.Read) {
				t.Errorf("risk %q: waited %v", risk, waited)
			}
		}
	})
}

func TestTheJournalHoldsNoContent(t *testing.T) {
	f := newFixture(t)
	c := newCall(`{"pin":"ARGUMENT"}`)
	c.Intent.Reason = "REASON"
	testkit.Check(t, errors.Join(f.Begin(c), f.Finish(c, &call.Result{Status: call.StatusError, Body: []byte(`"RESULT"`), Message: "ERROR"}),
		f.Refuse(newCall(`{"pin":"ARGUMENT"}`), &call.Result{Code: "invalid_arguments", Message: "ERROR"}),
		f.Internal(&call.Request{Tool: "retrieve_tools", Arguments: []byte(`{"query":"ARGUMENT"}`)}, success(`"RESULT"`)),
		f.Event(cursor, activity.TypeConfigChange, "files", activity.ConfigChange{
			ChangedFields: []string{"args"}, NewValues: map[string]json.RawMessage{"args": []byte(`["VALUE"]`)}}, errors.New("ERROR"))))
	for _, content := range []string{"ARGUMENT", "REASON", "RESULT", "ERROR", "VALUE"} {
		if strings.Contains(f.journalText(), content) {
			t.Errorf("the journal holds %s", content)
		}
	}
	ours, _ := f.Digest([]byte("1234"))
	theirs, _ := newFixture(t).Digest([]byte("1234"))
	if again, _ := f.reopen().Digest([]byte("1234")); ours == theirs || ours != again {
		t.Errorf("digests: %s, elsewhere %s, after a restart %s", ours, theirs, again)
	}
}

func TestNoPartOfASecretSurvivesTheCut(t *testing.T) {
	f := newFixture(t)
	rapid.Check(t, func(t *rapid.T) {
		pieces := rapid.SliceOfN(rapid.SampledFrom([]string{secret, secret, " é ", " 世界 ", " plain text "}), 1, 200).Draw(t, "pieces")
		text, limit := strings.Join(pieces, ""), rapid.IntRange(1, 900).Draw(t, "limit")
		f.SetPayloadLimit(limit)
		s, document := f.newScrubber(), []byte(`{"text":"`+text+`"}`)
		arguments, argumentsCut := s.arguments(document)
		response, _ := s.response(document)
		for _, kept := range []string{string(arguments), response, s.text(text, limit)} {
			if strings.Contains(kept, secret[:2]) || !utf8.ValidString(kept) || strings.Contains(kept, "\uFFFD") || len(kept) > limit+32 {
				t.Fatalf("kept %q", kept)
			}
		}
		if !json.Valid(arguments) || argumentsCut != bytes.HasPrefix(arguments, []byte(`{"_truncated"`)) {
			t.Fatalf("arguments %s, cut %v", arguments, argumentsCut)
		}
	})
}

func TestEverythingThatACallerSuppliesIsCapped(t *testing.T) {
	f, huge := newFixture(t), secret+strings.Repeat(" x", 1<<20)
	f.SetPayloadLimit(64 << 10)
	c := newCall(`{"a":"` + huge + `"}`)
	c.Server, c.Tool, c.ClientName, c.ClientVersion, c.Intent.Reason, c.Intent.Sensitivity = huge, huge, huge, huge, huge, huge
	testkit.Check(t, errors.Join(f.Refuse(c, &call.Result{Message: huge, Body: c.Arguments}), f.Refuse(newCall("{\"a\":\xff"), &call.Result{}), f.Flush()))
	rows := f.rows(activity.TypePolicyDecision)
	encoded, err := json.Marshal(rows)
	if row := rows[0]; err != nil || len(encoded) > 150<<10 || bytes.Contains(encoded, []byte(secret)) ||
		!row.Sensitive || !row.ArgumentsTruncated || !row.ResponseTruncated || row.ResponseBytes != len(c.Arguments) {
		t.Errorf("%d bytes, %v: %.300s", len(encoded), err, encoded)
	}
	if text := f.journalText(); len(text) > 4000 || strings.Contains(text, secret) {
		t.Errorf("the journal: %.4000s", text)
	}
	f.mustVerify()
}

func TestABurstLosesNothingAndStaysBounded(t *testing.T) {
	f, result := newFixture(t), `"`+strings.Repeat("x", 60<<10)+`"`
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			for range 60 {
				c := newCall(`{}`)
				if err := errors.Join(f.Begin(c), f.Finish(c, success(result))); err != nil {
					t.Error(err)
				}
				f.mu.Lock()
				if f.queuedBytes > maxQueuedBytes+8*(len(result)+1000) {
					t.Errorf("%d bytes wait", f.queuedBytes)
				}
				f.mu.Unlock()
			}
		})
	}
	callers.Wait()
	if proved := f.mustVerify().Activity.Proved; proved != 8*60*2 {
		t.Fatalf("%d rows", proved)
	}
}

func TestAFailingDiskRefusesCallsUntilItRecovers(t *testing.T) {
	for _, failure := range []string{"write", "sync"} {
		synctest.Test(t, func(t *testing.T) {
			f := newFixture(t)
			inFlight, refused := newCall(`{}`), newCall(`{}`)
			testkit.Check(t, f.Begin(inFlight))
			fault := map[string]*atomic.Bool{"write": &f.disk.failWrites, "sync": &f.disk.failSyncs}[failure]
			fault.Store(true)
			refused.Risk = call.Write
			_, controlErr := f.Control(journal.Record{Kind: journal.KindAdminMutation})
			for i, err := range []error{controlErr, f.Begin(refused), f.Begin(newCall(`{}`)), f.Finish(inFlight, success(`"done"`))} {
				if !errors.Is(err, errDisk) {
					t.Fatalf("%s, step %d: %v", failure, i, err)
				}
			}
			if time.Sleep(time.Minute); len(f.problems()) != 1 {
				t.Fatalf("%s: problems %v", failure, f.problems())
			}
			fault.Store(false)
			time.Sleep(2 * retryDelay)
			rows := f.rows(activity.TypeToolCall, activity.TypePolicyDecision)
			if len(f.problems()) != 0 || len(rows) != 3 || rows[0].Status != call.StatusRejected || rows[2].Response != `"done"` {
				t.Fatalf("%s: problems %v, rows %+v", failure, f.problems(), rows)
			}
			f.call(`{}`, `{}`)
			f.mustVerify()
		})
	}
}

func TestAnIntentWhoseSyncFailedIsClosedAsNotSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, c := newFixture(t), newCall(`{}`)
		f.call(`{}`, `{}`)
		f.disk.failSyncs.Store(true)
		if c.Risk = call.Destructive; f.Begin(c) == nil {
			t.Fatal("the call was let through")
		}
		f.disk.failSyncs.Store(false)
		if rows := f.reopen().rows(activity.TypeToolCall); len(rows) != 2 || rows[1].Status != call.StatusRejected {
			t.Fatalf("%+v", rows)
		}
	})
}

func TestACrashLosesNoCall(t *testing.T) {
	settings.CheckpointRecords = 3
	defer func() { settings = audit.Defaults }()
	synctest.Test(t, func(t *testing.T) {
		f, slow := newFixture(t), newCall(`{}`)
		testkit.Check(t, errors.Join(f.Start(activity.SystemStart{}), f.Begin(slow)))
		for range 5 {
			f.call(`{}`, `"stored"`)
		}
		testkit.Check(t, f.Flush())
		for range 300 {
			f.call(`{}`, `"waiting"`)
		}
		testkit.Check(t, f.Refuse(newCall(`{}`), &call.Result{Status: call.StatusHeld, Code: "approval_required"}))

		// The first to open the files is a command, and it dies too.
		f = f.crash().crash().reopen()
		counts := map[string]int{}
		for _, row := range f.rows(activity.TypeToolCall, activity.TypePolicyDecision) {
			counts[fmt.Sprint(row.Status, row.PayloadState, row.Client, row.RequestID == slow.ID)]++
		}
		want := map[string]int{"successcursorfalse": 5, "successlostcursorfalse": 300, "heldlostcursorfalse": 1, "interruptedlostcursortrue": 1}
		if strings.ReplaceAll(fmt.Sprint(counts), " ", "") != strings.ReplaceAll(fmt.Sprint(want), " ", "") {
			t.Errorf("rows %v", counts)
		}
		if proof := f.mustVerify().Activity; proof.Rebuilt != 603 {
			t.Errorf("%+v", proof)
		}

		testkit.Check(t, errors.Join(f.Start(activity.SystemStart{}), f.Event(call.Core, activity.TypeSystemStop, "", activity.SystemStop{}, nil)))
		f = f.reopen()
		testkit.Check(t, f.Start(activity.SystemStart{}))
		for i, row := range f.rows(activity.TypeSystemStart) {
			if unclean := bytes.Contains(row.Metadata, []byte(`"unclean_previous_shutdown":true`)); unclean != (i == 1) {
				t.Errorf("start %d: %s", i, row.Metadata)
			}
		}
	})
}

func TestOpeningWithNothingToRecordWritesNothing(t *testing.T) {
	f := newFixture(t)
	f = f.reopen()
	if files, _ := filepath.Glob(f.dir.Join("*")); len(files) != 1 {
		t.Errorf("a new folder gained %q", files)
	}
	f.call(`{}`, `{}`)
	testkit.Check(t, f.Close())
	journalBefore := f.journalText()
	logBefore, _ := os.ReadFile(f.dir.Activity())
	f = openIn(t, f.dir)
	f.mustVerify()
	testkit.Check(t, f.Close())
	if logAfter, _ := os.ReadFile(f.dir.Activity()); f.journalText() != journalBefore || !bytes.Equal(logBefore, logAfter) {
		t.Error("the files changed")
	}
}

func BenchmarkCall(b *testing.B) {
	for name, result := range map[string]string{"small": "hello", "1MB": strings.Repeat("some ordinary text. ", 1<<20/20)} {
		b.Run(name, func(b *testing.B) {
			f, outcome := newFixture(b), success(`{"content":[{"type":"text","text":"`+result+`"}]}`)
			b.ReportAllocs()
			for b.Loop() {
				c := newCall(`{"message":"hello"}`)
				testkit.Check(b, errors.Join(f.Begin(c), f.Finish(c, outcome)))
			}
		})
	}
}

package recorder

import (
	"bytes"
	"errors"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"mcpproxy/core/activity"
	"mcpproxy/core/audit"
	"mcpproxy/core/call"
	"mcpproxy/core/testkit"
	"mcpproxy/storage/activitylog"
	"mcpproxy/storage/journal"
)

// rewriteLog replaces the activity log with an edited one, as someone with the file and bbolt could.
func (f *fixture) rewriteLog(edit func([]activity.Record) []activity.Record) *fixture {
	testkit.Check(f.t, f.Flush())
	rows, through := edit(f.rows()), f.store.JournalSeq()
	testkit.Check(f.t, errors.Join(f.Close(), os.Remove(f.dir.Activity())))
	store, err := activitylog.Open(f.dir.Activity(), activitylog.Options{})
	testkit.Check(f.t, err)
	testkit.Check(f.t, errors.Join(store.Append(rows, through), store.Close()))
	return openIn(f.t, f.dir)
}

func TestChangesToTheLogAreFound(t *testing.T) {
	type rows = []activity.Record
	forged := func(r rows, journalSeq uint64, imported bool) activity.Record {
		row := r[2]
		row.ID, row.JournalSeq, row.Imported = "forged", journalSeq, imported
		return row
	}
	for name, c := range map[string]struct {
		edit func(rows) rows
		code string
		seq  uint64
	}{
		"status":            {func(r rows) rows { r[2].Status = call.StatusBlocked; return r }, audit.ProblemRowAltered, 4},
		"arguments":         {func(r rows) rows { r[2].Arguments = []byte(`{"n":2}`); return r }, audit.ProblemPayloadAltered, 4},
		"response":          {func(r rows) rows { r[2].Response = `"other"`; return r }, audit.ProblemPayloadAltered, 4},
		"error":             {func(r rows) rows { r[2].ErrorMessage = "failed"; return r }, audit.ProblemPayloadAltered, 4},
		"payload dropped":   {func(r rows) rows { r[3].Arguments = nil; return r }, audit.ProblemPayloadAltered, 4},
		"claimed erased":    {func(r rows) rows { r[3].Arguments, r[3].PayloadState = nil, activity.PayloadErased; return r }, audit.ProblemPayloadAltered, 4},
		"claimed lost":      {func(r rows) rows { r[3].Arguments, r[3].PayloadState = nil, activity.PayloadLost; return r }, audit.ProblemRowAltered, 4},
		"oldest deleted":    {func(r rows) rows { return r[1:] }, audit.ProblemRowMissing, 2},
		"middle deleted":    {func(r rows) rows { return slices.Delete(r, 2, 3) }, audit.ProblemRowMissing, 4},
		"newest deleted":    {func(r rows) rows { return r[:5] }, audit.ProblemRowMissing, 6},
		"doubled":           {func(r rows) rows { return slices.Insert(r, 2, r[2]) }, audit.ProblemRowForged, 4},
		"forged":            {func(r rows) rows { return slices.Insert(r, 2, forged(r, 4, false)) }, audit.ProblemRowForged, 4},
		"forged as import":  {func(r rows) rows { return slices.Insert(r, 0, forged(r, 0, true)) }, audit.ProblemRowForged, 0},
		"forged in advance": {func(r rows) rows { return append(r, forged(r, 99, false)) }, audit.ProblemRowForged, 99},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			for range 3 {
				f.call(`{"n":1}`, `"result"`)
			}
			report := f.rewriteLog(c.edit).verify()
			if report.OK || len(report.Problems) != 1 || report.Problems[0].Code != c.code || report.Problems[0].Seq != c.seq {
				t.Fatalf("%+v", report.Problems)
			}
		})
	}
}

// A field that is added to rows must be added to the digest, in a way that leaves older rows' digests as they are.
func TestEveryFieldOfARowIsDigested(t *testing.T) {
	d := newDigester([]byte("key"))
	var row activity.Record
	var visit func(reflect.Value, string)
	visit = func(field reflect.Value, name string) {
		before := d.vouch(&row)
		switch value := field.Addr().Interface().(type) {
		case *time.Time:
			*value = time.Unix(1_800_000_000, 1)
		case *activity.PayloadState:
			*value = activity.PayloadLost
		case **activity.Match:
		default:
			switch field.Kind() {
			case reflect.Struct:
				for member, inner := range field.Fields() {
					visit(inner, member.Name)
				}
			case reflect.String:
				field.SetString(strings.Replace(name, "Risk", "Operation", 1)) // The text that the frozen digest was made of.
			case reflect.Bool:
				field.SetBool(true)
			case reflect.Int:
				field.SetInt(1)
			case reflect.Pointer:
				field.Set(reflect.New(field.Type().Elem()))
			case reflect.Slice:
				field.Set(reflect.MakeSlice(field.Type(), 1, 1))
			}
		}
		// The walk checks a row's place, and the others are not stored.
		if d.vouch(&row) == before && !slices.Contains([]string{"Seq", "JournalSeq", "PayloadOmitted", "Match"}, name) {
			t.Errorf("%s is not digested", name)
		}
	}
	visit(reflect.ValueOf(&row).Elem(), "")
	for _, later := range laterFields {
		reflect.ValueOf(&row).Elem().Field(later.index).SetZero()
	}
	if got := d.vouch(&row); got.Digest != "b8e5d1575d34e19bb19d0d7c00398550" || got.PayloadDigest != "c152a639db84beb8c0e2dae4e905d6be" {
		t.Errorf("the digests, which are frozen, changed to %+v", got)
	}
}

func TestErasureRemovesEveryCopyAndKeepsTheProof(t *testing.T) {
	f := newFixture(t)
	f.call(`{"note":"kept"}`, `"kept"`)
	private := newCall(`{"note":"PRIVATE"}`)
	testkit.Check(t, errors.Join(f.Begin(private), f.Finish(private, &call.Result{Status: call.StatusError, Body: private.Arguments, Message: "PRIVATE"})))
	testkit.Check(t, errors.Join(f.Start(activity.SystemStart{}), f.Flush()))
	rows := f.rows()
	erased, err := f.Erase(cursor, rows[2].ID, noOtherCopies)
	if err != nil || !slices.Equal(erased, []string{rows[2].ID, rows[3].ID}) {
		t.Fatal(erased, err)
	}
	for i, row := range f.rows()[:4] {
		if hasPayload(&row) != (i < 2) {
			t.Errorf("row %d: %+v", i, row)
		}
	}
	if file, _ := os.ReadFile(f.dir.Activity()); bytes.Contains(file, []byte("PRIVATE")) {
		t.Error("the file still holds the payload")
	}
	if again, err := f.Erase(cursor, rows[2].ID, noOtherCopies); err != nil || len(again) != 0 {
		t.Error("erasing twice:", again, err)
	}
	if _, err := f.Erase(cursor, rows[4].ID, noOtherCopies); !errors.Is(err, ErrNoPayload) {
		t.Error("erasing a start:", err)
	}
	if proof := f.mustVerify().Activity; *proof != (audit.ActivityProof{Proved: 5, Erased: 2}) {
		t.Errorf("%+v", proof)
	}
}

func TestRetentionIsNotTamperingAndExcusesNoOtherRow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.store.SetRetention(activitylog.Retention{MaxRows: 10})
		for range 20 {
			f.call(`{}`, `{}`)
			time.Sleep(time.Second)
		}
		if f = f.reopen(); f.mustVerify().Activity.Proved != 10 {
			t.Fatalf("%d rows", len(f.rows()))
		}
		if f.rewriteLog(func(rows []activity.Record) []activity.Record { return rows[1:] }).verify().OK {
			t.Fatal("the oldest row was deleted, and that passed")
		}
	})
}

func TestImportedRowsAreRedactedAndVouchedFor(t *testing.T) {
	f := newFixture(t)
	testkit.Check(t, f.Import([]activity.Record{{ID: "old", Type: activity.TypeToolCall, Timestamp: time.Unix(1e9, 0), Response: secret}}))
	if row := f.rows()[0]; strings.Contains(row.Response, secret) || !row.Imported || f.mustVerify().Activity.Proved != 1 {
		t.Fatalf("%+v", row)
	}
}

func TestADeletedLogIsFoundAndThenOnRecord(t *testing.T) {
	f := newFixture(t)
	f.call(`{}`, `{}`)
	testkit.Check(t, errors.Join(f.Close(), os.Remove(f.dir.Activity())))
	if f = openIn(t, f.dir); f.verify().OK {
		t.Fatal("a deleted log passed")
	}
	f.call(`{}`, `{}`)
	if report := f.mustVerify(); report.Activity.Proved != 2 || !strings.Contains(strings.Join(report.Notes, ""), "deleted or replaced by an empty one: 2") {
		t.Fatalf("%+v", report)
	}
}

func TestRowsOutliveTheirPrunedRecords(t *testing.T) {
	f := newFixture(t)
	f.call(`{}`, `{}`)
	testkit.Check(t, f.Flush())
	_, err := f.journal.Prune(t.Context(), audit.Prune{Before: time.Now().Add(time.Hour)}, 0, journal.Record{})
	testkit.Check(t, err)
	f.call(`{}`, `{}`)
	if proof := f.mustVerify().Activity; *proof != (audit.ActivityProof{Proved: 2, Pruned: 2}) {
		t.Fatalf("%+v", proof)
	}
}

func TestTheLogExposesAJournalRemovedWithItsCheckpoints(t *testing.T) {
	f := newFixture(t)
	f.call(`{}`, `{}`)
	testkit.Check(t, errors.Join(f.Close(), os.RemoveAll(f.dir.Join("audit")), os.RemoveAll(f.dir.Join("audit-checkpoints"))))
	f = openIn(t, f.dir)
	f.call(`{}`, `{}`)
	if f.verify().OK || len(f.problems()) != 1 {
		t.Fatalf("problems %v", f.problems())
	}
}

func noOtherCopies(Copies) error { return nil }

func TestErasingARowDoesNotLaunderAnEdit(t *testing.T) {
	f := newFixture(t)
	f.call(`{}`, `{}`)
	f = f.rewriteLog(func(rows []activity.Record) []activity.Record { rows[0].ToolName = "harmless"; return rows })
	_, err := f.Erase(cursor, f.rows()[0].ID, noOtherCopies)
	testkit.Check(t, err)
	if problems := f.verify().Problems; len(problems) != 1 || problems[0].Code != audit.ProblemRowAltered {
		t.Fatalf("%+v", problems)
	}
}

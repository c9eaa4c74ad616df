package state_test

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"go.etcd.io/bbolt"

	"mcpproxy/core/testkit"
	"mcpproxy/storage/boltfile"
	"mcpproxy/storage/state"
)

// stored returns a table as the present types read it and would write it again.
func stored[T any](t *testing.T, table state.Table[T]) map[string]any {
	all, err := table.All()
	testkit.Check(t, err)
	text, err := json.Marshal(all)
	testkit.Check(t, err)
	return testkit.Decode[map[string]any](t, text)
}

func releasedFile(t *testing.T) (path string) {
	archive, err := zip.OpenReader(filepath.Join(testkit.Root(t), "core", "testdata", "released-1.zip"))
	testkit.Check(t, err)
	defer archive.Close()
	folder := t.TempDir()
	testkit.Check(t, os.CopyFS(folder, archive))
	return filepath.Join(folder, ".mcpproxy", "state.db")
}

// A person went back to the release with a copy of its file, and has now upgraded again.
func TestNotesTakeNoMarkOrCountFromAReleasedFile(t *testing.T) {
	db, err := state.Open(releasedFile(t))
	testkit.Check(t, err)
	marks, _ := db.Marks().All()
	counts, _ := db.Budgets().All()
	var note state.Note
	noted := func(table, key string, value any) {
		text, _ := json.Marshal(value)
		note.Entries = append(note.Entries, state.Entry{Table: table, Key: key, Value: text})
	}
	for key, own := range marks {
		noted("marks", key, map[string]state.Mark{"other": {Class: "other"}})
		own["other"] = state.Mark{Class: "other"}
	}
	for key, count := range counts {
		count.Used--
		noted("budgets", key, count)
	}
	testkit.Equal(t, "the notes", len(note.Entries), 2)
	text, _ := json.Marshal(note)
	recovery, _, _ := db.Recover()
	recovery.Changed(text)
	testkit.Check(t, recovery.Finish(silent(1)))

	marksNow, _ := db.Marks().All()
	countsNow, _ := db.Budgets().All()
	testkit.Equal(t, "the marks", marksNow, marks)
	testkit.Equal(t, "the counts", countsNow, counts)
}

func TestEveryReleasedValueIsReadWhole(t *testing.T) {
	path, folder := releasedFile(t), t.TempDir()

	// The first write migrates a copy, over what a crash left of an earlier try.
	original, err := os.ReadFile(path)
	testkit.Check(t, err)
	migrated := filepath.Join(folder, "state.db")
	testkit.Check(t, errors.Join(os.WriteFile(migrated, original, 0o600), os.WriteFile(migrated+".part", original[:5000], 0o600)))
	db, err := state.Open(migrated)
	testkit.Check(t, err)
	testkit.Check(t, errors.Join(db.LastGood().Put("a file", "its text"), db.Close()))
	if now, _ := os.ReadFile(migrated); bytes.Equal(now, original) {
		t.Error("the file was not migrated")
	}
	db, err = state.OpenReadOnly(migrated)
	testkit.Check(t, err)
	read := map[string]map[string]any{
		"tokens": stored(t, db.Tokens()), "approvals": stored(t, db.Approvals()), "marks": stored(t, db.Marks()),
		"budgets": stored(t, db.Budgets()), "generations": stored(t, db.Generations()), "tool_baselines": stored(t, db.Baselines()),
		"agent_edits": stored(t, db.AgentEdits()), "config_snapshot": stored(t, db.ConfigSnapshots()),
		"otlp": stored(t, db.Collectors()), "origin": stored(t, db.Origins()), "format": {"version": 1.0},
	}
	testkit.Check(t, db.Close())

	// The release also stored these, and never read them back.
	derived := map[string][]string{
		"tokens": {"state"}, "approvals": {"subject"}, "generations": {"format", "label", "policy_digest", "revocations_digest"},
	}
	raw, _, err := boltfile.Open(path, true)
	testkit.Check(t, err)
	defer raw.Close()
	released := map[string]map[string]any{}
	testkit.Check(t, raw.View(func(tx *bbolt.Tx) error {
		return tx.ForEach(func(name []byte, bucket *bbolt.Bucket) error {
			released[string(name)] = map[string]any{}
			return bucket.ForEach(func(key, text []byte) error {
				value := testkit.Decode[any](t, text)
				for _, member := range derived[string(name)] {
					delete(value.(map[string]any), member)
				}
				released[string(name)][string(key)] = value
				return nil
			})
		})
	}))
	testkit.Equal(t, "the tables", read, released)
}

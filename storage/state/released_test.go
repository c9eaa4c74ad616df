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

func TestEveryReleasedValueIsReadWhole(t *testing.T) {
	archive, err := zip.OpenReader(filepath.Join(testkit.Root(t), "core", "testdata", "released-1.zip"))
	testkit.Check(t, err)
	defer archive.Close()
	folder := t.TempDir()
	testkit.Check(t, os.CopyFS(folder, archive))
	path := filepath.Join(folder, ".mcpproxy", "state.db")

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

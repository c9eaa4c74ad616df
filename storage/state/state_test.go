package state_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mcpproxy/storage/boltfile"
	"mcpproxy/storage/state"
)

func TestADamagedFileIsNamedWithTheWayOutAndLeftAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state.db")
	db, err := state.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	err = errors.Join(db.Tokens().Put("ci-bot", state.Token{ID: "a value"}), db.Close())
	whole, readErr := os.ReadFile(path)
	if err := errors.Join(err, readErr); err != nil {
		t.Fatal(err)
	}
	const header = 2 * boltfile.PageSize
	for name, damaged := range map[string][]byte{
		"not a database": []byte("junk"),
		"cut":            whole[:header],
		"overwritten":    append(whole[:header:header], bytes.Repeat([]byte{0xAB}, len(whole)-header)...),
		"a bad value":    bytes.ReplaceAll(whole, []byte(`"a value"`), []byte(`"a value?`)),
	} {
		path := filepath.Join(t.TempDir(), "state.db")
		if err := os.WriteFile(path, damaged, 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := state.Open(path); !errors.Is(err, boltfile.ErrDamaged) || !strings.Contains(err.Error(), "move it away") {
			t.Errorf("%s: %v", name, err)
		}
		if left, _ := os.ReadFile(path); !bytes.Equal(left, damaged) {
			t.Errorf("%s: the file was changed", name)
		}
	}
}

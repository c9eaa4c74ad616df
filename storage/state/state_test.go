package state_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mcpproxy/core/testkit"
	"mcpproxy/storage/boltfile"
	"mcpproxy/storage/state"
)

// silent is a journal of some length that keeps nothing.
type silent uint64

func (s silent) LastSeq() uint64             { return uint64(s) }
func (silent) Changed(json.RawMessage) error { return nil }
func (silent) Recovered(string) error        { return nil }
func (silent) Witness(uint64)                {}

// open returns the state in a file with the given bytes, and what the status says of it.
func open(t *testing.T, path string, content []byte) (*state.DB, string) {
	testkit.Check(t, os.WriteFile(path, content, 0o600))
	db, err := state.Open(path)
	testkit.Check(t, err)
	recovery, _, _ := db.Recover()
	testkit.Check(t, recovery.Finish(silent(1)))
	return db, strings.Join(db.Problems(), " ")
}

func filled(t *testing.T) (content []byte, tokens map[string]state.Token) {
	path := filepath.Join(t.TempDir(), "state.db")
	db, err := state.Open(path)
	testkit.Check(t, err)
	tokens = map[string]state.Token{"one": {ID: "1", Grant: state.Grant{Servers: []string{"notes"}}}, "two": {ID: "2"}}
	// The second write leaves the same entries under both of bbolt's headers.
	testkit.Check(t, errors.Join(db.Tokens().Write(tokens), db.Collectors().Put("c", state.Collector{}), db.Close()))
	content, err = os.ReadFile(path)
	testkit.Check(t, err)
	return content, tokens
}

func TestNoFlippedBitChangesOrHidesAnEntryUnseen(t *testing.T) {
	whole, tokens := filled(t)
	path, seen := filepath.Join(t.TempDir(), "state.db"), 0
	whole = whole[:len(bytes.TrimRight(whole, "\x00"))/boltfile.PageSize*boltfile.PageSize+boltfile.PageSize]
	for at := range whole {
		if at%boltfile.PageSize > 80 && len(bytes.Trim(whole[at-16:at], "\x00")) == 0 {
			continue // Unused room.
		}
		flipped := bytes.Clone(whole)
		flipped[at] ^= 1 << (at % 8)
		db, status := open(t, path, flipped)
		found, err := db.Tokens().All()
		testkit.Check(t, errors.Join(err, db.Close()))
		for key, token := range found {
			testkit.Equal(t, "a token", token, tokens[key])
		}
		if strings.Contains(status, "damaged") {
			seen++
		} else if len(found) != len(tokens) {
			t.Fatalf("a bit in byte %d hid a token", at)
		}
	}
	if seen == 0 {
		t.Error("no damage was reported")
	}
}

func TestADamagedFileIsSetAsideByTheFirstWrite(t *testing.T) {
	whole, _ := filled(t)
	const header = 2 * boltfile.PageSize
	for name, damaged := range map[string][]byte{
		"empty":          {},
		"not a database": []byte("junk"),
		"cut":            whole[:header],
		"overwritten":    append(whole[:header:header], bytes.Repeat([]byte{0xAB}, len(whole)-header)...),
	} {
		path := filepath.Join(t.TempDir(), "state.db")
		db, status := open(t, path, damaged)
		testkit.Contains(t, status, "state.db was damaged")
		left, _ := os.ReadFile(path)
		testkit.Equal(t, name+", before a write", string(left), string(damaged))

		testkit.Check(t, errors.Join(db.Tokens().Put("new", state.Token{ID: "3"}), db.Close()))
		aside, _ := filepath.Glob(path + ".damaged-*")
		testkit.Equal(t, name+", set aside", len(aside), 1)
		db, err := state.OpenReadOnly(path)
		testkit.Check(t, err)
		token, _, _ := db.Tokens().Get("new")
		testkit.Equal(t, name+", the new token", token.ID, "3")
		testkit.Equal(t, "a write when read-only", db.Tokens().Delete("new"), state.ErrReadOnly)
	}
}

func TestAPurgeThatFindsNoRoomLeavesTheFileWritable(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state.db")
	db, err := state.Open(path)
	testkit.Check(t, err)
	testkit.Check(t, errors.Join(db.Tokens().Put("one", state.Token{ID: "1"}), os.MkdirAll(filepath.Join(path+".part", "in the way"), 0o700)))
	if db.Purge() == nil {
		t.Fatal("a new file was written")
	}
	testkit.Check(t, errors.Join(db.Tokens().Delete("one"), db.Close()))
}

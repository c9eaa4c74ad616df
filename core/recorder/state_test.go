package recorder

import (
	"errors"
	"os"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"mcpproxy/core/activity"
	"mcpproxy/core/audit"
	"mcpproxy/core/base/datadir"
	"mcpproxy/core/base/events"
	"mcpproxy/core/redact"
	"mcpproxy/core/testkit"
	"mcpproxy/storage/journal"
	"mcpproxy/storage/state"
)

type fillable struct {
	journal.File
	full *atomic.Bool
}

func (f fillable) WriteAt(p []byte, at int64) (int, error) {
	if f.full.Load() {
		return 0, syscall.ENOSPC
	}
	return f.File.WriteAt(p, at)
}

func TestARevocationOnAFullDiskReachesTheJournalOnceThereIsRoom(t *testing.T) {
	dir, full := datadir.Dir(t.TempDir()), new(atomic.Bool)
	start := func() (*state.DB, *Recorder) {
		db, err := state.Open(dir.State())
		testkit.Check(t, err)
		r, err := Open(Options{
			Journal: audit.Defaults, Dir: dir, State: db, Redactor: redact.New(), Hub: new(events.Hub),
			WrapJournalFile: func(file journal.File) journal.File { return fillable{file, full} },
		})
		testkit.Check(t, err)
		testkit.Check(t, r.Start(activity.SystemStart{}))
		return db, r
	}
	db, r := start()
	testkit.Check(t, db.Tokens().Put("key", state.Token{ID: "1"}))
	older, err := os.ReadFile(dir.State())
	testkit.Check(t, err)

	full.Store(true)
	testkit.Equal(t, "a new token is refused", errors.Is(db.Tokens().Put("other", state.Token{ID: "2"}), syscall.ENOSPC), true)
	before := r.Journal().State().LastSeq
	testkit.Check(t, db.Tokens().Keep(map[string]state.Token{"key": {ID: "1", RevokedAt: time.Now()}}))
	full.Store(false)
	testkit.Eventually(t, "the record", func() bool { return r.Journal().State().LastSeq > before })
	testkit.Check(t, errors.Join(r.Close(), db.Close(), os.WriteFile(dir.State(), older, 0o600)))

	db, r = start()
	token, _, _ := db.Tokens().Get("key")
	testkit.Equal(t, "revoked", token.RevokedAt.IsZero(), false)
	testkit.Check(t, errors.Join(r.Close(), db.Close()))
}

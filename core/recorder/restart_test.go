package recorder

import (
	"archive/zip"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"mcpproxy/core/activity"
	"mcpproxy/core/audit"
	"mcpproxy/core/base/datadir"
	"mcpproxy/core/base/events"
	"mcpproxy/core/call"
	"mcpproxy/core/redact"
	"mcpproxy/core/testkit"
	"mcpproxy/storage/journal"
	"mcpproxy/storage/state"
)

// life is the stores of one core, from its start to its stop.
type life struct {
	*Recorder
	t   *testing.T
	dir datadir.Dir
	db  *state.DB
}

func openLife(t *testing.T, dir datadir.Dir, wrap func(journal.File) journal.File) life {
	db, err := state.Open(dir.State())
	testkit.Check(t, err)
	r, err := Open(Options{Journal: audit.Defaults, Dir: dir, State: db, Redactor: redact.New(), Hub: new(events.Hub), WrapJournalFile: wrap})
	testkit.Check(t, err)
	t.Cleanup(func() { _, _ = r.Close(), db.Close() })
	return life{r, t, dir, db}
}

func startLife(t *testing.T, dir datadir.Dir) life {
	l := openLife(t, dir, nil)
	testkit.Check(t, l.Start(activity.SystemStart{}))
	return l
}

func (l life) stop() {
	testkit.Check(l.t, errors.Join(l.Event(call.Core, activity.TypeSystemStop, "", nil, nil), l.Close(), l.db.Close()))
}

// snapshot is the folder as kill -9 would leave it now.
func (l life) snapshot() datadir.Dir {
	dir := l.t.TempDir()
	for os.CopyFS(dir, os.DirFS(string(l.dir))) != nil { // A draft has gone meanwhile.
		dir = l.t.TempDir()
	}
	return datadir.Dir(dir)
}

func (l life) prune() {
	l.db.Outlive(func() bool {
		pruned, err := l.Journal().Prune(l.t.Context(), audit.Prune{Before: time.Now()}, 0, journal.Record{})
		testkit.Check(l.t, err)
		return pruned.MarkerSeq != 0
	})
}

func (l life) spend(used int) { testkit.Check(l.t, l.db.Budgets().Put("b", state.Count{Used: used})) }

func (l life) has(used, approvals int, status string) {
	l.t.Helper()
	count, _, _ := l.db.Budgets().Get("b")
	kept, _ := l.db.Approvals().All()
	testkit.Equal(l.t, "the budget and the approvals", []int{count.Used, len(kept)}, []int{used, approvals})
	if said := strings.Join(l.db.Problems(), " "); status == "" {
		testkit.Equal(l.t, "the status", said, "")
	} else {
		testkit.Contains(l.t, said, status)
	}
}

func putBack(t *testing.T, from, to datadir.Dir, names ...string) {
	for _, name := range names {
		testkit.Check(t, errors.Join(os.RemoveAll(to.Join(name)), os.Rename(from.Join(name), to.Join(name))))
	}
}

// watchedFile calls afterWrite when the journal has been given a line.
type watchedFile struct {
	journal.File
	afterWrite func(line string)
}

func (f watchedFile) WriteAt(p []byte, at int64) (int, error) {
	defer f.afterWrite(string(p))
	return f.File.WriteAt(p, at)
}

func TestACrashDuringTheUpgradeOfAPrunedFolderLosesNoApproval(t *testing.T) {
	archive, err := zip.OpenReader("../testdata/released-1.zip")
	testkit.Check(t, err)
	defer archive.Close()
	home := datadir.Dir(t.TempDir())
	testkit.Check(t, os.CopyFS(string(home), archive))
	dir := datadir.Dir(home.Join(".mcpproxy"))
	// Without the state, a prune is as the release made it.
	r, err := Open(Options{Journal: audit.Defaults, Dir: dir, Redactor: redact.New(), Hub: new(events.Hub)})
	testkit.Check(t, err)
	_, err = r.Journal().Prune(t.Context(), audit.Prune{Before: time.Now()}, 0, journal.Record{})
	testkit.Check(t, errors.Join(err, r.Close()))

	var l life
	var crashed datadir.Dir
	l = openLife(t, dir, func(file journal.File) journal.File {
		return watchedFile{file, func(line string) {
			if crashed == "" && strings.Contains(line, string(journal.KindStateChanged)) {
				crashed = l.snapshot()
			}
		}}
	})
	testkit.Check(t, l.Start(activity.SystemStart{}))
	startLife(t, crashed).has(0, 3, "")
}

func TestAPowerCutThatTakesTheLastNotesGivesNothingBack(t *testing.T) {
	l := startLife(t, datadir.Dir(t.TempDir()))
	l.spend(1)
	testkit.Check(t, l.db.Approvals().Put("a", state.Approval{}))
	l.prune()
	cut := l.snapshot()
	l.spend(2)
	putBack(t, l.snapshot(), cut, "state.db")

	// The records of the recovery take the numbers of those that were lost.
	r, err := Open(Options{Journal: audit.Defaults, Dir: cut, Redactor: redact.New(), Hub: new(events.Hub)})
	testkit.Check(t, err)
	testkit.Check(t, errors.Join(r.Start(activity.SystemStart{}), r.Close()))
	l = startLife(t, cut)
	l.has(2, 1, "")

	l.stop()
	testkit.Check(t, os.Remove(cut.State()))
	startLife(t, cut).has(2, 0, "missing, and was brought forward")
}

func TestACrashBetweenANoteAndItsSaveIsNoAlarm(t *testing.T) {
	for missed, status := range map[int]string{1: "", 2: "older than the journal"} {
		l := startLife(t, datadir.Dir(t.TempDir()))
		l.spend(10)
		before := l.snapshot()
		for n := range missed {
			l.spend(11 + n)
		}
		crashed := l.snapshot()
		putBack(t, before, crashed, "state.db")
		startLife(t, crashed).has(10+missed, 0, status)
	}
}

func TestTheActivityLogShowsThatTheStateAndTheJournalAreOlder(t *testing.T) {
	l := startLife(t, datadir.Dir(t.TempDir()))
	l.spend(1)
	l.stop()
	older := l.snapshot()
	l = startLife(t, l.dir)
	l.spend(2)
	l.stop()
	putBack(t, older, l.dir, "state.db", "audit", "audit-checkpoints")
	startLife(t, l.dir).has(1, 0, "all tokens are revoked")
}

func TestAJournalThatWasBegunAgainStillBringsTheStateForward(t *testing.T) {
	for _, lost := range [][]string{{"audit", "audit-checkpoints"}, {"audit", "audit-checkpoints", "activity.db"}} {
		l := startLife(t, datadir.Dir(t.TempDir()))
		for n := range 20 {
			l.spend(n)
		}
		testkit.Check(t, errors.Join(l.Close(), l.db.Close()))
		older := l.snapshot()
		for _, name := range lost {
			testkit.Check(t, os.RemoveAll(l.dir.Join(name)))
		}
		l = startLife(t, l.dir)
		l.has(19, 0, "")
		l.spend(20)
		l.stop()
		putBack(t, older, l.dir, "state.db")
		startLife(t, l.dir).has(20, 0, "older than the journal, and was brought forward")
	}
}

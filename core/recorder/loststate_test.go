package recorder

import (
	"errors"
	"os"
	"strings"
	"testing"

	"mcpproxy/core/activity"
	"mcpproxy/core/audit"
	"mcpproxy/core/base/datadir"
	"mcpproxy/core/base/events"
	"mcpproxy/core/redact"
	"mcpproxy/core/testkit"
	"mcpproxy/storage/journal"
	"mcpproxy/storage/state"
)

func TestADeletedStateFileIsJournaledOnceAndReported(t *testing.T) {
	dir := datadir.Dir(t.TempDir())
	live := func() (reported bool) {
		db, err := state.Open(dir.State())
		testkit.Check(t, err)
		r, err := Open(Options{Journal: audit.Defaults, Dir: dir, State: db, Redactor: redact.New(), Hub: new(events.Hub)})
		testkit.Check(t, err)
		testkit.Check(t, errors.Join(r.Start(activity.SystemStart{}), r.Close(), db.Close()))
		ofJournal, ofStorage := r.Problems()
		return len(ofJournal) == 0 && len(ofStorage) == 1 && strings.Contains(ofStorage[0], "state.db was missing")
	}
	if first, second := live(), live(); first || second {
		t.Error("a first state file was reported")
	}
	testkit.Check(t, os.Remove(dir.State()))
	if first, second := live(), live(); !first || !second {
		t.Error("the loss was not reported at each start")
	}
	written, err := os.ReadFile(dir.Join("audit", journal.LiveFile))
	testkit.Check(t, err)
	if n := strings.Count(string(written), string(journal.KindStateReset)); n != 1 {
		t.Errorf("journaled %d times", n)
	}
}

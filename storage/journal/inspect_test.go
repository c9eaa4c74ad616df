package journal_test

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"mcpproxy/core/testkit"
	"mcpproxy/storage/journal"
)

// inspect is the life of a core that finds a problem. It returns what the status said.
func inspect(t *testing.T, o journal.Options) string {
	t.Helper()
	j, found := open(t, o), make(chan struct{})
	add(t, j, 1)
	j.Inspect(func() { close(found) })
	<-found
	testkit.Check(t, j.Close())
	return strings.Join(j.State().Problems, " ")
}

func TestDamageFarFromTheEndIsPutOnRecordOnce(t *testing.T) {
	o := optionsIn(t.TempDir())
	o.CheckpointRecords = 1000
	run(t, o, 8000)
	write(t, livePath(o), bytes.Replace(read(t, livePath(o)), []byte("ci-bot"), []byte("cursor"), 1))
	for range 2 {
		if status := inspect(t, o); !strings.Contains(status, "record 1 was altered") {
			t.Errorf("the status says %q", status)
		}
		if noted := recordsOf(t, o, journal.KindDamaged); len(noted) != 1 || noted[0].Problems[0].Seq != 1 {
			t.Fatalf("damage records: %+v", noted)
		}
	}
}

func TestLostKeysAreReportedAndLeaveTheJournalWhole(t *testing.T) {
	o := sealedJournal(t)
	oldKeys, err := o.PublicKeys()
	testkit.Check(t, err)
	testkit.Check(t, os.RemoveAll(o.KeyDir))
	if status := inspect(t, o); !strings.Contains(status, "the key that signed checkpoint 5") {
		t.Errorf("the status says %q", status)
	}
	newKeys, err := o.PublicKeys()
	testkit.Check(t, err)
	report, err := journal.Verify(t.Context(), journal.VerifyOptions{Dir: o.Dir, ExportDir: o.ExportDir, Keys: append(oldKeys, newKeys...)})
	testkit.Check(t, err)
	if !report.OK || strings.Join(report.Notes, " ") != "Record 14 says that the signing key was missing." {
		t.Errorf("%+v", report)
	}
}

func TestAJournalOfANewerFormatIsLeftAlone(t *testing.T) {
	o := sealedJournal(t)
	newer := bytes.ReplaceAll(read(t, livePath(o)), []byte(`"format":1`), []byte(`"format":2`))
	write(t, livePath(o), newer)
	if _, err := open(t, o).Append(journal.Encode(intent())); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("got %v", err)
	}
	if !bytes.Equal(read(t, livePath(o)), newer) {
		t.Error("the journal was written to")
	}
}

package journal_test

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"mcpproxy/core/audit"
	"mcpproxy/core/base/datadir"
	"mcpproxy/core/testkit"
	"mcpproxy/storage/journal"
)

func TestCheckpointsFollowRecordsAndACleanStop(t *testing.T) {
	o := sealedJournal(t)
	run(t, o, 1)
	report := mustVerify(t, o)
	if report.LastSeq != 15 || report.Checkpoints != 4 || report.ExportsMatched != 4 || report.Unsealed != 0 || len(report.Notes) != 0 {
		t.Fatalf("%+v", report)
	}
}

func TestTimeSealsAndSyncsOnlyWhenThereIsSomethingToSeal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := open(t, optionsIn(t.TempDir()))
		add(t, j, 2)
		time.Sleep(100 * time.Millisecond)
		if state := j.State(); state.SyncedSeq != 2 || state.Sealed.Seq != 0 {
			t.Fatalf("after 100 ms: %+v", state)
		}
		time.Sleep(5 * time.Hour)
		if report := mustVerify(t, j.Options()); report.LastSeq != 3 || report.SealedSeq != 3 {
			t.Fatalf("after five intervals: %+v", report)
		}
	})
}

func TestOpeningWritesNothing(t *testing.T) {
	for _, o := range []journal.Options{optionsIn(t.TempDir()), sealedJournal(t)} {
		list := func() (files []string) {
			testkit.Check(t, filepath.Walk(filepath.Dir(o.Dir), func(path string, info fs.FileInfo, err error) error {
				files = append(files, path+info.ModTime().String())
				return err
			}))
			return files
		}
		before := list()
		j := open(t, o)
		testkit.Check(t, errors.Join(j.Seal(), j.Close()))
		if after := list(); !slices.Equal(before, after) {
			t.Fatalf("before: %q\nafter: %q", before, after)
		}
	}
}

// A process can die after any byte of the journal, with the next checkpoint's copy staged or not.
func TestNoCrashLooksLikeTampering(t *testing.T) {
	whole := sealedJournal(t)
	text := read(t, livePath(whole))
	lines := slices.Collect(bytes.Lines(text))
	sealed, beforeCheckpoint := len(bytes.Join(lines[:10], nil)), len(bytes.Join(lines[:12], nil))
	for _, size := range []int{sealed + 1, sealed + len(lines[10]), beforeCheckpoint - 1, beforeCheckpoint, len(text) - 1, len(text)} {
		o := copyOf(t, whole)
		write(t, livePath(o), text[:size])
		last := exports(t, o)[2]
		testkit.Check(t, os.Rename(last, last+".pending"))
		crashed := mustVerify(t, o)
		run(t, o, 1)
		if report := mustVerify(t, o); report.Unsealed != 0 || report.TornBytes != 0 || len(exports(t, o)) != report.Checkpoints {
			t.Fatalf("cut at %d, then restarted: %+v", size, report)
		}
		recovered := recordsOf(t, o, journal.KindRecovered)
		if size == len(text) {
			continue
		}
		if len(recovered) != 1 {
			t.Fatalf("cut at %d: %d recovery records", size, len(recovered))
		}
		if crashed.Unsealed > 0 && recovered[0].Unsealed != (journal.Range{First: 11, Last: 10 + crashed.Unsealed}) {
			t.Errorf("cut at %d: unsealed %v, want %d", size, recovered[0].Unsealed, crashed.Unsealed)
		}
		if torn := recovered[0].Torn; crashed.TornBytes > 0 && !bytes.Equal(read(t, filepath.Join(o.Dir, torn.File)), text[size-crashed.TornBytes:size]) {
			t.Errorf("cut at %d: the torn line was not kept", size)
		}
	}
}

func TestDamageIsNeverSignedOverInSilence(t *testing.T) {
	whole := sealedJournal(t)
	for name, damage := range map[string]func(journal.Options){
		"cut at a checkpoint": func(o journal.Options) { editLines(t, o, func(l [][]byte) [][]byte { return l[:5] }) },
		"deleted":             func(o journal.Options) { testkit.Check(t, os.RemoveAll(o.Dir)) },
		"edited": func(o journal.Options) {
			write(t, livePath(o), bytes.Replace(read(t, livePath(o)), []byte("ci-bot"), []byte("cursor"), 1))
		},
		"export altered": func(o journal.Options) { write(t, exports(t, o)[2], []byte("{}\n")) },
	} {
		o := copyOf(t, whole)
		damage(o)
		kept := read(t, exports(t, o)[2])
		for range 2 {
			j := open(t, o)
			add(t, j, 1)
			if noted := recordsOf(t, o, journal.KindDamaged); len(noted) != 1 || noted[0].Seq != 14 {
				t.Fatalf("%s: damage records %+v", name, noted)
			}
			if name == "edited" && !strings.Contains(strings.Join(j.State().Problems, ""), "record 1 was altered") {
				t.Errorf("%s: problems %q", name, j.State().Problems)
			}
			testkit.Check(t, j.Close())
		}
		mustFind(t, verify(t, o), journal.ProblemDamageNoted, 14)
		if !bytes.Equal(kept, read(t, exports(t, o)[2])) {
			t.Errorf("%s: an exported checkpoint was overwritten", name)
		}
	}
}

func TestALiveFileThatIsReplacedIsNoticed(t *testing.T) {
	o := optionsIn(t.TempDir())
	j := open(t, o)
	add(t, j, 3)
	testkit.Check(t, os.Truncate(livePath(o), 0))
	testkit.Check(t, j.Close())
	mustFind(t, verify(t, o), journal.ProblemDamageNoted, 4)
}

// faultyDisk fails as real ones do: a write lands in part, and a failed sync loses what it should have saved.
type faultyDisk struct {
	journal.File
	failWrites, failSyncs atomic.Bool
	saved                 atomic.Int64
}

var errDisk = errors.New("no space left on device")

func (d *faultyDisk) WriteAt(p []byte, at int64) (int, error) {
	if d.failWrites.Load() {
		n, _ := d.File.WriteAt(p[:len(p)/2], at)
		return n, errDisk
	}
	return d.File.WriteAt(p, at)
}

func (d *faultyDisk) Sync() error {
	info, err := d.Stat()
	if err != nil {
		return err
	}
	if d.failSyncs.Load() {
		_, _ = d.File.WriteAt(make([]byte, info.Size()-d.saved.Load()), d.saved.Load())
		return errDisk
	}
	d.saved.Store(info.Size())
	return nil
}

func TestTheJournalRecoversWhenTheDiskDoes(t *testing.T) {
	disk, o := new(faultyDisk), optionsIn(t.TempDir())
	o.WrapFile = func(file journal.File) journal.File { disk.File = file; return disk }
	j := open(t, o)
	for _, fault := range []*atomic.Bool{&disk.failWrites, &disk.failSyncs} {
		add(t, j, 3)
		fault.Store(true)
		if _, err := commit(j, intent()); !errors.Is(err, errDisk) {
			t.Fatalf("commit on a failing disk: %v", err)
		}
		if _, err := j.Append(journal.Encode(intent())); !errors.Is(err, errDisk) {
			t.Fatalf("append after the failure: %v", err)
		}
		fault.Store(false)
		_, err := commit(j, intent())
		testkit.Check(t, err)
	}
	testkit.Check(t, j.Close())
	mustVerify(t, o)
	// The record whose sync failed had been written; the one whose write failed had not.
	if got := len(recordsOf(t, o, journal.KindIntent)); got != 9 {
		t.Fatalf("%d records", got)
	}
}

func TestAFailedExportIsReportedStopsNothingAndIsMadeUp(t *testing.T) {
	o := optionsIn(t.TempDir())
	write(t, o.ExportDir, nil)
	j := open(t, o)
	add(t, j, 4)
	if state := j.State(); state.Sealed.Seq != 5 || !strings.Contains(strings.Join(state.Problems, ""), "could not be exported") {
		t.Fatalf("%+v", state)
	}
	testkit.Check(t, errors.Join(os.Remove(o.ExportDir), j.Close()))
	testkit.Contains(t, strings.Join(mustVerify(t, o).Notes, ""), "checkpoint 5 had no exported copy and was exported late")
}

func TestOneWriterAtATime(t *testing.T) {
	o := optionsIn(t.TempDir())
	add(t, open(t, o), 1)
	if _, err := commit(open(t, o), intent()); err == nil || !strings.Contains(err.Error(), "MCP_AUDIT_JOURNAL_DIR") {
		t.Fatalf("a second writer: %v", err)
	}
}

func TestAJournalSpansKeys(t *testing.T) {
	o := sealedJournal(t)
	j := open(t, o)
	second, err := j.ChangeKey(journal.Record{})
	testkit.Check(t, err)
	add(t, j, 1)
	testkit.Check(t, j.Close())
	if report := mustVerify(t, o); len(report.KeyIDs) != 2 || report.KeyIDs[1] != second.ID() {
		t.Fatalf("keys %v", report.KeyIDs)
	}
	report, err := journal.Verify(t.Context(), journal.VerifyOptions{Dir: o.Dir, Keys: []audit.PublicKey{second}})
	testkit.Check(t, err)
	mustFind(t, report, journal.ProblemUnknownKey, 5)
}

func TestItVerifiesWhileWrittenAndRotated(t *testing.T) {
	o := optionsIn(t.TempDir())
	o.SegmentBytes, o.CheckpointRecords = 2000, 20
	j := open(t, o)
	add(t, j, 1)
	var writers sync.WaitGroup
	var stop atomic.Bool
	var written atomic.Int64
	for range 4 {
		writers.Go(func() {
			for !stop.Load() {
				if _, err := commit(j, intent()); err != nil {
					t.Error(err)
					return
				}
				written.Add(1)
			}
		})
	}
	for !t.Failed() {
		if report := verify(t, o); !report.OK {
			t.Errorf("%+v", report.Problems)
		}
		if segments, _ := filepath.Glob(filepath.Join(o.Dir, "*.zst")); len(segments) >= 4 {
			break
		}
	}
	stop.Store(true)
	writers.Wait()
	testkit.Check(t, j.Close())
	run(t, o, 1)
	mustVerify(t, o)
	if got := len(recordsOf(t, o, journal.KindIntent)); got != int(written.Load())+2 {
		t.Fatalf("%d records of %d", got, written.Load()+2)
	}
}

func TestTheJournalFollowsItsSettingsAndIsFoundWithoutThem(t *testing.T) {
	data, elsewhere := datadir.Dir(t.TempDir()), t.TempDir()
	for i, folders := range [][2]string{{"", ""}, {filepath.Join(elsewhere, "j"), filepath.Join(elsewhere, "c")}, {"", ""}, {data.Join("audit"), ""}} {
		settings := audit.Defaults
		settings.Dir, settings.ExportDir = folders[0], folders[1]
		o, err := journal.OptionsFor(data, settings)
		testkit.Check(t, err)
		run(t, o, 1)
		_, err = os.Stat(data.Join("audit", journal.LiveFile))
		if report := mustVerify(t, o); report.Checkpoints != i+1 || len(report.Notes) != 0 || (err == nil) != (i%3 == 0) {
			t.Fatalf("life %d: %+v; in the usual place: %v", i, report, err)
		}
	}
}

package journal_test

import (
	"bufio"
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"mcpproxy/core/testkit"
	"mcpproxy/storage/journal"
)

// BenchmarkVerifyMillion verifies 1,000,000 records in compressed segments, and reports
// the time as a multiple of sha256sum's on the same bytes uncompressed.
func BenchmarkVerifyMillion(b *testing.B) {
	o := optionsIn(b.TempDir())
	o.CheckpointRecords = 1000
	j, record := open(b, o), intent()
	record.Rows = make([]journal.Row, 2)
	for j.State().LastSeq < 1_000_000 {
		record.RequestID = rand.Text()
		for k := range record.Rows {
			record.Rows[k] = journal.Row{ID: rand.Text(), Type: "tool_call", Digest: rand.Text(), PayloadDigest: rand.Text()}
		}
		_, err := j.Append(journal.Encode(record))
		testkit.Check(b, err)
	}
	testkit.Check(b, j.Close())

	plain := filepath.Join(b.TempDir(), "plain")
	b.SetBytes(writePlain(b, o, plain))
	started := time.Now()
	testkit.Check(b, exec.Command("sha256sum", plain).Run())
	baseline := time.Since(started)

	var peak uint64
	runtime.GC()
	for b.Loop() {
		reads := 0
		report, err := o.Verify(b.Context(), func(_, _ int64) {
			if reads++; reads%256 == 0 {
				var memory runtime.MemStats
				runtime.ReadMemStats(&memory)
				peak = max(peak, memory.HeapInuse)
			}
		})
		if err != nil || !report.OK {
			b.Fatal(report, err)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N)/float64(baseline), "x-sha256sum")
	b.ReportMetric(float64(peak)/(1<<20), "peak-heap-MB")
}

func writePlain(b *testing.B, o journal.Options, path string) (size int64) {
	reader, err := journal.NewReader(b.Context(), o.Dir)
	testkit.Check(b, err)
	defer reader.Close()
	file, err := os.Create(path)
	testkit.Check(b, err)
	out := bufio.NewWriter(file)
	for line, err := range reader.Lines(0) {
		testkit.Check(b, err)
		n, _ := out.Write(line)
		size += int64(n)
	}
	testkit.Check(b, errors.Join(out.Flush(), file.Close()))
	return size
}

func BenchmarkOpen(b *testing.B) {
	o := optionsIn(b.TempDir())
	o.CheckpointRecords = 1000
	run(b, o, 50_000)
	for b.Loop() {
		j, err := journal.Open(o)
		testkit.Check(b, err)
		testkit.Check(b, j.Close())
	}
}

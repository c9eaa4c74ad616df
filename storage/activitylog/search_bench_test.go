package activitylog

import (
	"bufio"
	"bytes"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"go.etcd.io/bbolt"

	"mcpproxy/core/activity"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/testkit"
)

var logMegabytes = flag.Int64("log-mb", 256, "the size limit of the log that BenchmarkSearch fills")

// sourceFiles returns the source files of Go and of the module cache, shuffled.
func sourceFiles(b testing.TB) (paths []string) {
	roots, err := exec.Command("go", "env", "GOROOT", "GOMODCACHE").Output()
	testkit.Check(b, err)
	for root := range strings.Lines(string(roots)) {
		testkit.Check(b, filepath.WalkDir(strings.TrimSpace(root), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() && slices.Contains([]string{".go", ".md", ".c", ".h", ".js", ".yml"}, filepath.Ext(path)) {
				paths = append(paths, path)
			}
			return err
		}))
	}
	seeded().Shuffle(len(paths), func(i, j int) { paths[i], paths[j] = paths[j], paths[i] })
	return paths
}

// fileResult is what a server answers when asked for a file. The number keeps a second reading from being stored as a repeat.
func fileResult(b testing.TB, path string, number int) string {
	text, err := os.ReadFile(path)
	if testkit.Check(b, err); !utf8.Valid(text) {
		text = nil
	}
	return fmt.Sprintf(`{"content":[{"type":"text","text":%s}],"_meta":{"n":%d}}`, rawjson.Marshal(string(text[:min(len(text), 16<<20)])), number)
}

// fillWithSource reads files into a log until payloads have begun to expire.
func fillWithSource(b *testing.B, s *Store) {
	paths, r, full := sourceFiles(b), seeded(), false
	s.options.BeforeExpire = func(uint64) error { full = true; return nil }
	s.retention.Store(&Retention{MaxBytes: *logMegabytes << 20})
	var spent time.Duration
	var bytes int
	for n := 0; !full; {
		rows := callRows(r, 2*n, 64)
		for i := 0; i < len(rows); i, n = i+2, n+1 {
			path := paths[n%len(paths)]
			result := fileResult(b, path, n)
			for _, row := range []*activity.Record{&rows[i], &rows[i+1]} {
				row.Target, row.Arguments, row.Response = path, rawjson.Marshal(map[string]string{"path": path}), result
			}
			bytes += len(result)
		}
		start := time.Now()
		testkit.Check(b, s.Append(rows, 1))
		spent += time.Since(start)
	}
	b.Logf("%d rows, %d MB of results from %d files, appended at %.0f MB/s", s.index.Load().rows, bytes>>20, len(paths), float64(bytes>>20)/spent.Seconds())
}

// BenchmarkSearch times the first page of a search in a full log, and ripgrep on that log's export.
func BenchmarkSearch(b *testing.B) {
	s := openAt(b, newPath(b), Options{})
	fillWithSource(b, s)
	testkit.Check(b, s.scan(background, func(sc *scan) {
		inUse := func(buckets ...*bbolt.Bucket) (bytes int) {
			for _, bucket := range buckets {
				stats := bucket.Stats()
				bytes += stats.LeafAlloc + stats.BranchAlloc
			}
			return bytes
		}
		index, payloads := inUse(sc.loose, sc.groups, sc.stripes), sc.ix.blobBytes+sc.ix.payloadBytes
		b.Logf("signatures take %d MB of pages: %.2f of the %d MB of compressed payloads, which take %d MB of pages",
			index>>20, float64(index)/float64(payloads), payloads>>20, inUse(sc.pieces, sc.parts[payloadsPart])>>20)
	}))
	export := exportLines(b, s)
	for _, kind := range []struct {
		name  string
		texts []string
	}{
		{"rare", []string{"ErrBodyReadAfterClose", "ParseCertificateRequest", "Kahan summation", "Schönhage"}},
		{"absent", []string{"database.yml", "AKIAIOSFODNN7", "the file is not a function", "zqxj~", "数据库连接"}},
		{"short", []string{"ŋ", "uqlz", "qzu", "zuq", "~q", "ting~"}},
		{"common", []string{"return", "if err != nil", "e", "go"}},
	} {
		for _, text := range kind.texts {
			b.Run(kind.name+"/"+text, func(b *testing.B) {
				var page activity.Page
				var err error
				for b.Loop() {
					page, err = s.Query(background, activity.Query{Filter: activity.Filter{Text: text}, Limit: 100, ExcludePayloads: true})
					testkit.Check(b, err)
				}
				b.ReportMetric(float64(page.Total), "rows")
				if kind.name != "common" {
					compareWithRipgrep(b, export, text, page)
				}
			})
		}
	}
}

func exportLines(b *testing.B, s *Store) string {
	file, err := os.Create(filepath.Join(b.TempDir(), "activity.jsonl"))
	testkit.Check(b, err)
	out := bufio.NewWriterSize(file, 1<<20)
	for row, err := range s.All(background, activity.Query{}) {
		testkit.Check(b, err)
		_, _ = out.Write(append(rawjson.Marshal(&row), '\n'))
	}
	testkit.Check(b, out.Flush())
	testkit.Check(b, file.Close())
	return file.Name()
}

// compareWithRipgrep takes ripgrep's best of three, and holds the search to its count. Like a search, it may stop at a page.
// It also sees the IDs, so a short text needs a letter that they lack.
func compareWithRipgrep(b *testing.B, export, text string, page activity.Page) {
	ripgrep, err := exec.LookPath("rg")
	if err != nil {
		return
	}
	best, count := time.Hour, []byte(nil)
	for range 3 {
		start := time.Now()
		count, _ = exec.Command(ripgrep, "--ignore-case", "--fixed-strings", "--count", "--include-zero", "--max-count", fmt.Sprint(page.Limit), text, export).Output()
		best = min(best, time.Since(start))
	}
	// It cannot see a text that a file spells with escapes.
	theirs, err := strconv.Atoi(string(bytes.TrimSpace(count)))
	if ours := len(page.Activities); err != nil || ours < theirs || ours > theirs && len(activity.Readings(text)) == 1 {
		b.Errorf("found %d rows, and ripgrep %s", ours, count)
	}
	b.ReportMetric(float64(best)*float64(b.N)/float64(b.Elapsed()), "×ripgrep")
}

// BenchmarkAppendLarge stores 1 MB results of source text, none of them a repeat.
func BenchmarkAppendLarge(b *testing.B) {
	var text []byte
	for _, path := range sourceFiles(b) {
		if text = append(text, fileResult(b, path, 0)...); len(text) > 64<<20 {
			break
		}
	}
	s, rows := openAt(b, newPath(b), Options{}), callRows(seeded(), 0, 2)
	s.SetRetention(Retention{MaxBytes: 256 << 20})
	b.SetBytes(1 << 20)
	b.ReportAllocs()
	for n := 0; b.Loop(); n++ {
		rows[0].Response = "[" + string(text[n*1_000_003%(63<<20):][:1<<20])
		rows[1].Response = rows[0].Response
		testkit.Check(b, s.Append(rows, 1))
	}
}

package journal_test

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"pgregory.net/rapid"

	"mcpproxy/core/testkit"
	"mcpproxy/storage/journal"
)

// The vectors are frozen: they are journals as format 1 wrote them. Never regenerate one.
// Each begins with a line about it, followed by the problems that a verifier must report.
func TestVectors(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txtar")
	if err != nil || len(paths) == 0 {
		t.Fatal(paths, err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			vector, root := txtar.Parse(read(t, path)), t.TempDir()
			testkit.Check(t, txtar.Write(vector, root))
			var got strings.Builder
			for _, problem := range verify(t, optionsIn(root)).Problems {
				fmt.Fprintln(&got, problem.Seq, problem.Code)
			}
			if _, want, _ := strings.Cut(string(vector.Comment), "\n"); got.String() != want {
				t.Errorf("got:\n%swant:\n%s", &got, want)
			}
		})
	}
}

// This vector has compressed segments, two keys, a crash and a prune.
func TestTheRotatedVector(t *testing.T) {
	o := copyOf(t, optionsIn("testdata/rotated"))
	if report := mustVerify(t, o); len(report.KeyIDs) != 2 || report.FirstSeq == 1 || len(report.Notes) != 2 {
		t.Fatalf("%+v", report)
	}
	segments, _ := filepath.Glob(filepath.Join(o.Dir, "*.zst"))
	for _, segment := range segments {
		whole := read(t, segment)
		write(t, segment, whole[:len(whole)-9])
		cut := verify(t, o)
		testkit.Check(t, os.Remove(segment))
		if cut.OK || verify(t, o).OK {
			t.Errorf("%s was cut, then removed, and that passed", segment)
		}
		write(t, segment, whole)
	}
}

func changeBytes(t *rapid.T, data []byte) []byte {
	data = bytes.Clone(data)
	// rapid favours small numbers, so half of the places are counted from the end.
	at := rapid.IntRange(0, len(data)-1).Draw(t, "at")
	if rapid.Bool().Draw(t, "from the end") {
		at = len(data) - 1 - at
	}
	switch rapid.IntRange(0, 3).Draw(t, "byte change") {
	case 0:
		data[at] ^= rapid.ByteRange(1, 255).Draw(t, "flip")
		return data
	case 1:
		return slices.Insert(data, at, rapid.Byte().Draw(t, "inserted"))
	case 2:
		return slices.Delete(data, at, at+1)
	}
	return data[:at]
}

func changeLines(t *rapid.T, lines [][]byte) [][]byte {
	a, b := rapid.IntRange(0, len(lines)-1).Draw(t, "line"), rapid.IntRange(0, len(lines)).Draw(t, "other")
	switch change := rapid.IntRange(0, 3).Draw(t, "line change"); {
	case change == 0:
		return slices.Insert(lines, b, lines[a])
	case change == 1 && a != b && b < len(lines):
		lines[a], lines[b] = lines[b], lines[a]
		return lines
	case change == 2:
		lines[a] = changeBytes(t, lines[a])
		return lines
	}
	return slices.Delete(lines, a, a+1)
}

func TestAnySingleChangeIsFound(t *testing.T) {
	o := sealedJournal(t)
	copies := exports(t, o)
	mustVerify(t, o)
	for range 8 {
		rapid.Check(t, func(t *rapid.T) {
			path := rapid.SampledFrom(append(slices.Repeat([]string{livePath(o)}, 9), copies...)).Draw(t, "file")
			original := read(t, path)
			defer write(t, path, original)
			if path == livePath(o) {
				editLines(t, o, func(lines [][]byte) [][]byte { return changeLines(t, lines) })
			} else {
				write(t, path, changeBytes(t, original))
			}
			if report := verify(t, o); report.OK {
				t.Fatalf("passed: %+v", report)
			}
		})
	}
}

// The signature alone must catch a change to the last checkpoint, which no later chain value covers.
func TestEveryByteOfTheLastCheckpointCountsWithoutExports(t *testing.T) {
	o := optionsIn(t.TempDir())
	run(t, o, 1)
	o.ExportDir = ""
	text := read(t, livePath(o))
	for at := bytes.IndexByte(text, '\n'); at < len(text); at++ {
		changed := bytes.Clone(text)
		changed[at] ^= 0x20
		if write(t, livePath(o), changed); verify(t, o).OK {
			t.Fatalf("byte %d passed:\n%s", at, changed)
		}
	}
}

func TestAnUnsealedLineIsMoreThanItsCRC(t *testing.T) {
	const head = `{"seq":14,"timestamp":"2027-01-02T09:36:42.454018610Z","kind":"tool_call_intent"`
	for _, body := range []string{head, head + `,oops`, head + ",\"via\":\"\xff\"", strings.Replace(head, "-01-", "-13-", 1)} {
		o := sealedJournal(t)
		write(t, livePath(o), fmt.Appendf(read(t, livePath(o)), "%s,\"crc\":\"%08x\"}\n", body, crc32.ChecksumIEEE([]byte(body))))
		if body == head {
			mustVerify(t, o)
			continue
		}
		mustFind(t, verify(t, o), journal.ProblemAltered, 14)
		run(t, o, 1)
		mustFind(t, verify(t, o), journal.ProblemDamageNoted, 16)
	}
}

func TestARecordOfDamageIsAProblemWhateverItHolds(t *testing.T) {
	const head = `{"seq":14,"timestamp":"2027-01-02T09:36:42.454018610Z","kind":"journal_damaged"`
	for _, body := range []string{head, head + `,"problems":7`} {
		o := sealedJournal(t)
		write(t, livePath(o), fmt.Appendf(read(t, livePath(o)), "%s,\"crc\":\"%08x\"}\n", body, crc32.ChecksumIEEE([]byte(body))))
		mustFind(t, verify(t, o), journal.ProblemDamageNoted, 14)
	}
}

func TestAnEndlessLineIsAProblemAndNotABurden(t *testing.T) {
	o := sealedJournal(t)
	editLines(t, o, func(lines [][]byte) [][]byte { return append(lines, make([]byte, 9<<20), []byte("\n")) })
	mustFind(t, verify(t, o), journal.ProblemAltered, 14)
	run(t, o, 1)
	mustFind(t, verify(t, o), journal.ProblemDamageNoted, 14)
}

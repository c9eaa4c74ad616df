package journal

import (
	"os"
	"slices"
	"strings"
	"testing"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/testkit"
)

func TestEveryFieldIsWrittenAsItsTagSays(t *testing.T) {
	plain := 0
	for record := range testkit.OneFieldEach[Record]() {
		line := Encode(record).object
		testkit.Equal(t, "the line", string(line), string(rawjson.Marshal(record)))
		if record.isPlain() {
			plain++
		}
	}
	if plain < 30 {
		t.Errorf("only %d records took the plain path", plain)
	}
}

// A record takes its members from the tags of package call too, where a rename would go unnoticed.
func TestTheMembersOfARecordAreFrozen(t *testing.T) {
	var lines []string
	for record := range testkit.OneFieldEach[Record]() {
		lines = append(lines, string(Encode(record).object))
	}
	frozen, err := os.ReadFile("testdata/members.jsonl")
	testkit.Check(t, err)
	for line := range strings.Lines(string(frozen)) {
		if !slices.Contains(lines, strings.TrimSpace(line)) {
			t.Errorf("no record is written as %s", line)
		}
	}
}

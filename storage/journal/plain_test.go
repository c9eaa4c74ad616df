package journal

import (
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

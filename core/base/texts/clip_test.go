package texts_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"mcpproxy/core/base/texts"
)

func TestPrefixKeepsEveryWholeCharacterThatFits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text, size := rapid.String().Draw(t, "text"), rapid.IntRange(0, 40).Draw(t, "size")
		kept := texts.Prefix(text, size)
		rest, isStart := strings.CutPrefix(text, kept)
		_, next := utf8.DecodeRuneInString(rest)
		if !isStart || !utf8.ValidString(kept) || len(kept) > size || rest != "" && len(kept)+next <= size {
			t.Fatalf("kept %q", kept)
		}
	})
}

func TestValidDropsWhatIsNotUTF8(t *testing.T) {
	if got := texts.Valid("a\xffbéé", 6); got != "abé" {
		t.Errorf("got %q", got)
	}
}

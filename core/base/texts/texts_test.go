package texts_test

import (
	"cmp"
	"encoding/json"
	"strings"
	"testing"
	"unicode"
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

func TestCutMarksOnlyWhatItCutAndLeavesValidText(t *testing.T) {
	for text, want := range map[string]string{"a\xffbéé": "a\uFFFDbé…", "abcdé": "abcdé", "abcdeé": "abcde…"} {
		if got := texts.Cut(text, 6); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func TestJoinersShowOnlyWhereNoScriptNeedsThem(t *testing.T) {
	for text, want := range map[string]string{
		"می\u200cروم": "", "👩\u200d💻": "", "❤\ufe0f\u200d🔥": "", "#\ufe0f\u20e3": "", "葛\U000e0100": "",
		"r\u200dm": `r\u200dm`, "\u200cé": `\u200cé`, "é\u200d\u200c": "é\u200d\\u200c", "😀\ufe01\ufe02": "😀\ufe01\\ufe02",
	} {
		if got := texts.Visible(text); got != cmp.Or(want, text) {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestVisibleJSONHidesNothingAndMeansTheSame(t *testing.T) {
	tricky := rapid.RuneFrom([]rune("a\\\"é😀\u200d\ufe0f\u20e3"), unicode.Cc, unicode.Cf, unicode.Variation_Selector)
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(tricky).Draw(t, "text")
		encoded, _ := json.Marshal(text)
		shown, decoded := texts.Visible(string(encoded)), ""
		if err := json.Unmarshal([]byte(shown), &decoded); err != nil || decoded != text || texts.Hides(shown) {
			t.Fatalf("%q: %v", shown, err)
		}
	})
}

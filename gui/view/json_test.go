package view_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"

	"mcpproxy/gui/view"
)

func text(lines []view.Line) string {
	var out []string
	for _, line := range lines {
		pieces := []string{strings.Repeat("  ", line.Depth)}
		for _, token := range line.Tokens {
			pieces = append(pieces, token.Text)
		}
		out = append(out, strings.Join(pieces, ""))
	}
	return strings.Join(out, "\n")
}

func TestJSONLayout(t *testing.T) {
	for name, c := range map[string]struct{ in, want string }{
		"order, repeats and digits stay": {`{"b":9007199254740993,"a":[1.50,true,null],"a":{}}`,
			"{\n  \"b\": 9007199254740993,\n  \"a\": [\n    1.50,\n    true,\n    null\n  ],\n  \"a\": {}\n}"},
		"JSON in a text block":       {`{"text":"{\"n\":1}","x":2}`, "{\n  \"text\": JSON text {\n    \"n\": 1\n  },\n  \"x\": 2\n}"},
		"text that only starts like": {`["[1] see below"]`, "[\n  \"[1] see below\"\n]"},
		"unfinished JSON in a text":  {`["{\"n\":"]`, "[\n  \"{\\\"n\\\":\"\n]"},
		"several lines":              {`["a\r\n\tb\n"]`, "[\n  \"\"\"\n    a\n        b\n  \"\"\"\n]"},
		"escaped letters":            {`"\u65e5\u672c \u003c"`, `"日本 <"`},
		"hidden letters":             {"\"a\u202eb\\u0007\"", `"a\u202eb\u0007"`},
		"cut in a string":            {`{"a":1,"b":"hel`, "{\n  \"a\": 1,\n  \"b\": \"hel"},
		"cut in JSON in a text":      {`{"text":"{\"n\":[1,\"tw`, "{\n  \"text\": JSON text {\n    \"n\": [\n      1,\n      \"tw"},
		"not JSON":                   {"no such file\nat all", "no such file\nat all"},
		"JSON and then more":         {`{"a":1} {"b":2}`, `{"a":1} {"b":2}`},
	} {
		if got := text(view.JSON(c.in)); got != c.want {
			t.Errorf("%s: got\n%s\nwant\n%s", name, got, c.want)
		}
	}
}

func TestABlockReachesToItsClosingLine(t *testing.T) {
	lines := view.JSON(`{"a":[1,2],"b":3}`)
	if got := fmt.Sprint(lines[0].Block, lines[0].Folded, "|", lines[1].Block, lines[1].Folded); got != "6 … 2 keys }|3 … 2 items ]" {
		t.Error(got)
	}
}

func anyJSON(depth int) *rapid.Generator[any] {
	scalars := []*rapid.Generator[any]{rapid.String().AsAny(), rapid.Int64().AsAny(), rapid.Bool().AsAny(), rapid.Just[any](nil)}
	if depth == 0 {
		return rapid.OneOf(scalars...)
	}
	inner := anyJSON(depth - 1)
	asText := rapid.Map(inner, func(v any) any { return encode(v) })
	return rapid.OneOf(append(scalars, asText, rapid.SliceOfN(inner, 0, 3).AsAny(), rapid.MapOfN(rapid.String(), inner, 0, 3).AsAny())...)
}

func encode(value any) string {
	encoded, _ := json.Marshal(value)
	return string(encoded)
}

func TestAnyPrefixOfAnyDocumentLaysOutSafely(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		document := encode(anyJSON(3).Draw(t, "value"))
		lines := view.JSON(document[:rapid.IntRange(0, len(document)).Draw(t, "cut")])
		for i, line := range lines {
			if i+line.Block >= len(lines) {
				t.Fatalf("the block of line %d runs past the end", i)
			}
			if shown := text(lines[i : i+1]); strings.ContainsFunc(shown, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Bidi_Control) }) {
				t.Fatalf("line %q holds a control character", shown)
			}
		}
	})
}

func TestExactJSONShowsTheSameValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		document := encode(anyJSON(3).Draw(t, "value"))
		decoder := json.NewDecoder(strings.NewReader(text(view.ExactJSON(document))))
		decoder.UseNumber()
		var shown any
		if err := decoder.Decode(&shown); err != nil || encode(shown) != document {
			t.Fatalf("%s is shown as %s: %v", document, encode(shown), err)
		}
	})
}

func TestADiffInAStringHasTheColoursOfOne(t *testing.T) {
	lines := view.JSON(`{"diff":"--- a\n+++ b\n@@ -1 +1 @@\n-old\n+new\n"}`)
	if removed, added := lines[5].Tokens[0], lines[6].Tokens[0]; removed.Kind != view.TokenRemoved || added.Kind != view.TokenAdded {
		t.Errorf("%v, %v", removed, added)
	}
}

package jsonc_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"mcpproxy/core/base/jsonc"
)

func TestSetFollowsTheLayout(t *testing.T) {
	for _, c := range []struct{ doc, path, value, want string }{
		{"{}", "a b", "1", "{\n  \"a\": {\n    \"b\": 1\n  }\n}"},
		{`{"a": 1}`, "b", `{"c":2}`, `{"a": 1, "b": {"c":2}}`},
		{"{\n\t\"a\": 1 // one\n}\n", "b", "[2]", "{\n\t\"a\": 1, // one\n\t\"b\": [\n\t\t2\n\t]\n}\n"},
		{"{\n  // none yet\n}", "a", "1", "{\n  // none yet\n  \"a\": 1\n}"},
		{"{\n  \"a\": [1, 2] // two\n}", "a", "[3,4]", "{\n  \"a\": [3,4] // two\n}"},
		{`{"a.b/c": 1} // end`, "a.b/c", "9007199254740993", `{"a.b/c": 9007199254740993} // end`},
	} {
		got, err := jsonc.Set([]byte(c.doc), strings.Fields(c.path), []byte(c.value))
		if string(got) != c.want {
			t.Errorf("Set(%q, %s) = %q, %v; want %q", c.doc, c.path, got, err, c.want)
		}
	}
}

func TestAppend(t *testing.T) {
	for doc, want := range map[string]string{
		"{\r\n  \"a\": [\r\n    0,\r\n  ],\r\n}": "{\r\n  \"a\": [\r\n    0,\r\n    1,\r\n    2,\r\n  ],\r\n}",
		"{\n  \"a\": null\n}":                    "{\n  \"a\": [\n    1,\n    2\n  ]\n}",
		`{"a": {"w": 0}}`:                        `{"a": {"w": 0, "x": 1, "y": 2}}`,
	} {
		got, err := jsonc.Append([]byte(doc), []string{"a"}, jsonc.Member{Key: "x", Value: []byte("1")}, jsonc.Member{Key: "y", Value: []byte("2")})
		if string(got) != want {
			t.Errorf("Append(%q) = %q, %v", doc, got, err)
		}
	}
}

func TestDeleteKeepsComments(t *testing.T) {
	for _, c := range []struct{ doc, want string }{
		{"{\n  // above\n  \"a\": 1,\n  \"b\": 2\n}", "{\n  // above\n  \"b\": 2\n}"},
		{"{\n  \"b\": 2, // b\n  \"a\": 1 // a\n}", "{\n  \"b\": 2 // b\n  // a\n}"},
		{`{"a": 1, "b": 2, "a": 3}`, `{"b": 2}`},
		{"{\"b\": 2, // b\n  \"a\": 1}", "{\"b\": 2 // b\n  }"},
	} {
		if got, err := jsonc.Delete([]byte(c.doc), []string{"a"}); string(got) != c.want {
			t.Errorf("Delete(%q) = %q, %v; want %q", c.doc, got, err, c.want)
		}
	}
}

func TestErrorsHaveAPlaceAndQuoteNoValue(t *testing.T) {
	for doc, want := range map[string]string{
		"{\n  \"é\": 1 \"b\": 2\n}":      "line 2, column 10: invalid character",
		"{\n  \"a\": \"C:\\secret\"\n}":  "line 2, column 8: this text has no closing quote",
		"{\n  \"a\": secret\n}":          "line 2, column 8: this is not a JSON value",
		"{\n  \"a\": [1\n":               "line 2, column 10: the file ends too soon",
		"// old Mac\r{\r\u00a0\"a\": 1}": "line 3, column 1: this is a no-break space",
		"```json\n{}\n```":               "line 1, column 1: remove the ```",
		strings.Repeat("[", 10_000_000):  "line 1, column 1: there are more than",
	} {
		_, err := jsonc.Parse([]byte(doc))
		if err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// drawObject returns an object with keys a to d, and blanks and comments wherever they may stand.
func drawObject(t *rapid.T) string {
	gap := func() string {
		return rapid.SampledFrom([]string{"", " ", "\n", "\n  ", "\r\n\t", " /* }, */ ", " // ,}\n"}).Draw(t, "gap")
	}
	var members []string
	for _, key := range "abcd"[:rapid.IntRange(0, 4).Draw(t, "size")] {
		value := rapid.SampledFrom([]string{"1", `"//"`, "[1,\n2,]", `{"x":{}}`}).Draw(t, "value")
		members = append(members, gap()+`"`+string(key)+`"`+gap()+":"+gap()+value+gap())
	}
	if len(members) > 0 && rapid.Bool().Draw(t, "trailing comma") {
		members = append(members, "")
	}
	return gap() + "{" + strings.Join(members, ",") + gap() + "}" + gap()
}

func decode(t *rapid.T, doc []byte, err error) (object map[string]any) {
	root, parseErr := jsonc.Parse(doc)
	if err != nil || parseErr != nil || json.Unmarshal(root.JSON(), &object) != nil {
		t.Fatalf("%q: %v, %v", doc, err, parseErr)
	}
	return object
}

func TestEditsAgreeWithAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		doc := []byte(drawObject(t))
		model := decode(t, doc, nil)
		for range 4 {
			var err error
			key := rapid.SampledFrom(strings.Split("abcde", "")).Draw(t, "key")
			if rapid.Bool().Draw(t, "delete") {
				delete(model, key)
				doc, err = jsonc.Delete(doc, []string{key})
			} else {
				model[key] = []any{key}
				comments := strings.Count(string(doc), "/* }")
				doc, err = jsonc.Set(doc, []string{key}, jsonc.Encode(model[key]))
				if strings.Count(string(doc), "/* }") != comments {
					t.Fatalf("a comment was lost: %q", doc)
				}
			}
			if got := decode(t, doc, err); !reflect.DeepEqual(got, model) {
				t.Fatalf("%q is %v, want %v", doc, got, model)
			}
		}
	})
}

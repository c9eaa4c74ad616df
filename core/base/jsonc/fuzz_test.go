package jsonc_test

import (
	"bytes"
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"unicode/utf8"

	"mcpproxy/core/base/jsonc"
)

var fuzzDocuments = []string{
	"// top\n{\n  \"a\": 1, // one\n  /* two */ \"b\": {\"a\": [1, 2,],},\n} // end",
	"{\r\n\t\"b\": {\r\n\t\t\"a\": null // c\r\n\t}\r\n}\r\n", `{"a":"//","a":9007199254740993,"b":{}}`, "{ // only\n}", `{"b":[/**/]}`, "{\"b\":{//\r}}", `{"a":`,
}

var stringOrComment = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|//[^\r\n]*|(?s:/\*.*?\*/)`)

var stringOrLastComma = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|,\s*[\]}]`)

// readAnotherWay takes out comments and trailing commas by pattern, and leaves the rest to encoding/json.
func readAnotherWay(t *testing.T, doc []byte) (value any, comments []string) {
	plain := stringOrComment.ReplaceAllFunc(doc, func(found []byte) []byte {
		if found[0] == '"' {
			return found
		}
		comments = append(comments, string(bytes.TrimRight(found, " \t")))
		return []byte(" ")
	})
	plain = stringOrLastComma.ReplaceAllFunc(plain, func(found []byte) []byte { return bytes.TrimPrefix(found, []byte(",")) })
	decoder := json.NewDecoder(bytes.NewReader(plain))
	if decoder.UseNumber(); decoder.Decode(&value) != nil || !json.Valid(plain) {
		t.Fatalf("%q is not JSON with comments", doc)
	}
	return value, comments
}

func FuzzParse(f *testing.F) {
	for _, doc := range fuzzDocuments {
		f.Add([]byte(doc))
	}
	f.Fuzz(func(t *testing.T, doc []byte) {
		root, err := jsonc.Parse(doc)
		if err != nil {
			if json.Valid(doc) {
				t.Fatalf("JSON was refused: %v", err)
			}
			return
		}
		want, _ := readAnotherWay(t, doc)
		if got, _ := readAnotherWay(t, root.JSON()); !json.Valid(root.JSON()) || !reflect.DeepEqual(got, want) {
			t.Errorf("it reads as %s, want %v", root.JSON(), want)
		}
	})
}

// FuzzEdits changes a member of the top object, or of the object or list "b". Nothing else may change.
func FuzzEdits(f *testing.F) {
	for _, doc := range fuzzDocuments {
		for operation := range byte(6) {
			f.Add([]byte(doc), "a", operation)
			f.Add([]byte(doc), "0", operation)
		}
	}
	f.Fuzz(func(t *testing.T, doc []byte, key string, operation byte) {
		root, err := jsonc.Parse(doc)
		if err != nil || root.Kind() != jsonc.Object || !utf8.ValidString(key) {
			return
		}
		want, comments := readAnotherWay(t, doc)
		top, path := want.(map[string]any), []string{key}
		parent := any(top)
		if operation%2 == 1 {
			parent, path = top["b"], []string{"b", key}
		}
		const text = `{"k":["v"]}`
		value, _ := readAnotherWay(t, []byte(text))
		object, isObject := parent.(map[string]any)
		list, isList := parent.([]any)
		index, _ := strconv.Atoi(key)
		var edited []byte
		switch removes := operation/2%3 == 0; {
		case isObject && removes:
			delete(object, key)
			edited, err = jsonc.Delete(doc, path)
		case isObject:
			object[key] = value
			edited, err = jsonc.Set(doc, path, []byte(text))
		case isList && removes && root.Get(path...) != nil:
			top["b"] = slices.Delete(list, index, index+1)
			edited, err = jsonc.Delete(doc, path)
		case isList && !removes:
			top["b"], path = append(list, value), []string{"b", "none"}
			edited, err = jsonc.Append(doc, path[:1], jsonc.Member{Value: []byte(text)})
		default:
			return
		}
		if _, again := jsonc.Parse(edited); err != nil || again != nil {
			t.Fatalf("the edit gave %q: %v, %v", edited, err, again)
		}
		got, kept := readAnotherWay(t, edited)
		if !reflect.DeepEqual(got, want) {
			t.Errorf("the edit gave %q, want %v", edited, want)
		}
		// The comments inside a member go with it.
		if root.Get(path...) == nil && !slices.Equal(kept, comments) || len(kept) > len(comments) {
			t.Errorf("the edit gave %q, whose comments are not %q", edited, comments)
		}
	})
}

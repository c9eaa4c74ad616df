package rawjson_test

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"mcpproxy/core/base/rawjson"
)

// standard decodes with encoding/json, keeping the digits of numbers.
func standard(t *testing.T, data []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	if decoder.UseNumber(); decoder.Decode(&value) != nil || !json.Valid(data) {
		t.Fatalf("%q is not JSON", data)
	}
	return value
}

func FuzzMembersAgreeWithEncodingJSON(f *testing.F) {
	for _, seed := range []string{`{"a":1,"\u0061":"x\n"}`, `{"isErr\u006Fr":true}`, `{"a/b":{"a":2},"a\/b":9007199254740993}`, `{"":null} `, `{"a":1}x`, `[{"a":1}]`} {
		for _, name := range []string{"a", "isError", "a/b", ""} {
			f.Add([]byte(seed), name)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte, name string) {
		var want map[string]json.RawMessage
		isObject := json.Unmarshal(data, &want) == nil && want != nil
		if err := rawjson.EachMember(data, func(string, json.RawMessage) error { return nil }); (err == nil) != isObject || !isObject && rawjson.CheckObject(data) == nil {
			t.Fatalf("encoding/json takes it for an object: %v; our error: %v", isObject, err)
		}
		if !isObject || !utf8.ValidString(name) {
			return
		}
		if got := rawjson.Get(data, name); !bytes.Equal(got, want[name]) {
			t.Errorf("Get gave %s, want %s", got, want[name])
		}
		var text string
		if _ = json.Unmarshal(want[name], &text); rawjson.GetString(data, name) != text {
			t.Errorf("GetString gave %q, want %q", rawjson.GetString(data, name), text)
		}
		members := standard(t, data).(map[string]any)
		if canonical := rawjson.Canonical(data); !reflect.DeepEqual(standard(t, canonical), members) {
			t.Errorf("Canonical gave %s", canonical)
		}
		members[name] = true
		if edited := rawjson.Set(data, name, []byte("true")); !reflect.DeepEqual(standard(t, edited), members) {
			t.Errorf("Set gave %s", edited)
		}
	})
}

func FuzzDepthAndIndentAgreeWithEncodingJSON(f *testing.F) {
	for _, seed := range []string{`{"a":[1,{},[ ]],"[{\"":"\\"}`, `"]"`, `1`, `[[`, strings.Repeat(`{"a":[1,`, 20) + "2" + strings.Repeat("]}", 20)} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		indented, err := rawjson.Indent(data, " ", "\t")
		if rawjson.NestsOver(data, 0); (err == nil) != json.Valid(data) {
			t.Fatalf("Indent's error is %v", err)
		} else if err != nil {
			return
		}
		deepest, tokens := 0, json.NewDecoder(bytes.NewReader(data))
		tokens.UseNumber()
		for depth := 0; err == nil; deepest = max(deepest, depth) {
			var token json.Token
			switch token, err = tokens.Token(); token {
			case json.Delim('['), json.Delim('{'):
				depth++
			case json.Delim(']'), json.Delim('}'):
				depth--
			}
		}
		if rawjson.NestsOver(data, deepest) || deepest > 0 && !rawjson.NestsOver(data, deepest-1) {
			t.Errorf("NestsOver does not find %d levels", deepest)
		}
		var want bytes.Buffer
		_ = json.Indent(&want, bytes.TrimSpace(data), " ", "\t")
		if deepest <= rawjson.LayoutDepth && !bytes.Equal(indented, want.Bytes()) || !reflect.DeepEqual(standard(t, indented), standard(t, data)) ||
			len(indented) > len(data)*(rawjson.LayoutDepth+3) {
			t.Errorf("Indent gave %s", indented)
		}
	})
}

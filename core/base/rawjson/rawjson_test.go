package rawjson_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"mcpproxy/core/base/rawjson"
)

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{`{"a":[1,9007199254740993,1e400,"é\n",null,true,{}],"b":{"c":[]}}`, `"x"`, `{"a":`, `[1,]`, `{1:2}`, ``} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var want any
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		wantErr := decoder.Decode(&want)
		if got, err := rawjson.Decode(data); (err == nil) != (wantErr == nil) || err == nil && utf8.Valid(data) && !reflect.DeepEqual(got, want) {
			t.Errorf("got %v, %v; want %v, %v", got, err, want, wantErr)
		}
	})
}

func TestGetReadsANameHoweverItIsSpelled(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.StringOfN(rapid.RuneFrom([]rune("iE_/.é\"\\\n")), 1, 4, -1).Draw(t, "name")
		var spelled strings.Builder
		for _, r := range name {
			plain := rawjson.AppendString(nil, string(r))
			forms := []string{string(plain[1 : len(plain)-1]), fmt.Sprintf(`\u%04x`, r), fmt.Sprintf(`\u%04X`, r)}
			spelled.WriteString(rapid.SampledFrom(forms).Draw(t, "form"))
		}
		object := fmt.Sprintf(`{"x":"\u003c","%[1]s":"first","%[1]s":"last"}`, spelled.String())
		if got := rawjson.GetString([]byte(object), name); got != "last" {
			t.Fatalf("%s gave %q", object, got)
		}
	})
}

func TestCanonicalIgnoresOnlyLayoutEscapesAndOrder(t *testing.T) {
	for pair, same := range map[[2]string]bool{
		{`{"b": [1], "a": "\u00e9"}`, `{"a":"é","b":[1]}`}: true,
		{`9007199254740993`, `9007199254740992`}:           false,
		{`{"a":1,"a":2}`, `{"a":2,"a":1}`}:                 false,
		{"\"\xff\"", "\"\xfe\""}:                           false,
	} {
		if bytes.Equal(rawjson.Canonical([]byte(pair[0])), rawjson.Canonical([]byte(pair[1]))) != same {
			t.Errorf("%q: want the same form: %v", pair, same)
		}
	}
}

package rawjson_test

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"
	"unicode/utf8"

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

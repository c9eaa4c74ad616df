package activity

import (
	"bytes"
	"encoding/json"
	"math"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestPayloadsAreSearchedAsAPersonReadsThem(t *testing.T) {
	const base64 = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAAB\\/CAYAAAAfFcSJ"
	for _, c := range []struct{ payload, wanted, found string }{
		{`{"path":"C:\\Users\\new"}`, `c:\users\NEW`, `C:\Users\new`},
		{`{"path":"C:\\Users"}`, `C:\\Users`, ""},
		{`["she said \"no\""]`, `said "no"`, `said "no"`},
		{`["caf\u00e9 \ud83d\ude00"]`, "CAFÉ 😀", "café 😀"},
		{`["caf\u00e9"]`, "u00e9", ""},
		{`["one\ntwo"]`, "one\ntwo", "one\ntwo"},
		{`["one\ntwo"]`, "ntwo", ""},
		{`{"text":"{\"a\":\"x\\ny\"}"}`, `{"a":"x\ny"}`, `{"a":"x\ny"}`},
		{`{"text":"{\"name\": \"M\\u00fcller \\ud83d\\ude00\"}"}`, "MÜLLER 😀", "Müller 😀"},
		{`{"text":"{\"name\": \"M\\u00fcller\"}"}`, `m\u00f`, `M\u00f`},
		{`{"text":"[\"a \\u003c \\\"C:\\\\Users\\\"\"]"}`, `a < "c:\users"`, `a < "C:\Users"`},
		{`{"issue_number":9007199254740993}`, `number":900719925474099`, `number":900719925474099`},
		{`["ΟΔΟΣ"]`, "οδος", "ΟΔΟΣ"},
		{"[\"İ \u212a Ⱥ end\"]", "k ⱥ", "\u212a Ⱥ"},
		{`["cut in the middle of \u00`, `of \u00`, `of \u00`},
		{`no JSON: C:\new`, `c:\new`, `C:\new`},
		{`{"type":"image","data":"` + base64 + `","mimeType":"image/png"}`, "iVBOR", ""},
		{`{"data": "` + base64 + `", "mimeType": "image/png"}`, "iVBOR", ""},
		{`{"data": "` + base64 + `", "mimeType": "image/png"}`, "IMAGE/PNG", "image/png"},
		{`{"type":"image","data":"` + base64, "iVBOR", ""},
		{`{"resource":{"uri":"file:///a.pdf","blob":"` + base64 + `"}}`, "iVBOR", ""},
		{`[{"mimeType":"image/png"},{"data":"` + base64 + `"}]`, "iVBOR", "iVBOR"},
		{`{"mimeType":"text/plain","data":"words that are long enough to pass for a picture"}`, "enough", "enough"},
	} {
		found := ""
		if match := (&Record{Response: c.payload}).MatchOf(c.wanted); match != nil {
			found = match.Text
		}
		if found != c.found {
			t.Errorf("looking for %q in %s found %q, want %q", c.wanted, c.payload, found, c.found)
		}
	}
}

func TestAMatchIsTheFirstAndHasWholeCharactersAroundIt(t *testing.T) {
	row := Record{Arguments: []byte(`["` + strings.Repeat("读", 20) + "Key" + strings.Repeat("取", 40) + ` key"]`), Response: "key"}
	want := Match{In: InArguments, Before: strings.Repeat("读", 13), Text: "Key", After: strings.Repeat("取", 26)}
	if got := row.MatchOf("kEY"); got == nil || *got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func foldedSpans(t *testing.T, payload []byte, size int, reading Reading) string {
	var raw, folded []byte
	for span := range Spans(payload, size) {
		if raw = append(raw, span.Raw...); len(span.Raw) == 0 || len(span.Raw) > size {
			t.Fatalf("a span has %d bytes", len(span.Raw))
		}
		folded = AppendFolded(folded, span.AppendReading(nil, reading))
	}
	if !bytes.Equal(raw, payload) {
		t.Fatalf("the spans make %q", raw)
	}
	return string(folded)
}

// The text is what encoding/json decodes, wherever the payload is divided.
func FuzzSpansReadAsTheWhole(f *testing.F) {
	for size := range byte(16) {
		f.Add(strings.Repeat(`\\\\\\\ud83d\uDE00\ud83d\\ud83d\u00C9\ud83d\ude00\"\/ Ünï😀Z[@{`+"`", 9), size)
	}
	f.Add(`","mimeType":"a","data":"`+strings.Repeat("QUJD", 30)+`","x":"\x`, byte(0))
	f.Fuzz(func(t *testing.T, inside string, size byte) {
		payload := []byte(`"` + inside + `"`)
		whole, divided := foldedSpans(t, payload, math.MaxInt, ReadOnce), foldedSpans(t, payload, 32+int(size), ReadOnce)
		if utf8.Valid(payload) && divided != whole {
			t.Errorf("divided, it reads %q and not %q", divided, whole)
		}
		var decoded string
		if json.Unmarshal(payload, &decoded) == nil && whole != `"`+Fold(decoded)+`"` {
			t.Errorf("it reads %q, and decodes to %q", whole, decoded)
		}
		nested, _ := json.Marshal(inside + ".")
		want := `"` + Fold(string(Span{[]byte(inside), FormJSON}.AppendText(nil))) + `."`
		if got := foldedSpans(t, nested, 32+int(size), ReadTwice); utf8.Valid(payload) && got != want {
			t.Errorf("inside another text, it reads %q and not %q", got, want)
		}
		twice, found := "\x00"+inside+"\x00"+inside, 0
		for start, end := range Find([]byte(twice), inside) {
			if found++; Fold(twice[start:end]) != Fold(inside) {
				t.Errorf("it finds itself from %d to %d", start, end)
			}
		}
		if found < 2 && inside != "" {
			t.Errorf("it finds itself %d times of two", found)
		}
	})
}

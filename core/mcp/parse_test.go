package mcp_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"pgregory.net/rapid"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/mcp"
)

func compact(t *testing.T, value json.RawMessage) string {
	var out bytes.Buffer
	if value != nil && json.Compact(&out, value) != nil {
		t.Fatalf("%q is not JSON", value)
	}
	return out.String()
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		`{"jsonrpc":"2.0","id":9007199254740993,"method":"tools/call","params":{"name":"a","arguments":{"n":1.10}}}`,
		"{\"result\":{\r\n\"s\":\"\\ud800\\n\xff\"},\"jsonrpc\":\"2.0\",\"id\":\"x\"}",
		`{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"no","data":[1e400]}}`,
		`{"\u006dethod":"a","method":"b"}`, `{"method":7}`, `{"id":1,"result":NaN}`, `{"id":1,"result":{}} x`,
		`[{"method":"a"},{"id":1,"result":null}]`, `[]`, `{oops`, `{"id":`, ``, strings.Repeat("[", 10_001),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		original := bytes.Clone(data)
		if id, _ := mcp.Salvage(data); id != nil && !json.Valid(id) {
			t.Errorf("salvaged the id %q", id)
		}
		if edited := rawjson.Edit(data, rawjson.Member{Name: "k", Value: json.RawMessage("1")}); string(rawjson.Get(edited, "k")) != "1" {
			t.Errorf("an edit gave %q", edited)
		}
		messages, _ := mcp.Split(data)
		for _, text := range messages {
			m, err := mcp.Parse(text)
			if err != nil {
				continue
			}
			line := m.AppendLine(nil)
			again, err := mcp.Parse(line)
			if err != nil || !json.Valid(text) || bytes.IndexAny(line, "\r\n") != len(line)-1 {
				t.Fatalf("%q became %q: %v", text, line, err)
			}
			payload, relayed := m.Params, again.Params
			if m.Method == "" {
				payload, relayed = m.Result, again.Result
			}
			if compact(t, m.ID) != compact(t, again.ID) || m.Error == nil && compact(t, payload) != compact(t, relayed) {
				t.Errorf("%q became %q", text, line)
			}
		}
		if !bytes.Equal(data, original) {
			t.Errorf("parsing changed %q to %q", original, data)
		}
	})
}

func readEvents(source io.Reader) (events []string, reader *mcp.EventReader) {
	reader = mcp.NewEventReader(source)
	for {
		event, err := reader.Next()
		if err != nil {
			return events, reader
		}
		events = append(events, event.Name+"="+string(event.Data))
	}
}

func TestEventStream(t *testing.T) {
	const stream = "\uFEFFdata: a\n\n: comment\nid: 7\nretry: 20\ndata:\n\nevent: endpoint\ndata:b\ndata:  c\nunknown\n\nid: 8\ndata: cut off\n"
	for _, ending := range []string{"\n", "\r\n", "\r"} {
		events, reader := readEvents(strings.NewReader(strings.ReplaceAll(stream, "\n", ending)))
		if !slices.Equal(events, []string{"message=a", "endpoint=b\n c"}) || reader.LastID != "7" || reader.Retry != 20*time.Millisecond {
			t.Errorf("with %q: %q, id %q, retry %v", ending, events, reader.LastID, reader.Retry)
		}
	}
}

func FuzzEventReader(f *testing.F) {
	for _, seed := range []string{
		"event: message\ndata: {}\n\n", "data: a\r\ndata: b\r\n\r\n", "data: a\r\rdata\r\n\n", "\uFEFFid: 1\x00\nretry: -1\ndata:x\n\n",
		":\n\n\n", "data: " + strings.Repeat("x", 9000) + "\ndata: y\n\ndata: z\n\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, stream string) {
		whole, _ := readEvents(strings.NewReader(stream))
		trickled, _ := readEvents(iotest.OneByteReader(strings.NewReader(stream)))
		plain, _ := readEvents(strings.NewReader(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(stream)))
		if !slices.Equal(whole, trickled) || !slices.Equal(whole, plain) {
			t.Errorf("whole: %q\nbyte by byte: %q\nwith plain line ends: %q", whole, trickled, plain)
		}
	})
}

// pieces reads at most size bytes at a time.
type pieces struct {
	io.Reader
	size int
}

func (p pieces) Read(buffer []byte) (int, error) {
	return p.Reader.Read(buffer[:min(len(buffer), p.size)])
}

func TestLinesSurviveAnyLengthAndAnyPieces(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var want []string
		for i, length := range rapid.SliceOfN(rapid.OneOf(rapid.IntRange(1, 50), rapid.IntRange(4000, 4200), rapid.IntRange(1, 100_000)), 1, 12).Draw(t, "lengths") {
			want = append(want, strings.Repeat(string(rune('a'+i)), length))
		}
		text := strings.Join(want, rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "ending"))
		lines := mcp.NewLineReader(pieces{strings.NewReader(text), rapid.IntRange(7, 200_000).Draw(t, "piece")})
		var kept [][]byte
		for line, err := lines.Next(); err == nil; line, err = lines.Next() {
			kept = append(kept, line)
		}
		if !slices.EqualFunc(kept, want, func(line []byte, want string) bool { return string(line) == want }) {
			t.Fatalf("%d lines came back as %d others", len(want), len(kept))
		}
	})
}

func TestLineOverTheLimitIsSkippedAndItsIDKept(t *testing.T) {
	filler := strings.Repeat("x", mcp.MaxMessageSize)
	lines := mcp.NewLineReader(io.MultiReader(
		strings.NewReader(`{"result":{"id":1,"text":"`), strings.NewReader(filler), strings.NewReader(filler),
		strings.NewReader(`"},"jsonrpc":"2.0","id":42}`+"\n"), strings.NewReader(filler), strings.NewReader("\r\nnext\n")))
	ends, err := lines.Next()
	if id, isResponse := mcp.Salvage(ends); !errors.Is(err, mcp.ErrTooLarge) || string(id) != "42" || !isResponse {
		t.Errorf("got the id %s of a response (%v): %v", id, isResponse, err)
	}
	for _, want := range []string{filler, "next"} {
		if line, err := lines.Next(); string(line) != want || err != nil {
			t.Errorf("got %d bytes, want %d: %v", len(line), len(want), err)
		}
	}
}

func TestAnyTextSurvivesAHeader(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.String(), rapid.StringMatching(`=\?base64\?[a-z]*\?=`)).Draw(t, "text")
		value := mcp.EncodeHeader(text)
		got, err := mcp.DecodeHeader(strings.TrimSpace(value))
		if got != text || err != nil || strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' }) {
			t.Fatalf("%q travelled as %q and became %q: %v", text, value, got, err)
		}
	})
}

func TestAllows(t *testing.T) {
	for _, c := range []struct {
		capabilities, method, params string
		want                         bool
	}{
		{`{"elicitation":{}}`, mcp.MethodElicit, `{}`, true},
		{`{"elicitation":{}}`, mcp.MethodElicit, `{"mode":"url"}`, false},
		{`{"elicitation":{"url":{}}}`, mcp.MethodElicit, `{"mode":"form"}`, false},
		{`{"sampling":{}}`, mcp.MethodSample, `{"tools":[]}`, false},
		{`{"sampling":{"tools":{}}}`, mcp.MethodSample, `{"tools":[]}`, true},
		{`{"roots":null}`, mcp.MethodListRoots, ``, false},
	} {
		if got := mcp.Allows([]byte(c.capabilities), c.method, []byte(c.params)); got != c.want {
			t.Errorf("%+v gave %v", c, got)
		}
	}
}

func BenchmarkParse(b *testing.B) {
	for name, row := range map[string]string{"base64": "iVBORw0KGgoAAAANSUhEUgAA", "JSON in text": `{"id":123456,"title":"list the issue for billing"}` + "\n"} {
		line := mcp.Message{ID: []byte("1"), Result: rawjson.AppendString(nil, strings.Repeat(row, 1<<20/len(row)))}.AppendLine(nil)
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(line)))
			for b.Loop() {
				if _, err := mcp.Parse(line); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

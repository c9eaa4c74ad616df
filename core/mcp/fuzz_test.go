package mcp_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"slices"
	"testing"

	"mcpproxy/core/mcp"
)

// inPieces gives at most size bytes at a time.
type inPieces struct {
	io.Reader
	size int
}

func (r inPieces) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(len(p), r.size)]) }

func FuzzLinesAgreeWithBufio(f *testing.F) {
	f.Add([]byte("a\r\n\nb\rc\nlast"), uint16(1), uint16(0))
	f.Add([]byte("0123456789"), uint16(2000), uint16(4095))
	f.Add([]byte("x\r\n"), uint16(3000), uint16(6))
	f.Fuzz(func(t *testing.T, piece []byte, repeats, readSize uint16) {
		data := slices.Concat(bytes.Repeat(piece[:min(len(piece), 10)], int(repeats)), []byte("\n"), piece)
		want := bufio.NewScanner(bytes.NewReader(data))
		want.Buffer(nil, len(data)+1)
		var kept [][]byte
		for lines := mcp.NewLineReader(inPieces{bytes.NewReader(data), int(readSize) + 1}); ; {
			line, err := lines.Next()
			if err != nil {
				break
			}
			kept = append(kept, line)
		}
		for i, line := range kept {
			if !want.Scan() || !bytes.Equal(line, want.Bytes()) {
				t.Fatalf("line %d is %.100q, want %.100q", i, line, want.Bytes())
			}
		}
		if want.Scan() {
			t.Errorf("the line %.100q is missing", want.Bytes())
		}
	})
}

// What is judged must be what a server reads, both in the line that came and in the one that we send.
func FuzzAClientsMessageAgreesWithEncodingJSON(f *testing.F) {
	for _, seed := range []string{
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a"}}`, `{"jsonrpc":"2.0","id":"\u0031","method":"ping","\u006dethod":"x","params":{}}`,
		"{\"jsonrpc\":\"2.0\",\"method\":\"a\",\"params\":{\n},\"Method\":\"b\"}", `{"jsonrpc":"2.0","id":2,"result":{}}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		m, failure := mcp.ParseFromClient(data)
		if failure != nil || m.Method == "" {
			return
		}
		for _, text := range [][]byte{data, m.Append(nil)} {
			var members map[string]json.RawMessage
			var method string
			if json.Unmarshal(text, &members) != nil || json.Unmarshal(members["method"], &method) != nil || method != m.Method ||
				m.ID != nil && !bytes.Equal(members["id"], m.ID) || m.Params != nil && !bytes.Equal(members["params"], m.Params) {
				t.Errorf("%q was read as %q, %s, %s", text, m.Method, m.ID, m.Params)
			}
		}
	})
}

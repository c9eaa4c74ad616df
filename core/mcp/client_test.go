package mcp_test

import (
	"bytes"
	"encoding/json"
	"testing"

	"mcpproxy/core/mcp"
)

func FuzzEveryLineOfAClientCanBeAnswered(f *testing.F) {
	for _, seed := range []string{
		"", "null", "[]", `{"id":1,"method":"ping"}`, "{\"id\":\"a\",\r\n\"method\":\"m\",\"params\":{\n}}", `{"id":null,"method":"m"}`,
		`{"id":1,"method":"m","params":[]}`, `{"id":1,"method":7}`, `{"id":1,"method":"m","params":{`, "\uFEFF" + `{"id":1,"result":{}}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		m, failure := mcp.ParseFromClient(line)
		if failure != nil {
			m = mcp.Failure(m.ID, failure)
		}
		if encoded := mcp.OneLine(m.Append(nil)); !json.Valid(encoded) || bytes.ContainsAny(encoded, "\r\n") {
			t.Fatalf("%q led to %q", line, encoded)
		}
	})
}

func TestFailureLeavesOutAnUnreadableID(t *testing.T) {
	m, failure := mcp.ParseFromClient([]byte("{"))
	if got := mcp.Failure(m.ID, failure).Append(nil); !bytes.HasPrefix(got, []byte(`{"jsonrpc":"2.0","error":{"code":-32700`)) {
		t.Errorf("got %s", got)
	}
}

package upstream_test

import (
	"encoding/json"
	"strings"
	"testing"

	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
)

func TestLogMasksSecretsThatSpanLines(t *testing.T) {
	t.Parallel()
	printed := "-----BEGIN " + "PRIVATE KEY-----\n" + strings.Repeat(strings.Repeat("canary7Q", 8)+"\n", 26) + "canary==\n-----END PRIVATE KEY-----\n" +
		"- name: DB_PASSWORD\n  value: canary-1\nready"
	m := mock.New(t, mock.Tool{Name: "print", Handle: func(r *mock.Request) (json.RawMessage, error) {
		r.Send(printed)
		return mock.Text(""), nil
	}})
	r := oldStdio.connect(t, m)
	r.text("print", "{}", nil)
	testkit.Contains(t, r.log(), "[stdout] -----END", "[stdout] ready")
	testkit.Lacks(t, r.log(), "canary")

	wrapped := newRig(t)
	for line := range strings.Lines(printed + "\npassword: |\n  \x1b[32mcanary two\x1b[0m\nhost: db") {
		wrapped.pool.Log("s", "stderr", []byte(line))
		wrapped.pool.Log("s", "stdout", []byte("meanwhile!"))
	}
	testkit.Contains(t, wrapped.log(), "[stderr] ready", "[stderr] host: db")
	testkit.Lacks(t, wrapped.log(), "canary", "[stdout] [")
}

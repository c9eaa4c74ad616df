package builtin_test

import (
	"fmt"
	"strings"
	"testing"

	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
	"mcpproxy/core/testkit/rig"
)

func TestACallerPushesOutOnlyItsOwnResults(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, "", mock.New(t).Stdio("notes"))
	keep := func(s *testkit.Session, size int) string {
		return cacheKey.FindStringSubmatch(s.MustCall("call_tool_read", object{"name": "notes:blob", "args": object{"bytes": size}}))[1]
	}
	quiet, busy := r.ConnectAs(r.Token("quiet"), "/mcp"), r.ConnectAs(r.Token("busy"), "/mcp")
	kept := map[int]string{100_000: keep(quiet, 100_000), 3 << 20: keep(quiet, 3<<20)}
	first := keep(busy, 2<<20)
	for range 8 {
		keep(busy, 2<<20)
	}
	keep(busy, 20<<20)
	rig.Refused(t, busy.Call("read_cache", object{"key": first}), "cache_miss")
	for size, key := range kept {
		testkit.Contains(t, quiet.MustCall("read_cache", object{"key": key, "offset": 2}), fmt.Sprint(`"total_size":`, size), strings.Repeat("x", 1000))
	}
}

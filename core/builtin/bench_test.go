package builtin_test

import (
	"fmt"
	"net/http"
	"testing"

	"mcpproxy/core/api"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
)

// BenchmarkManyTools times the built core with 100 servers of 200 tools each.
func BenchmarkManyTools(b *testing.B) {
	tools := make([]mock.Tool, 200)
	for i := range tools {
		tools[i] = mock.Tool{Name: fmt.Sprint("read_record_", i), Description: fmt.Sprint("Read the record of kind ", i, " from the store."), Annotations: mock.ReadOnly}
	}
	server, entries := mock.New(b, tools...), make([]object, 100)
	for i := range entries {
		entries[i] = server.HTTP(fmt.Sprint("s", i))
	}
	core := testkit.Start(b, entries...)
	session, all := core.Connect("/mcp"), core.Connect("/mcp/all")
	run := func(name string, do func(b *testing.B)) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				do(b)
			}
		})
	}
	run("status", func(b *testing.B) { core.Request(testkit.APIKey, http.MethodGet, api.Prefix+"/status", "") })
	run("search", func(*testing.B) { session.MustCall("retrieve_tools", object{"query": "read a record"}) })
	run("servers", func(*testing.B) { session.MustCall("upstream_servers", object{"operation": "list"}) })
	run("direct_call", func(*testing.B) { all.MustCall("s99__read_record_7", object{}) })
	run("rest_tools", func(b *testing.B) { core.Request(testkit.APIKey, http.MethodGet, api.Prefix+"/tools", "") })
	run("list_all", func(b *testing.B) {
		if _, err := all.ListTools(b.Context(), nil); err != nil {
			b.Fatal(err)
		}
	})
	edits := 0
	run("reload", func(b *testing.B) {
		edits++
		core.Request(testkit.APIKey, http.MethodPatch, api.Prefix+"/config", fmt.Sprintf(`{"tools_limit":%d}`, 20+edits%2))
	})
	run("restart", func(*testing.B) {
		core.Stop()
		core = core.Serve()
		core.AwaitServers()
	})
}

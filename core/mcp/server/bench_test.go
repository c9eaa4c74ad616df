package server_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"mcpproxy/core/activity"
	"mcpproxy/core/mcp"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
)

// The benchmarks time whole calls through the built command, recording included.

func startWithResults(b *testing.B, entry func(*mock.Server, string) map[string]any) *testkit.Core {
	returns := func(name string, size int) mock.Tool {
		return mock.Tool{Name: name, Annotations: mock.ReadOnly, Handle: mock.Returns(string(mock.Text(strings.Repeat("x", size))))}
	}
	home := testkit.EmptyHome(b)
	// With no response limit, every endpoint carries the whole result.
	settings := testkit.Object{"tool_response_limit": 0, "enable_code_execution": true, "profiles": []testkit.Object{{"name": "work", "servers": []string{"m"}}}}
	home.Configure(settings, entry(mock.New(b, returns("small", 20), returns("30MB", 30e6)), "m"))
	core := home.Serve()
	core.AwaitServers()
	return core
}

func benchmarkCalls(b *testing.B, core *testkit.Core, version string, via door) {
	for _, tool := range []string{"small", "30MB"} {
		b.Run(tool, func(b *testing.B) {
			c, params := owner(core, version, via.path), via.call(tool, "{}")
			c.t = b
			contains(b, c.start(mcp.MethodCallTool, params).result(), strings.Repeat("x", 20))
			for b.Loop() {
				r := c.start(mcp.MethodCallTool, params)
				size, err := io.Copy(io.Discard, r.body)
				if r.body.Close(); err != nil || r.status != http.StatusOK {
					b.Fatal(r.status, err)
				}
				// A large result is stored after its reply. Calls that never let that finish would time the log, and not the call.
				if b.SetBytes(size); tool != "small" {
					b.StopTimer()
					_, err := core.API.Activity(b.Context(), activity.Query{Limit: 1, ExcludePayloads: true})
					testkit.Check(b, err)
					b.StartTimer()
				}
			}
		})
	}
}

func BenchmarkEndpoint(b *testing.B) {
	core := startWithResults(b, (*mock.Server).Stdio)
	script := func(tool, arguments string) string {
		return toolCall("code_execution", fmt.Sprintf(`{"code":"call_tool('m', '%s', %s).result.content[0].text.slice(0, 20)"}`, tool, arguments))
	}
	for _, via := range append([]door{{"/mcp/p/work", doors[2].call}, {"/mcp/code", script}}, doors...) {
		for _, version := range eras {
			b.Run(strings.ReplaceAll(via.path[1:], "/", "_")+"/"+version, func(b *testing.B) { benchmarkCalls(b, core, version, via) })
		}
	}
}

func BenchmarkRemoteServer(b *testing.B) {
	plain := func(m *mock.Server, name string) map[string]any {
		m.PlainJSON = true
		return m.HTTP(name)
	}
	for name, entry := range map[string]func(*mock.Server, string) map[string]any{"events": (*mock.Server).HTTP, "json": plain, "legacy-sse": (*mock.Server).SSE} {
		b.Run(name, func(b *testing.B) { benchmarkCalls(b, startWithResults(b, entry), mcp.HandshakeVersion, doors[0]) })
	}
}

package core_test

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"mcpproxy/core/activity"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/mcp"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
)

const (
	largeCalls  = 16
	largeResult = 30 << 20
	allowedPeak = 400
)

func peakMegabytes(t testing.TB, core *testkit.Core) (peak int) {
	_, rest, _ := strings.Cut(core.Read(fmt.Sprintf("/proc/%d/status", core.Process.Pid)), "VmHWM:")
	_, err := fmt.Sscan(rest, &peak)
	testkit.Check(t, err)
	return peak >> 10
}

// largeWay makes all the calls at once, and returns the size of each answer.
type largeWay func(t testing.TB, core *testkit.Core, server *mock.Server) []int

func overHTTP(path, body string) largeWay {
	return func(t testing.TB, core *testkit.Core, _ *mock.Server) []int {
		return atOnce(largeCalls, func() []int {
			request, _ := http.NewRequest(http.MethodPost, core.URL+path, strings.NewReader(body))
			request.Header.Set("Content-Type", "application/json")
			if strings.HasPrefix(path, "/mcp") {
				request.Header.Set("Mcp-Session-Id", rawSession(t, core, testkit.APIKey, path)[1])
			}
			response, err := testkit.Bearer(testkit.APIKey).RoundTrip(request)
			if err != nil {
				return nil
			}
			defer response.Body.Close()
			size, _ := io.Copy(io.Discard, response.Body)
			return []int{int(size)}
		})
	}
}

// overCommands shares the calls among so many processes. Without arguments they are wraps.
func overCommands(processes int, args ...string) largeWay {
	return func(t testing.TB, core *testkit.Core, server *mock.Server) []int {
		args := args
		if args == nil {
			args = append([]string{"wrap", "--name", "own", "--"}, server.Command()...)
		}
		var greeted sync.WaitGroup
		greeted.Add(processes)
		return atOnce(processes, func() (sizes []int) {
			send, answers := overPipes(t, core.Home, args...)
			greeted.Done()
			greeted.Wait()
			for id := range largeCalls / processes {
				send(toolCall(2+id, "large", "{}"))
			}
			for size := 0; len(sizes) < largeCalls/processes; {
				part, err := answers.ReadSlice('\n')
				switch size += len(part); {
				case errors.Is(err, bufio.ErrBufferFull):
				case err == nil && size == len(part) && rawjson.Get(part, "method") != nil:
					size = 0
				default:
					sizes, size = append(sizes, size), 0
				}
			}
			return sizes
		})
	}
}

func atOnce(count int, do func() []int) (all []int) {
	results := make(chan []int)
	for range count {
		go func() { results <- do() }()
	}
	for range count {
		all = append(all, <-results...)
	}
	return all
}

// BenchmarkPeakMemory reports the core's peak while it passes on sixteen results of 30 MB, and fails at 400 MB.
func BenchmarkPeakMemory(b *testing.B) {
	const line = "a line of a large result, of about sixty bytes in all, or so"
	text := string(mock.Text(strings.Repeat(line+"\n", largeResult/62)))
	rows := `{"count":1,"rows":[` + strings.Repeat(`{"text":"`+line+`"}, `, largeResult/2/74) + "{}]}"
	structured := string(rawjson.Set(mock.Text(rows+"\n"), "structuredContent", []byte(rows)))
	plainJSON := func(server *mock.Server, name string) map[string]any {
		server.PlainJSON = true
		return server.HTTP(name)
	}
	failing := func(server *mock.Server, name string) map[string]any {
		failure := &mcp.Error{Code: 1, Message: strings.Repeat(line+"\n", largeResult/62)}
		server.SetTools(mock.Tool{Name: "large", Annotations: mock.ReadOnly, Handle: func(*mock.Request) (json.RawMessage, error) { return nil, failure }})
		return server.Stdio(name)
	}
	for _, c := range []struct {
		name  string
		entry func(*mock.Server, string) map[string]any
		way   largeWay
		// least is the size of an answer. The search endpoint cuts its own.
		least int
	}{
		{"search", (*mock.Server).Stdio, overHTTP("/mcp", toolCall(2, "call_tool_read", `{"name":"notes:large"}`)), 20_000},
		{"search-structured", (*mock.Server).Stdio, overHTTP("/mcp", toolCall(2, "call_tool_read", `{"name":"notes:structured"}`)), 20_000},
		{"all", (*mock.Server).Stdio, overHTTP("/mcp/all", toolCall(2, "notes__large", "{}")), largeResult},
		{"one", (*mock.Server).Stdio, overHTTP("/mcp/s/notes", toolCall(2, "large", "{}")), largeResult},
		{"rest", (*mock.Server).Stdio, overHTTP("/api/v1/tools/call", `{"tool_name":"notes:large"}`), largeResult},
		{"stdio", (*mock.Server).Stdio, overCommands(1, "stdio", "--server", "notes"), largeResult},
		{"wrap", (*mock.Server).Stdio, overCommands(1), largeResult},
		{"wraps", (*mock.Server).Stdio, overCommands(largeCalls), largeResult},
		{"error-search", failing, overHTTP("/mcp", toolCall(2, "call_tool_read", `{"name":"notes:large"}`)), 20_000},
		{"error-one", failing, overHTTP("/mcp/s/notes", toolCall(2, "large", "{}")), largeResult},
		{"error-wraps", failing, overCommands(largeCalls), largeResult},
		{"remote-search", (*mock.Server).HTTP, overHTTP("/mcp", toolCall(2, "call_tool_read", `{"name":"notes:large"}`)), 20_000},
		{"remote-json", plainJSON, overHTTP("/mcp/s/notes", toolCall(2, "large", "{}")), largeResult},
		{"remote-one", (*mock.Server).HTTP, overHTTP("/mcp/s/notes", toolCall(2, "large", "{}")), largeResult},
	} {
		b.Run(c.name, func(b *testing.B) {
			server := mock.New(b, mock.Tool{Name: "large", Annotations: mock.ReadOnly, Handle: mock.Returns(text)},
				mock.Tool{Name: "structured", Annotations: mock.ReadOnly, Handle: mock.Returns(structured)})
			core := testkit.Start(b, c.entry(server, "notes"))
			for b.Loop() {
				sizes := c.way(b, core, server)
				if len(sizes) != largeCalls || slices.Min(sizes) < c.least {
					b.Fatalf("the answers have these sizes: %v", sizes)
				}
			}
			// Storing the results comes after the replies, and counts too.
			core.AwaitRows(activity.TypeToolCall, largeCalls)
			peak := peakMegabytes(b, core)
			if b.ReportMetric(float64(peak), "peak-MB"); peak >= allowedPeak {
				b.Errorf("the core took %d MB", peak)
			}
		})
	}
}

func TestLargeArgumentsTakeLittleMemory(t *testing.T) {
	t.Parallel()
	if strings.Contains(os.Getenv("GOFLAGS"), "-race") {
		t.Skip("the race detector multiplies memory")
	}
	schema := `{"type":"object","properties":{"items":{"type":"array","items":{"type":"integer","multipleOf":3}}}}`
	core := testkit.Start(t, mock.New(t, mock.Tool{Name: "sum", Annotations: mock.ReadOnly, Schema: schema, Handle: mock.Returns(string(mock.Text("served")))}).Stdio("notes"))
	for item, count := range map[string]int{`"a",`: 1 << 20, "3,": 4 << 20, "1e999999,": 100} {
		arguments := `{"name":"notes:sum","args":{"items":[` + strings.Repeat(item, count) + "3]}}"
		testkit.Contains(t, rawCall(t, core, "/mcp", "call_tool_read", arguments), "served")
	}
	peak := peakMegabytes(t, core)
	if t.Logf("the core took %d MB", peak); peak > 200 {
		t.Fail()
	}
}

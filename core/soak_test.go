package core_test

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"mcpproxy/core/api"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/mcp"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
)

var soakTime = flag.Duration("soak", 3*time.Second, "how long TestSoak runs; from a minute on it also checks that resources level off")

// soak is a core under steady calls while its servers crash, its config changes and its clients misbehave.
type soak struct {
	*testkit.Core
	servers  []object
	answered atomic.Int64
}

func TestSoak(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it reads /proc")
	}
	t.Parallel()
	// The mock remembers every request, so the steady load goes to the benchmark's server.
	steady := object{"name": "steady", "command": testkit.Build(t, "./cmd/yardstick"), "args": []string{"upstream", "-tools", "200"}}
	s := &soak{servers: []object{steady, mock.New(t).Stdio("crashing"), mock.New(t).Stdio("edited"), mock.New(t).HTTP("remote")}}
	home := testkit.EmptyHome(t)
	s.configure(home, 0)
	s.Core = home.Serve()
	s.AwaitServers()

	ctx, cancel := context.WithTimeout(t.Context(), *soakTime)
	defer cancel()
	var workers sync.WaitGroup
	every := func(pause time.Duration, do func(round int)) {
		workers.Go(func() {
			for round := 1; ctx.Err() == nil; round++ {
				do(round)
				time.Sleep(pause)
			}
		})
	}
	for range 4 {
		session := s.Connect("/mcp")
		every(2*time.Millisecond, func(round int) { s.steadyCall(session, round) })
	}
	unruly := s.Connect("/mcp")
	every(500*time.Millisecond, func(int) { unruly.Call("call_tool_write", object{"name": "crashing:crash"}) })
	every(50*time.Millisecond, func(int) { unruly.Call("call_tool_write", object{"name": "edited:write"}) })
	every(700*time.Millisecond, func(round int) { s.configure(home, round) })
	every(100*time.Millisecond, func(round int) { workers.Go(func() { s.stallAndVanish(round) }) })
	var samples []usage
	every(*soakTime/20, func(int) { samples = append(samples, s.usage()) })
	workers.Wait()

	for i, sample := range samples {
		t.Logf("%3d%%: %+v", i*5, sample)
	}
	if *soakTime >= time.Minute {
		checkLevel(t, samples)
	}
	s.Stop()
	testkit.Equal(t, "exit code", s.Wait(), 0)
	s.Run("audit", "verify", "--activity")
	// Retention has removed most rows, so the journal is what must hold every answer.
	outcomes := s.Run("audit", "export", "activity", "--format", "jsonl", "--vendor", "steady", "--kind", "tool_call_outcome")
	testkit.Equal(t, "journaled answers", int64(strings.Count(outcomes, `"outcome":"success"`)), s.answered.Load())
	t.Logf("%d steady calls", s.answered.Load())
}

func (s *soak) configure(home *testkit.Home, round int) {
	s.servers[2]["env"] = object{"ROUND": strconv.Itoa(round)}
	home.Configure(object{"activity_max_records": 20_000, "activity_max_size_mb": 20}, s.servers...)
}

func (s *soak) steadyCall(session *testkit.Session, round int) {
	call := object{"name": "steady:echo", "args": object{"text": fmt.Sprint("round ", round)}}
	if round%200 == 0 {
		call = object{"name": "steady:blob", "args": object{"bytes": 500_000}}
		session.Call("retrieve_tools", object{"query": "list the invoices"})
	}
	if result := session.Call("call_tool_read", call); result.IsError {
		s.T.Errorf("a call to the steady server failed: %s", result.Text)
	} else {
		s.answered.Add(1)
	}
}

// stallAndVanish sends a request, or half of one, never reads the answer, and goes away.
func (s *soak) stallAndVanish(round int) {
	conn, err := net.Dial("tcp", strings.TrimPrefix(s.URL, "http://"))
	if err != nil {
		s.T.Error(err)
		return
	}
	defer conn.Close()
	post := func(path, method string, params object) string {
		body := mcp.Message{ID: json.RawMessage("1"), Method: method, Params: rawjson.Marshal(params)}.Append(nil)
		return fmt.Sprintf("POST %s HTTP/1.1\r\nHost: localhost\r\nX-Api-Key: %s\r\nContent-Type: application/json\r\n"+
			"Accept: application/json, text/event-stream\r\nContent-Length: %d\r\n\r\n%s", path, testkit.APIKey, len(body), body)
	}
	requests := []string{
		post("/mcp", "initialize", object{"protocolVersion": "2025-06-18", "capabilities": object{}, "clientInfo": object{"name": "gone", "version": "1"}}),
		post("/mcp", "tools/list", object{})[:180],
		"GET /events HTTP/1.1\r\nHost: localhost\r\nX-Api-Key: " + testkit.APIKey + "\r\n\r\n",
	}
	_, _ = io.WriteString(conn, requests[round%len(requests)])
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_, _ = s.API.CallTool(ctx, api.ToolCall{Name: "remote:slow"})
}

type usage struct{ goroutines, descriptors, memoryKB, logKB, journalKB int }

func (s *soak) usage() usage {
	number := func(text []byte, pattern string) int {
		value, _ := strconv.Atoi(string(regexp.MustCompile(pattern).FindSubmatch(text)[1]))
		return value
	}
	kilobytes := func(path string) (total int) {
		_ = filepath.Walk(path, func(_ string, info fs.FileInfo, err error) error {
			if err == nil {
				total += int(info.Size() >> 10)
			}
			return nil
		})
		return total
	}
	var metrics bytes.Buffer
	if response, err := s.API.Do(context.Background(), http.MethodGet, "/metrics", nil, nil); err == nil {
		_, _ = metrics.ReadFrom(response.Body)
		response.Body.Close()
	}
	process := fmt.Sprint("/proc/", s.Process.Pid)
	descriptors, _ := os.ReadDir(process + "/fd")
	return usage{
		goroutines: number(metrics.Bytes(), `(?m)^\w*goroutines (\d+)`), descriptors: len(descriptors),
		memoryKB: number([]byte(s.Read(process+"/status")), `VmRSS:\s+(\d+)`),
		logKB:    kilobytes(s.Dir.Activity()), journalKB: kilobytes(s.Dir.Join("audit")),
	}
}

// checkLevel compares the peak of the last quarter with that of the second. The journal is meant to grow.
func checkLevel(t *testing.T, samples []usage) {
	quarter := len(samples) / 4
	for name, measure := range map[string]func(usage) int{
		"goroutines": func(u usage) int { return u.goroutines }, "descriptors": func(u usage) int { return u.descriptors },
		"memory": func(u usage) int { return u.memoryKB }, "activity log": func(u usage) int { return u.logKB },
	} {
		var early, late int
		for i := range quarter {
			early, late = max(early, measure(samples[quarter+i])), max(late, measure(samples[len(samples)-1-i]))
		}
		if late > early+early/4 {
			t.Errorf("%s grew from %d to %d", name, early, late)
		}
	}
}

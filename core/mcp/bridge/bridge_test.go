package bridge_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"
	"time"

	"mcpproxy/core/activity"
	"mcpproxy/core/api"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/call"
	"mcpproxy/core/mcp"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
)

const (
	greeting      = `{"protocolVersion":"2025-06-18","capabilities":{"elicitation":{}},"clientInfo":{"name":"own-name","version":"1"}}`
	statelessMeta = `"_meta":{"progressToken":1,"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`
)

// client is a running `mcpproxy stdio`.
type client struct {
	t       testing.TB
	command *exec.Cmd
	in      io.WriteCloser
	out     *mcp.LineReader
}

func launch(home *testkit.Home, flags ...string) *client {
	home.T.Helper()
	return start(home, append([]string{"stdio"}, flags...)...)
}

func start(home *testkit.Home, args ...string) *client {
	home.T.Helper()
	c := &client{t: home.T, command: home.Command(args...)}
	c.in, _ = c.command.StdinPipe()
	out, _ := c.command.StdoutPipe()
	if err := c.command.Start(); err != nil {
		home.T.Fatal(err)
	}
	c.out = mcp.NewLineReader(out)
	kill := func() { _ = c.command.Process.Kill() }
	watchdog := time.AfterFunc(2*testkit.Patience, kill)
	home.T.Cleanup(func() {
		watchdog.Stop()
		kill()
		_ = c.command.Wait()
	})
	return c
}

// stopsItsCore ends, after the test, a core that a bridge has started.
func stopsItsCore(home *testkit.Home) {
	home.T.Cleanup(func() {
		_ = home.API.Shutdown(context.Background())
		// A command gets the files only once the core has let go of them.
		testkit.Eventually(home.T, "the core to stop", func() bool { return !running(home) && home.Try("activity", "list").Code != api.ExitDataLocked })
	})
}

func running(home *testkit.Home) bool {
	_, err := home.API.Status(context.Background())
	return !errors.Is(err, api.ErrNotRunning)
}

func (c *client) write(format string, args ...any) {
	c.t.Helper()
	if _, err := fmt.Fprintf(c.in, format+"\n", args...); err != nil {
		c.t.Fatal(err)
	}
}

func (c *client) request(id int, method, params string) {
	c.t.Helper()
	c.write(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`, id, method, params)
}

// await returns the first line that holds the text. It passes over notifications, and nothing else.
func (c *client) await(text string) string {
	c.t.Helper()
	for {
		line, err := c.out.Next()
		if err == nil && strings.Contains(string(line), text) {
			return string(line)
		}
		if m, _ := mcp.Parse(line); err != nil || m.Method == "" || m.ID != nil {
			c.t.Fatalf("got %.500s (%v), want %s", line, err, text)
		}
	}
}

func (c *client) initialize() *client {
	c.t.Helper()
	c.request(0, mcp.MethodInitialize, greeting)
	c.await(`"protocolVersion":"2025-06-18"`)
	c.write(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return c
}

func TestPipedRequestsStartACoreThatOutlivesTheBridge(t *testing.T) {
	t.Parallel()
	m := mock.New(t)
	home := testkit.NewHome(t, m.Stdio("m"))
	stopsItsCore(home)
	clients := []*client{launch(home, "--server", "m", "--client", "Zoë's editor"), launch(home, "--server", "m"), launch(home, "--server", "m")}
	for _, c := range clients {
		c.write("\uFEFF"+`{"jsonrpc":"2.0","id":0,"method":"initialize","params":%s}`+"\r\n", greeting)
		c.request(1, mcp.MethodCallTool, `{"name":"write","arguments":{"n":9007199254740993}}`)
		c.in.Close()
	}
	for _, c := range clients {
		c.await(`"name":"mock"`)
		c.await(`"structuredContent":{"n":9007199254740993}`)
		if err := c.command.Wait(); err != nil {
			t.Errorf("the bridge ended with %v", err)
		}
	}
	if !running(home) || len(m.Processes()) != 1 {
		t.Fatalf("running is %v with %d server processes, want one core", running(home), len(m.Processes()))
	}
	var names []string
	for _, row := range home.AwaitRows(activity.TypeToolCall, len(clients)) {
		names = append(names, row.Client)
	}
	testkit.Contains(t, strings.Join(names, ","), "Zoë's editor", "own-name")
}

func TestCoreThatCannotStartIsExplainedToTheClient(t *testing.T) {
	t.Parallel()
	home := testkit.NewHome(t)
	stopsItsCore(home)
	home.Write(home.Dir.Config(), `{"listen": nonsense}`)
	c := launch(home)
	c.request(0, mcp.MethodInitialize, greeting)
	testkit.Contains(t, c.await(`"error"`), "could not start", "mcp_config.json")
	home.Configure(nil)
	c.initialize()
}

func TestSessionSurvivesARestartAndNoCallIsSentTwice(t *testing.T) {
	t.Parallel()
	m := mock.New(t)
	core := testkit.Start(t, m.Stdio("m"))
	c := launch(core.Home, "--server", "m").initialize()
	c.request(1, mcp.MethodSubscribe, `{"uri":"note:1"}`)
	c.await(`"id":1,"result"`)
	c.request(2, mcp.MethodCallTool, `{"name":"slow"}`)
	m.Await("slow", 1)

	core.Kill()
	testkit.Contains(t, c.await(`"id":2,"error"`), "may or may not", "not sent again")
	c.request(3, mcp.MethodPing, "{}")
	c.await(`"id":3,"result"`)
	core = core.Serve()

	c.await(mcp.NotifyToolsChanged)
	m.Await(mcp.MethodSubscribe, 2)
	m.Notify(mcp.NotifyResourceUpdated, `{"uri":"note:1"}`)
	c.await(mcp.NotifyResourceUpdated)
	c.request(4, mcp.MethodCallTool, `{"name":"ask"}`)
	c.write(`{"jsonrpc":"2.0","id":%s,"result":{"action":"decline"}}`, rawjson.Get([]byte(c.await(mcp.MethodElicit)), "id"))
	c.await("decline")

	stopsItsCore(core.Home)
	core.Stop()
	for id := range 5 {
		c.request(id, mcp.MethodCallTool, `{"name":"write"}`)
	}
	for range 5 {
		c.await("structuredContent")
	}
	if m.Count("slow") != 1 || m.Count("write") != 5 {
		t.Errorf("the server got slow %d times and write %d times, want 1 and 5", m.Count("slow"), m.Count("write"))
	}
}

func TestStatelessListenerSurvivesARestart(t *testing.T) {
	t.Parallel()
	m := mock.New(t)
	core := testkit.Start(t, m.Stdio("m"))
	c := launch(core.Home, "--server", "m")
	c.request(7, mcp.MethodListen, `{"notifications":{"toolsListChanged":true,"resourceSubscriptions":["note:1"]},`+statelessMeta+`}`)
	c.await(mcp.NotifyListening)
	core.Stop()
	core.Serve()
	testkit.Contains(t, c.await(mcp.NotifyToolsChanged), `subscriptionId":7`)
	m.Notify(mcp.NotifyResourceUpdated, `{"uri":"note:1"}`)
	testkit.Contains(t, c.await(mcp.NotifyResourceUpdated), `subscriptionId":7`)
}

func TestCancellationReachesTheServer(t *testing.T) {
	t.Parallel()
	m := mock.New(t)
	core := testkit.Start(t, m.Stdio("m"))
	for i, meta := range []string{`"_meta":{"progressToken":1}`, statelessMeta} {
		c := launch(core.Home, "--server", "m")
		if meta != statelessMeta {
			c.initialize()
		}
		c.request(1, mcp.MethodCallTool, `{"name":"slow",`+meta+`}`)
		c.await(mcp.NotifyProgress)
		c.write(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`)
		m.Await(mcp.NotifyCancelled, i+1)
		c.request(2, mcp.MethodCallTool, `{"name":"echo",`+meta+`}`)
		c.await(`"id":2,"result"`)
	}
}

func TestKilledBridgeLeavesNoCallRunning(t *testing.T) {
	t.Parallel()
	m := mock.New(t)
	c := launch(testkit.Start(t, m.Stdio("m")).Home, "--server", "m").initialize()
	c.request(1, mcp.MethodCallTool, `{"name":"slow"}`)
	m.Await("slow", 1)
	_ = c.command.Process.Kill()
	m.Await(mcp.NotifyCancelled, 1)
}

func TestBadLinesAreAnsweredAndTheNextOneWorks(t *testing.T) {
	t.Parallel()
	c := launch(testkit.Start(t, mock.New(t).Stdio("m")).Home, "--server", "m").initialize()
	c.write("{oops")
	c.await(`"2.0","error":{"code":-32700`)
	c.write(`{"method":"tools/call","params":{"name":"%s"},"jsonrpc":"2.0","id":8}`, strings.Repeat("x", mcp.MaxMessageSize))
	testkit.Contains(t, c.await(`"id":8,"error"`), "64 MB")
	c.write(`[{"id":1,"method":"ping"},{"id":2,"method":"ping"}]`)
	c.await(`"id":1,"result":{}},{"jsonrpc":"2.0","id":2`)
	c.request(9, mcp.MethodCallTool, `{"name":"blob","arguments":{"bytes":8000000}}`)
	if line := c.await(`"id":9,"result"`); len(line) < 8_000_000 {
		t.Errorf("%d bytes came back", len(line))
	}
}

func TestTokenIsWhoTheClientIs(t *testing.T) {
	t.Parallel()
	m := mock.New(t)
	core := testkit.Start(t, m.Stdio("m"))
	token, err := core.API.CreateToken(t.Context(), api.TokenRequest{Grant: api.Grant{Name: "cursor"}})
	if err != nil {
		t.Fatal(err)
	}
	withToken := func(secret string) *testkit.Home {
		home := *core.Home
		home.Env = append(home.Env[:len(home.Env):len(home.Env)], call.TokenVariable+"="+secret)
		return &home
	}
	c := launch(withToken(token.Secret), "--server", "m", "--client", "owner").initialize()
	c.request(1, mcp.MethodCallTool, `{"name":"write"}`)
	c.await(`"id":1,"result"`)
	if row := core.AwaitRows(activity.TypeToolCall, 1)[0]; row.Client != "cursor" {
		t.Errorf("the call was recorded as %q's", row.Client)
	}

	if err := core.API.RevokeToken(t.Context(), "cursor"); err != nil {
		t.Fatal(err)
	}
	c.request(2, mcp.MethodCallTool, `{"name":"write"}`)
	testkit.Contains(t, c.await(`"id":2,"error"`), "token")
	if m.Count("write") != 1 {
		t.Error("a revoked token made a call")
	}
	core.Stop()
	stopsItsCore(core.Home)
	c = launch(withToken(token.Secret))
	c.request(0, mcp.MethodInitialize, greeting)
	testkit.Contains(t, c.await(`"id":0,"error"`), "token")
	testkit.Contains(t, withToken("").Try("stdio").Stderr, "holds no token")
}

func BenchmarkBridge(b *testing.B) {
	for name, size := range map[string]int{"small": 20, "30MB": 30e6} {
		b.Run(name, func(b *testing.B) {
			m := mock.New(b, mock.Tool{Name: "read", Annotations: mock.ReadOnly, Handle: mock.Returns(string(mock.Text(strings.Repeat("x", size))))})
			c := launch(testkit.Start(b, m.Stdio("m")).Home, "--server", "m").initialize()
			b.SetBytes(int64(size))
			for b.Loop() {
				c.request(1, mcp.MethodCallTool, `{"name":"read"}`)
				c.await(`"id":1,"result":{"content":[{"type":"text","text":"xxxx`)
			}
		})
	}
}

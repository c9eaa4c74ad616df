package wrap_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
	"mcpproxy/core/testkit/rig"
)

type object = testkit.Object

// client speaks to a server over pipes, a line at a time.
type client struct {
	t      *testing.T
	cmd    *exec.Cmd
	in     io.WriteCloser
	lines  chan string
	stderr string
	lastID int
	// others are the messages that came while a response was awaited.
	others []string
}

func start(t *testing.T, cmd *exec.Cmd) *client {
	t.Helper()
	c := &client{t: t, cmd: cmd, lines: make(chan string, 10_000), stderr: filepath.Join(t.TempDir(), "stderr")}
	stderr, err := os.Create(c.stderr)
	testkit.Check(t, err)
	defer stderr.Close()
	out, stdout, err := os.Pipe()
	testkit.Check(t, err)
	defer stdout.Close()
	cmd.Stdout, cmd.Stderr = stdout, stderr
	c.in, err = cmd.StdinPipe()
	testkit.Check(t, err)
	testkit.Check(t, cmd.Start())
	go func() {
		defer close(c.lines)
		defer out.Close()
		for lines := bufio.NewReader(out); ; {
			line, err := lines.ReadString('\n')
			if err != nil {
				return
			}
			c.lines <- strings.TrimSuffix(line, "\n")
		}
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	return c
}

// wrapped starts a mock through `mcpproxy wrap`, as "notes" unless the flags say otherwise.
func wrapped(t *testing.T, home *testkit.Home, server *mock.Server, flags ...string) *client {
	t.Helper()
	return start(t, home.Command(slices.Concat([]string{"wrap", "--name", "notes"}, flags, []string{"--"}, server.Command())...))
}

func (c *client) send(line string) {
	c.t.Helper()
	_, err := io.WriteString(c.in, line+"\n")
	testkit.Check(c.t, err)
}

func (c *client) next() string {
	c.t.Helper()
	select {
	case line, open := <-c.lines:
		if !open {
			stderr, _ := os.ReadFile(c.stderr)
			c.t.Fatalf("the server's output has ended; it printed:\n%s", stderr)
		}
		return line
	case <-time.After(time.Minute):
		c.t.Fatal("nothing came for a minute")
		return ""
	}
}

// ask sends a request and returns its id.
func (c *client) ask(method, params string) string {
	c.t.Helper()
	c.lastID++
	c.send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`, c.lastID, method, params))
	return strconv.Itoa(c.lastID)
}

// await returns the first message, among others too, in which a gjson path has a value.
func (c *client) await(path, value string) string {
	c.t.Helper()
	for i := 0; ; i++ {
		if i == len(c.others) {
			c.others = append(c.others, c.next())
		}
		if line := c.others[i]; gjson.Get(line, path).String() == value && (path != "id" || !gjson.Get(line, "method").Exists()) {
			c.others = slices.Delete(c.others, i, i+1)
			return line
		}
	}
}

func (c *client) request(method, params string) string {
	c.t.Helper()
	return c.await("id", c.ask(method, params))
}

func (c *client) greetWith(capabilities string) string {
	c.t.Helper()
	hello := c.request("initialize", `{"protocolVersion":"2025-11-25","capabilities":`+capabilities+`,"clientInfo":{"name":"editor","version":"7"}}`)
	c.send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return hello
}

func (c *client) greet() *client {
	c.t.Helper()
	rig.Has(c.t, c.greetWith("{}"), object{"result.serverInfo.name": "mock"})
	return c
}

func callParams(tool, arguments string) string {
	return fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, arguments)
}

func (c *client) call(tool, arguments string) string {
	c.t.Helper()
	return c.request("tools/call", callParams(tool, arguments))
}

func (c *client) echoes(text string) {
	c.t.Helper()
	rig.Has(c.t, c.call("echo", fmt.Sprintf(`{"text":%q}`, text)), object{"result.content.0.text": text})
}

func (c *client) isRefused(tool, code string) {
	c.t.Helper()
	rig.Has(c.t, c.call(tool, "{}"), object{"result.isError": true, "result._meta.code": code})
}

func (c *client) tools() string {
	c.t.Helper()
	var names []string
	for _, name := range gjson.Get(c.request("tools/list", "{}"), "result.tools.#.name").Array() {
		names = append(names, name.Str)
	}
	return strings.Join(names, " ")
}

// leave closes the server's input, and returns the exit code.
func (c *client) leave() int {
	_ = c.in.Close()
	return c.exitCode()
}

func (c *client) exitCode() int {
	_ = c.cmd.Wait()
	return c.cmd.ProcessState.ExitCode()
}

// stopLaunchedCore ends a core that `wrap` has started.
func stopLaunchedCore(t *testing.T, home *testkit.Home) {
	t.Cleanup(func() { home.Try("stop") })
}

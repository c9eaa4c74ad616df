package upstream_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"strings"
	"sync"
	"testing"

	"mcpproxy/core/base/datadir"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/call"
	"mcpproxy/core/config"
	"mcpproxy/core/mcp"
	"mcpproxy/core/redact"
	"mcpproxy/core/secrets"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
	"mcpproxy/core/upstream"
)

func TestMain(m *testing.M) {
	_ = os.Setenv("MCPPROXY_KEYRING", "file")
	// These tests mostly wait, for a timeout or a process to end, so more may run than there are cores.
	_ = flag.Set("test.parallel", "8")
	m.Run()
}

// way is a transport and a protocol version.
type way struct {
	name, version string
	entry         func(*mock.Server, string) map[string]any
	plainJSON     bool
}

var (
	oldStdio = way{"old stdio", mcp.HandshakeVersion, (*mock.Server).Stdio, false}
	newStdio = way{"new stdio", mcp.StatelessVersion, (*mock.Server).Stdio, false}
	oldHTTP  = way{"old http", mcp.HandshakeVersion, (*mock.Server).HTTP, false}
	oldJSON  = way{"old http json", "2025-03-26", (*mock.Server).HTTP, true}
	newHTTP  = way{"new http", mcp.StatelessVersion, (*mock.Server).HTTP, true}
	oldSSE   = way{"sse", "2024-11-05", (*mock.Server).SSE, false}
	allWays  = []way{oldStdio, newStdio, oldHTTP, oldJSON, newHTTP, oldSSE}
)

func (w way) mock(t testing.TB, tools ...mock.Tool) *mock.Server {
	m := mock.New(t, append(mock.Standard(), tools...)...)
	m.Version, m.PlainJSON = w.version, w.plainJSON
	return m
}

func each(t *testing.T, ways []way, test func(*testing.T, way)) {
	t.Parallel()
	for _, w := range ways {
		t.Run(w.name, func(t *testing.T) {
			t.Parallel()
			test(t, w)
		})
	}
}

// rig is a pool with one server, named "s", and all that the pool has reported.
type rig struct {
	*upstream.Server
	t        testing.TB
	pool     *upstream.Pool
	options  upstream.Options
	notified chan string
	crashed  chan string
}

func newRig(t testing.TB, adjust ...func(*upstream.Options)) *rig {
	dir := datadir.Dir(t.TempDir())
	r := &rig{t: t, notified: make(chan string, 100), crashed: make(chan string, 100)}
	r.options = upstream.Options{
		LogDir: dir.Logs(), Redactor: redact.New(), Secrets: secrets.Open(dir),
		OnNotification: func(_, method string, params json.RawMessage) { r.notified <- method + " " + string(params) },
		OnCrash:        func(_, reason string) { r.crashed <- reason },
	}
	for _, change := range adjust {
		change(&r.options)
	}
	r.pool = upstream.NewPool(r.options)
	t.Cleanup(r.pool.Close)
	return r
}

func parse(t testing.TB, entries ...map[string]any) []config.Server {
	t.Helper()
	settings, err := config.Parse(rawjson.Marshal(map[string]any{"mcpServers": entries}), nil)
	if err != nil {
		t.Fatal(err)
	}
	return settings.Servers
}

// apply runs an entry, with further settings given as keys and values, and waits for the first attempt.
func (r *rig) apply(entry map[string]any, settings ...any) *rig {
	r.t.Helper()
	entry = maps.Clone(entry)
	for i := 0; i < len(settings); i += 2 {
		entry[settings[i].(string)] = settings[i+1]
	}
	r.pool.Apply(parse(r.t, entry))
	r.Server = r.pool.Get("s")
	if err := r.Await(r.t.Context()); err != nil {
		r.t.Fatal(err)
	}
	return r
}

func (r *rig) ready() *rig {
	r.t.Helper()
	if status := r.Status(); status.State != call.ServerReady {
		r.t.Fatalf("the server is not ready: %+v\n%s", status, r.log())
	}
	return r
}

func (w way) connect(t testing.TB, m *mock.Server, settings ...any) *rig {
	t.Helper()
	return newRig(t).apply(w.entry(m, "s"), settings...).ready()
}

func (r *rig) try(ctx context.Context, tool, arguments string, client mcp.Peer) (json.RawMessage, error) {
	return r.Call(ctx, mcp.MethodCallTool, fmt.Appendf(nil, `{"name":%q,"arguments":%s}`, tool, arguments), client)
}

func (r *rig) text(tool, arguments string, client mcp.Peer) string {
	r.t.Helper()
	result, err := r.try(r.t.Context(), tool, arguments, client)
	if err != nil {
		r.t.Errorf("%s: %v", tool, err)
	}
	return textOf(result)
}

// works checks that a call gets its answer.
func (r *rig) works() {
	r.t.Helper()
	if got := r.text("echo", `{"text":"still here"}`, nil); got != "still here" {
		r.t.Errorf("echo gave %q", got)
	}
}

func (r *rig) log() string {
	lines, err := upstream.TailLog(r.options.LogDir, "s", 1000)
	if err != nil {
		r.t.Error(err)
	}
	return strings.Join(lines, "\n")
}

func (r *rig) awaitState(state call.ServerState) {
	r.t.Helper()
	testkit.Eventually(r.t, "the state "+string(state), func() bool { return r.Status().State == state })
}

func (r *rig) toolNames() string {
	var names []string
	for _, tool := range r.Tools() {
		names = append(names, rawjson.GetString(tool, "name"))
	}
	return strings.Join(names, " ")
}

func textOf(result json.RawMessage) (text string) {
	_ = rawjson.EachElement(rawjson.Get(result, "content"), func(block json.RawMessage) error {
		text += rawjson.GetString(block, "text")
		return nil
	})
	return text
}

func wantError(t testing.TB, err, kind error, words string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), words) {
		t.Errorf("got the error %v, want %q with %q", err, kind, words)
	}
}

// client is an mcp.Peer that answers every question with its name.
type client struct {
	name, capabilities, level string
	// think runs before each answer.
	think func(context.Context)

	mu    sync.Mutex
	heard []string
}

func newClient(name string) *client {
	return &client{name: name, capabilities: `{"elicitation":{"form":{},"url":{}},"sampling":{},"roots":{}}`}
}

func (c *client) Notify(method string, params json.RawMessage) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.heard = append(c.heard, method+" "+string(params))
}

func (c *client) Request(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
	c.Notify(method, params)
	if c.think != nil {
		c.think(ctx)
	}
	return fmt.Appendf(nil, `{"action":"accept","content":{"name":%q}}`, c.name), ctx.Err()
}

func (c *client) Capabilities() json.RawMessage { return json.RawMessage(c.capabilities) }
func (c *client) LogLevel() string              { return c.level }
func (c *client) Session() string               { return c.name }

func (c *client) all() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return strings.Join(c.heard, "\n")
}

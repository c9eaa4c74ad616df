package upstream_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/call"
	"mcpproxy/core/mcp"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
	"mcpproxy/core/upstream"
)

func TestBadServersDoNotHoldUpAGoodOne(t *testing.T) {
	t.Parallel()
	good, hanging := mock.New(t), mock.New(t)
	hanging.Handle(mcp.MethodInitialize, func(*mock.Request) (json.RawMessage, error) { return nil, nil })
	late := hanging.Stdio("late")
	late["init_timeout"] = "200ms"
	r := newRig(t)
	r.pool.Apply(parse(t, hanging.Stdio("hanging"), late, good.Stdio("s"),
		map[string]any{"name": "missing", "command": "/no/such-program"},
		map[string]any{"name": "homeless", "command": good.Command()[0], "working_dir": "/no/such-folder"},
		map[string]any{"name": "unset", "command": "x", "env": map[string]any{"KEY": "${env:NOT_SET_ANYWHERE}"}},
		map[string]any{"name": "empty"}))
	r.Server = r.pool.Get("s")
	r.works()
	if state := r.pool.Get("hanging").Status().State; state != call.ServerConnecting {
		t.Errorf("the hanging server is %s", state)
	}
	for name, words := range map[string]string{
		"missing": `"/no/such-program" was not found`, "homeless": "working_dir", "unset": "NOT_SET_ANYWHERE", "late": "init_timeout", "empty": `"command"`,
	} {
		_, err := r.pool.Get(name).Call(t.Context(), mcp.MethodListTools, nil, nil)
		wantError(t, err, upstream.ErrNotSent, words)
		testkit.Contains(t, r.pool.Get(name).Status().LastError, words)
	}
}

func TestCrashIsNotRetriedAndTheServerComesBack(t *testing.T) {
	each(t, allWays, func(t *testing.T, w way) {
		m := w.mock(t)
		r := w.connect(t, m)
		wantError(t, <-r.inBackground(t.Context(), "crash", nil), upstream.ErrOutcomeUnknown, `server "s"`)
		if r.works(); m.Count("crash") != 1 {
			t.Errorf("the call ran %d times", m.Count("crash"))
		}
		if len(m.Processes()) > 0 {
			testkit.Contains(t, <-r.crashed, "exit status 1")
		}
	})
}

func TestLostSessionIsReplacedAndEachCallRunsOnce(t *testing.T) {
	each(t, []way{oldHTTP, oldJSON, oldSSE}, func(t *testing.T, w way) {
		m := w.mock(t)
		r := w.connect(t, m)
		m.ForgetSessions()
		parallel := 10
		if w.name == oldSSE.name {
			// Its calls share a stream, and those in flight when it is given up have an unknown outcome.
			parallel = 1
		}
		var calls sync.WaitGroup
		for range parallel {
			calls.Go(r.works)
		}
		if calls.Wait(); m.Count("echo") != parallel || m.Count(mcp.MethodInitialize) != 2 {
			t.Errorf("%d calls in %d sessions", m.Count("echo"), m.Count(mcp.MethodInitialize))
		}
	})
}

func TestSessionLostWithStatus400(t *testing.T) {
	t.Parallel()
	m := mock.New(t)
	m.Middleware = func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get(mcp.HeaderSession) == "session-1" && m.Count("write") > 0 {
				http.Error(w, `{"jsonrpc":"2.0","error":{"code":-32000,"message":"Bad Request: No valid session ID provided"},"id":null}`, http.StatusBadRequest)
				return
			}
			next.ServeHTTP(w, r)
		})
	}
	r := oldHTTP.connect(t, m)
	r.text("write", "{}", nil)
	if err := r.Subscribe(t.Context(), "file:///a"); err != nil {
		t.Error(err)
	}
	r.works()
	r.pool.Close()
	testkit.Contains(t, m.Await(http.MethodDelete, 1).Header.Get(mcp.HeaderSession), "session-2")
}

func TestServerThatGoesAwayIsFoundAgain(t *testing.T) {
	each(t, []way{oldHTTP, newHTTP, oldSSE}, func(t *testing.T, w way) {
		m := w.mock(t)
		r := w.connect(t, m)
		m.Down()
		r.awaitState(call.ServerFailed)
		wantError(t, <-r.inBackground(t.Context(), "write", nil), upstream.ErrNotSent, "cannot be reached")
		m.SetToolsSilently(mock.Standard()[0], mock.Tool{Name: "c"})
		m.Up()
		r.awaitState(call.ServerReady)
		if r.works(); r.toolNames() != "echo c" {
			t.Errorf("the tools are %q", r.toolNames())
		}
	})
}

func TestOnlyChangedServersRestart(t *testing.T) {
	t.Parallel()
	kept, edited, removed := mock.New(t), mock.New(t), mock.New(t)
	keptEntry, editedEntry := kept.Stdio("kept"), edited.Stdio("s")
	r := newRig(t)
	r.pool.Apply(parse(t, keptEntry, editedEntry, removed.Stdio("removed")))
	for _, name := range []string{"kept", "s"} {
		_ = r.pool.Get(name).Await(t.Context())
	}
	interrupted := (&rig{Server: r.pool.Get("removed")}).inBackground(t.Context(), "slow", nil)
	removed.Await("slow", 1)

	keptEntry["call_tool_timeout"], editedEntry["env"] = "5m", map[string]any{"MODE": "new"}
	r.pool.Apply(parse(t, keptEntry, editedEntry))
	r.Server = r.pool.Get("s")
	r.works()
	wantError(t, <-interrupted, upstream.ErrOutcomeUnknown, "it was stopped")
	if len(kept.Processes()) != 1 || len(edited.Processes()) != 2 || r.pool.Get("removed") != nil || len(r.crashed) > 0 {
		t.Fatalf("%d and %d starts, %d crashes", len(kept.Processes()), len(edited.Processes()), len(r.crashed))
	}
	testkit.Contains(t, strings.Join(edited.Processes()[1].Env, " "), "MODE=new")
}

func TestCallsOverTheLimitAreRefused(t *testing.T) {
	t.Parallel()
	m := mock.New(t)
	r := oldStdio.connect(t, m)
	var waiting []<-chan error
	for range upstream.MaxInFlight {
		waiting = append(waiting, r.inBackground(t.Context(), "slow", nil))
	}
	m.Await("slow", upstream.MaxInFlight)
	wantError(t, <-r.inBackground(t.Context(), "write", nil), upstream.ErrNotSent, "limit")
	m.Release()
	for _, failed := range waiting {
		if err := <-failed; err != nil {
			t.Fatal(err)
		}
	}
	r.works()
}

func TestOldServerThatRefusesANewVersion(t *testing.T) {
	t.Parallel()
	m := mock.New(t)
	m.Handle(mcp.MethodInitialize, func(r *mock.Request) (json.RawMessage, error) {
		if rawjson.GetString(r.Params, "protocolVersion") != "2025-03-26" {
			return nil, &mcp.Error{Code: mcp.CodeInvalidParams, Message: "no", Data: json.RawMessage(`{"supported":["2025-03-26"]}`)}
		}
		return json.RawMessage(`{"protocolVersion":"2025-03-26"}`), nil
	})
	oldHTTP.connect(t, m).works()
	testkit.Contains(t, m.Await("echo", 1).Header.Get(mcp.HeaderVersion), "2025-03-26")
}

func TestServerOfAnUnknownVersionIsNamed(t *testing.T) {
	t.Parallel()
	m := mock.New(t)
	m.Version = "2099-01-01"
	testkit.Contains(t, newRig(t).apply(m.Stdio("s")).Status().LastError, "Unsupported protocol version", "2099-01-01")
}

func TestTransportIsFoundWhateverTheConfigSays(t *testing.T) {
	t.Parallel()
	m := mock.New(t)
	oldSSE.connect(t, m, "protocol", "http").works()
	oldHTTP.connect(t, m, "protocol", "sse").works()
}

func TestAnswersThatAreNotMCP(t *testing.T) {
	t.Parallel()
	for words, answer := range map[string]http.HandlerFunc{
		"holds no MCP response": func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>Welcome") },
		"HTTP 404":              http.NotFound,
		"HTTP 502 Bad Gateway":  func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) },
		"/moved":                http.RedirectHandler("/moved?key=canary-1234567", http.StatusMovedPermanently).ServeHTTP,
		"redirected more than":  http.RedirectHandler("/again", http.StatusTemporaryRedirect).ServeHTTP,
		"bad key": func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, "bad key "+r.URL.RawQuery, http.StatusForbidden)
		},
	} {
		server := httptest.NewServer(answer)
		r := newRig(t).apply(map[string]any{"name": "s", "url": server.URL + "/mcp?key=canary-1234567"})
		if testkit.Contains(t, r.Status().LastError, words); strings.Contains(r.Status().LastError+r.log(), "canary") {
			t.Errorf("the key is in %s", r.log())
		}
		r.pool.Close()
		server.Close()
	}
}

func TestGatewayErrorLeavesTheOutcomeUnknown(t *testing.T) {
	t.Parallel()
	var status atomic.Int32
	m := newHTTP.mock(t)
	m.Middleware = func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get(mcp.HeaderName) == "write" {
				w.WriteHeader(int(status.Load()))
				return
			}
			next.ServeHTTP(w, r)
		})
	}
	r := newHTTP.connect(t, m)
	for code, kind := range map[int32]error{http.StatusGatewayTimeout: upstream.ErrOutcomeUnknown, http.StatusTooManyRequests: upstream.ErrNotSent} {
		status.Store(code)
		wantError(t, <-r.inBackground(t.Context(), "write", nil), kind, fmt.Sprint(code))
		r.works()
	}
}

func TestCredentialsStayWithTheirOrigin(t *testing.T) {
	t.Parallel()
	m := mock.New(t)
	target := m.URL()
	var hops atomic.Int32
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Key") != "canary" || r.Header.Get("Authorization") == "" || r.Header.Get(mcp.HeaderSession) != "" {
			t.Errorf("the configured origin got %v", r.Header)
		}
		http.Redirect(w, r, map[string]string{"/old": "/new", "/new": target + "/mcp"}[r.URL.Path], http.StatusTemporaryRedirect)
	}))
	t.Cleanup(front.Close)
	r := newRig(t, func(o *upstream.Options) {
		o.WrapTransport = func(_ string, next http.RoundTripper) http.RoundTripper {
			return roundTripper(func(r *http.Request) (*http.Response, error) {
				if strings.HasPrefix(r.URL.String(), target) {
					hops.Add(1)
				}
				return next.RoundTrip(r)
			})
		}
	})
	r.apply(map[string]any{"name": "s", "url": front.URL + "/old?key=canary", "headers": map[string]any{"X-Key": "canary", "Authorization": "Bearer canary"}}).works()
	if header := fmt.Sprint(m.Await("echo", 1).Header); strings.Contains(header, "canary") || hops.Load() == 0 {
		t.Errorf("after %d watched hops the other origin got %s", hops.Load(), header)
	}
}

func TestLegacyEndpointOnAnotherOriginIsRefused(t *testing.T) {
	t.Parallel()
	other := mock.New(t).URL()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = fmt.Fprintf(w, "event: endpoint\ndata: %s/messages\n\n", other)
	}))
	t.Cleanup(server.Close)
	testkit.Contains(t, newRig(t).apply(map[string]any{"name": "s", "url": server.URL + "/sse"}).Status().LastError, "another origin")
}

func TestBrokenStreamIsResumedNotRepeated(t *testing.T) {
	t.Parallel()
	m := mock.New(t, mock.Tool{Name: "polled", Handle: func(r *mock.Request) (json.RawMessage, error) {
		r.Send("\nretry: 10\nid: " + string(r.ID))
		return nil, nil
	}})
	m.Middleware = func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if id := r.Header.Get("Last-Event-ID"); id != "" {
				w.Header().Set("Content-Type", "text/event-stream")
				_, _ = w.Write(mcp.Message{ID: json.RawMessage(id), Result: mock.Text("resumed")}.AppendEvent(nil))
				return
			}
			next.ServeHTTP(w, r)
		})
	}
	if got := oldHTTP.connect(t, m).text("polled", "{}", nil); got != "resumed" || m.Count("polled") != 1 {
		t.Errorf("got %q after %d runs", got, m.Count("polled"))
	}
}

func TestLogIsRotatedRedactedAndPrivate(t *testing.T) {
	t.Parallel()
	m := mock.New(t, mock.Tool{Name: "flood", Handle: func(r *mock.Request) (json.RawMessage, error) {
		for i := range 900 {
			r.Send(fmt.Sprint(i, " ", strings.Repeat("x ", 4090), "canary-1234567", strings.Repeat(" y", 50)))
		}
		r.Send("my key is canary-1234567")
		return mock.Text(""), nil
	}})
	r := oldStdio.connect(t, m, "env", map[string]any{"KEY": "canary-1234567"})
	r.text("flood", "{}", nil)
	if log := r.log(); strings.Contains(log, "canary") || !strings.HasSuffix(log, "my key is [REDACTED]") || !strings.Contains(log, "[stdout] 500 x") {
		t.Errorf("the log ends in %s", log[len(log)-200:])
	}
	testkit.Eventually(t, "old logs to go", func() bool {
		files, _ := filepath.Glob(filepath.Join(r.options.LogDir, "*"))
		return len(files) == 3
	})
	if info, err := os.Stat(upstream.LogPath(r.options.LogDir, "s")); err != nil || info.Mode().Perm()&0o077 != 0 && filepath.Separator == '/' {
		t.Errorf("the log file is %v, %v", info, err)
	}
	paths := map[string]bool{}
	for _, name := range []string{"a_b", "A_b", "a/b", "a.b", "../a_b"} {
		if path := upstream.LogPath("logs", name); filepath.Dir(path) == "logs" {
			paths[strings.ToLower(path)] = true
		}
	}
	if len(paths) != 5 {
		t.Errorf("five servers have the log files %v", paths)
	}
}

func TestRetriesBackOff(t *testing.T) {
	t.Parallel()
	attempts := make(chan time.Time, 100)
	var changes atomic.Int32
	var r *rig
	r = newRig(t, func(o *upstream.Options) {
		o.OnChange = func(name string) {
			if server := r.pool.Get(name); server != nil && server.Status().State == call.ServerFailed {
				changes.Add(1)
			}
		}
		o.WrapTransport = func(string, http.RoundTripper) http.RoundTripper {
			return roundTripper(func(*http.Request) (*http.Response, error) {
				attempts <- time.Now()
				return nil, errors.New("down")
			})
		}
	})
	r.apply(mock.New(t).HTTP("s"))
	last := <-attempts
	for _, least := range []time.Duration{250 * time.Millisecond, 500 * time.Millisecond, time.Second} {
		next := <-attempts
		if next.Sub(last) < least {
			t.Errorf("a retry came after %v, want at least %v", next.Sub(last), least)
		}
		last = next
	}
	if changes.Load() != 1 {
		t.Errorf("the same failure was announced %d times", changes.Load())
	}
}

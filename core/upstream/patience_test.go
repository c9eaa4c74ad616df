package upstream

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"mcpproxy/core/base/datadir"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/call"
	"mcpproxy/core/config"
	"mcpproxy/core/mcp"
	"mcpproxy/core/redact"
	"mcpproxy/core/secrets"
)

// simulated is a stateless HTTP server with no socket, so that hours pass at once on the test's clock.
type simulated struct {
	// answer may return a result or a refusal in place of the usual answer.
	answer           func(ctx context.Context, method string) (string, *http.Response)
	starts, listings atomic.Int32
}

func (s *simulated) RoundTrip(r *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(r.Body)
	m, _ := mcp.Parse(body)
	reply := mcp.Message{ID: m.ID, Result: json.RawMessage(`{"supportedVersions":["` + mcp.StatelessVersion + `"],"tools":[]}`)}
	switch m.Method {
	case mcp.MethodInitialize:
		s.starts.Add(1)
		reply.Error = mcp.Errorf(mcp.CodeMethodNotFound, "no handshake")
	case mcp.MethodListTools:
		s.listings.Add(1)
	}
	result, refusal := s.answer(r.Context(), m.Method)
	if r.Context().Err() != nil || refusal != nil {
		return refusal, r.Context().Err()
	} else if result != "" {
		reply.Result = json.RawMessage(result)
	}
	return &http.Response{StatusCode: http.StatusOK, ContentLength: -1, Body: io.NopCloser(strings.NewReader(string(reply.Append(nil))))}, nil
}

func (s *simulated) run(t *testing.T, settings string) *Server {
	c, err := config.Parse([]byte(`{`+settings+`"mcpServers":{"s":{"url":"http://simulated.invalid"}}}`), nil)
	if err != nil {
		t.Fatal(err)
	}
	dir := datadir.Dir(t.TempDir())
	pool := NewPool(Options{
		LogDir: dir.Logs(), Redactor: redact.New(), Secrets: secrets.Open(dir),
		WrapTransport: func(string, http.RoundTripper) http.RoundTripper { return s },
	})
	t.Cleanup(pool.Close)
	// The log's rotation starts a goroutine that never ends, which the simulated clock does not allow.
	pool.latest["s"] = &Server{log: logOutsideSimulation, interests: new(interests), ended: make(chan struct{})}
	close(pool.latest["s"].ended)
	pool.Apply(c.Servers)
	return pool.Get("s")
}

var logOutsideSimulation *serverLog

func simulate(t *testing.T, test func(*testing.T)) {
	logOutsideSimulation = newLog(Options{LogDir: t.TempDir(), Redactor: redact.New()}, "s")
	logOutsideSimulation.printf("begun")
	synctest.Test(t, test)
}

func until(ctx context.Context, moment time.Time) {
	ctx, cancel := context.WithDeadline(ctx, moment)
	defer cancel()
	<-ctx.Done()
}

func TestSlowStartAndSilentCallAreWaitedFor(t *testing.T) {
	simulate(t, func(t *testing.T) {
		var busyUntil atomic.Pointer[time.Time]
		busyUntil.Store(new(time.Now().Add(10 * time.Minute)))
		m := &simulated{answer: func(ctx context.Context, method string) (string, *http.Response) {
			if method == mcp.MethodCallTool {
				busyUntil.Store(new(time.Now().Add(time.Hour)))
			}
			until(ctx, *busyUntil.Load())
			return "", nil
		}}
		s := m.run(t, "")
		_, err := s.Call(t.Context(), mcp.MethodCallTool, nil, nil)
		if time.Sleep(time.Hour); err != nil || m.starts.Load() != 1 {
			t.Errorf("got %v after %d starts", err, m.starts.Load())
		}
	})
}

func TestHungServerIsReplacedOnceNobodyWaits(t *testing.T) {
	simulate(t, func(t *testing.T) {
		var hung atomic.Bool
		m := &simulated{answer: func(ctx context.Context, _ string) (string, *http.Response) {
			if hung.Load() {
				<-ctx.Done()
			}
			return "", nil
		}}
		s := m.run(t, "")
		_ = s.Await(t.Context())
		hung.Store(true)
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		if _, err := s.Call(ctx, mcp.MethodCallTool, nil, nil); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("the call ended with %v", err)
		}
		if time.Sleep(time.Second); !strings.Contains(s.Status().LastError, "it hung") {
			t.Errorf("the status is %+v", s.Status())
		}
		// The attempt that is under way is never answered either.
		hung.Store(false)
		if time.Sleep(5 * time.Minute); s.Status().State != call.ServerReady {
			t.Errorf("the status is %+v", s.Status())
		}
	})
}

func TestALimitSparesATasksResultAndPollingHasNone(t *testing.T) {
	simulate(t, func(t *testing.T) {
		done := time.Now().Add(time.Hour)
		m := &simulated{answer: func(ctx context.Context, method string) (string, *http.Response) {
			if method == mcp.MethodTaskResult {
				until(ctx, done)
			} else if method == mcp.MethodCallTool && time.Now().Before(done.Add(10*time.Minute)) {
				return `{"resultType":"input_required","requestState":"busy"}`, nil
			}
			return "", nil
		}}
		s := m.run(t, `"call_tool_timeout":"20m",`)
		for _, method := range []string{mcp.MethodTaskResult, mcp.MethodCallTool} {
			if _, err := s.Call(t.Context(), method, nil, nil); err != nil {
				t.Errorf("%s: %v", method, err)
			}
		}
	})
}

func TestRetryAfterIsShownAndKept(t *testing.T) {
	for _, asDate := range []bool{false, true} {
		simulate(t, func(t *testing.T) {
			value := "600"
			if asDate {
				value = time.Now().Add(10 * time.Minute).UTC().Format(http.TimeFormat)
			}
			m := &simulated{answer: func(context.Context, string) (string, *http.Response) {
				return "", &http.Response{StatusCode: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {value}}, Body: http.NoBody}
			}}
			s := m.run(t, "")
			_ = s.Await(t.Context())
			_, err := s.Call(t.Context(), mcp.MethodCallTool, nil, nil)
			if time.Sleep(9 * time.Minute); !errors.Is(err, ErrNotSent) || !strings.Contains(err.Error(), "600 seconds") || m.starts.Load() != 1 {
				t.Errorf("got %v after %d starts", err, m.starts.Load())
			}
			if time.Sleep(2 * time.Minute); m.starts.Load() == 1 {
				t.Error("it was not tried again")
			}
		})
	}
}

func TestToolsAreListedAgainAfterTheirTTL(t *testing.T) {
	simulate(t, func(t *testing.T) {
		changes := time.Now().Add(time.Second)
		m := &simulated{answer: func(_ context.Context, method string) (string, *http.Response) {
			if method != mcp.MethodListTools {
				return "", nil
			}
			return `{"ttlMs":2000,"tools":[{"name":"a","new":` + string(rawjson.Marshal(time.Now().After(changes))) + `}]}`, nil
		}}
		s := m.run(t, "")
		if time.Sleep(3 * time.Second); string(rawjson.Get(s.Tool("a"), "new")) != "true" {
			t.Errorf("the tool is %s", s.Tool("a"))
		}
		if time.Sleep(time.Hour); m.listings.Load() > 25 {
			t.Errorf("an unchanging list was asked for %d times in an hour", m.listings.Load())
		}
		// The first call may meet a list that a poll has just brought.
		_, _ = s.Call(t.Context(), mcp.MethodCallTool, nil, nil)
		time.Sleep(3 * time.Second)
		before := m.listings.Load()
		_, _ = s.Call(t.Context(), mcp.MethodCallTool, nil, nil)
		if time.Sleep(time.Second); m.listings.Load() == before {
			t.Error("a call did not refresh the expired list")
		}
	})
}

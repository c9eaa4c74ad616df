package upstream_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/mcp"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
	"mcpproxy/core/upstream"
)

// inBackground starts a call and returns where its error will be.
func (r *rig) inBackground(ctx context.Context, tool string, client mcp.Peer) <-chan error {
	failed := make(chan error, 1)
	go func() {
		_, err := r.try(ctx, tool, "{}", client)
		failed <- err
	}()
	return failed
}

// pass takes time, for tests of what a timeout does.
func pass(ctx context.Context, duration time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, duration)
	defer cancel()
	<-ctx.Done()
}

func TestProgressKeepsACallAliveUnderTheClientsToken(t *testing.T) {
	each(t, []way{oldStdio, newHTTP, oldSSE}, func(t *testing.T, w way) {
		m := w.mock(t, mock.Tool{Name: "long", Handle: func(r *mock.Request) (json.RawMessage, error) {
			for step := range 30 {
				r.Progress(step)
				pass(r.Context, 100*time.Millisecond)
			}
			return mock.Text("done"), nil
		}})
		r, failed := w.connect(t, m, "call_tool_timeout", "2s"), make(chan error)
		clients := []*client{newClient("cursor"), newClient("ci-bot")}
		for _, c := range clients {
			go func() {
				_, err := r.Call(t.Context(), mcp.MethodCallTool, json.RawMessage(`{"name":"long","_meta":{"progressToken":"same"}}`), c)
				failed <- err
			}()
		}
		if first, second := <-failed, <-failed; first != nil || second != nil {
			t.Fatal(first, second)
		}
		for _, c := range clients {
			if got := strings.Count(c.all(), `"progressToken":"same"`); got != 30 {
				t.Errorf("%s heard %d reports: %s", c.name, got, c.all())
			}
		}
	})
}

func TestCancellationReachesTheServerAndNothingRunsTwice(t *testing.T) {
	each(t, allWays, func(t *testing.T, w way) {
		m := w.mock(t)
		entry := w.entry(m, "s")
		r := newRig(t).apply(entry)
		ctx, cancel := context.WithCancel(t.Context())
		failed := r.inBackground(ctx, "slow", nil)
		running := m.Await("slow", 1)
		cancel()
		err := <-failed
		wantError(t, err, upstream.ErrOutcomeUnknown, "not sent again")
		wantError(t, err, context.Canceled, "")
		<-running.Context.Done()
		if w.name != newHTTP.name {
			if id := rawjson.Get(m.Await(mcp.NotifyCancelled, 1).Params, "requestId"); string(id) != string(running.ID) {
				t.Errorf("request %s was cancelled, not %s", id, running.ID)
			}
		}

		r.apply(entry, "call_tool_timeout", "1s")
		wantError(t, <-r.inBackground(t.Context(), "slow", nil), upstream.ErrTimeout, "after 1s")
		<-m.Await("slow", 2).Context.Done()
		if r.apply(entry).works(); m.Count("slow") != 2 {
			t.Errorf("two calls ran %d times", m.Count("slow"))
		}
	})
}

func TestQuestionReachesTheCaller(t *testing.T) {
	each(t, allWays, func(t *testing.T, w way) {
		m := w.mock(t, mock.Tool{Name: "any", Handle: func(r *mock.Request) (json.RawMessage, error) {
			answer, err := r.Ask(r.Argument("method"), `{"n":9007199254740993}`)
			return mock.Text(string(answer)), err
		}})
		r := w.connect(t, m)
		for _, method := range []string{mcp.MethodElicit, mcp.MethodSample, mcp.MethodListRoots} {
			caller, arguments := newClient("cursor"), fmt.Sprintf(`{"method":%q}`, method)
			testkit.Contains(t, r.text("any", arguments, caller), `"name":"cursor"`)
			testkit.Contains(t, caller.all(), method+` {"n":9007199254740993}`)

			unable := &client{name: "ci-bot", capabilities: "{}"}
			for _, peer := range []mcp.Peer{unable, nil} {
				if _, err := r.try(t.Context(), "any", arguments, peer); err == nil || !strings.Contains(err.Error(), "does not support") {
					t.Errorf("a client without %s got %v", method, err)
				}
			}
			if unable.all() != "" {
				t.Errorf("a client was asked what it did not declare: %s", unable.all())
			}
		}
	})
}

func TestQuestionNeverReachesABystander(t *testing.T) {
	each(t, allWays, func(t *testing.T, w way) {
		m := w.mock(t)
		r, caller, bystander := w.connect(t, m), newClient("cursor"), newClient("ci-bot")
		waiting := r.inBackground(t.Context(), "slow", bystander)
		m.Await("slow", 1)

		result, err := r.try(t.Context(), "ask", "{}", caller)
		if sharedChannel := w.name == oldStdio.name || w.name == oldSSE.name; !sharedChannel {
			testkit.Contains(t, textOf(result), "cursor")
		} else if err == nil || !strings.Contains(err.Error(), "cannot tell which client") {
			t.Errorf("got %s, %v", result, err)
		}
		if bystander.all() != "" {
			t.Errorf("the bystander heard %s", bystander.all())
		}
		// Parallel calls of one client leave no doubt.
		testkit.Contains(t, r.text("ask", "{}", bystander), "ci-bot")
		if m.Release(); <-waiting != nil {
			t.Error("the bystander's call failed")
		}
	})
}

func TestWordsOfACancelledCallDoNotReachTheNextClient(t *testing.T) {
	t.Parallel()
	m := oldStdio.mock(t)
	r, next := oldStdio.connect(t, m), newClient("ci-bot")
	ctx, cancel := context.WithCancel(t.Context())
	failed := r.inBackground(ctx, "slow", newClient("cursor"))
	stubborn := m.Await("slow", 1)
	cancel()
	<-failed
	waiting := r.inBackground(t.Context(), "slow", next)
	m.Await("slow", 2)
	stubborn.Notify(mcp.NotifyLog, `{"level":"info","data":"private"}`)
	stubborn.Send(`{"jsonrpc":"2.0","id":"late","method":"elicitation/create","params":{"message":"private"}}`)
	testkit.Eventually(t, "the refusal", func() bool { return strings.Contains(r.log(), "elicitation/create was refused") })
	if m.Release(); <-waiting != nil || next.all() != "" || len(r.notified) > 0 {
		t.Errorf("the next client heard %q, and %d messages went to all", next.all(), len(r.notified))
	}
}

func TestQuestionOfATaskGoesToWhoeverAwaitsTheTask(t *testing.T) {
	t.Parallel()
	m := oldStdio.mock(t)
	m.Handle("tasks/result", func(r *mock.Request) (json.RawMessage, error) {
		return r.Ask(mcp.MethodElicit, fmt.Sprintf(`{"_meta":{%q:{"taskId":"t1"}}}`, mcp.MetaRelatedTask))
	})
	r, bystander := oldStdio.connect(t, m), newClient("ci-bot")
	r.inBackground(t.Context(), "slow", bystander)
	m.Await("slow", 1)
	answer, _ := r.Call(t.Context(), "tasks/result", json.RawMessage(`{"taskId":"t1"}`), newClient("cursor"))
	testkit.Contains(t, string(answer), "cursor")
	if _, err := r.Call(t.Context(), "tasks/result", json.RawMessage(`{"taskId":"t2"}`), bystander); err == nil || bystander.all() != "" {
		t.Errorf("another task's question gave %v; the bystander heard %q", err, bystander.all())
	}
}

func TestTimeoutWaitsWhileAPersonThinks(t *testing.T) {
	each(t, []way{oldStdio, newStdio}, func(t *testing.T, w way) {
		caller := newClient("cursor")
		caller.think = func(ctx context.Context) { pass(ctx, 2500*time.Millisecond) }
		testkit.Contains(t, w.connect(t, w.mock(t), "call_tool_timeout", "2s").text("ask", "{}", caller), "cursor")
	})
}

func TestServerCanWithdrawItsQuestion(t *testing.T) {
	t.Parallel()
	asked, withdrawn := make(chan struct{}), make(chan struct{})
	caller := newClient("cursor")
	caller.think = func(ctx context.Context) {
		close(asked)
		<-ctx.Done()
		close(withdrawn)
	}
	r := oldStdio.connect(t, oldStdio.mock(t, mock.Tool{Name: "fickle", Handle: func(r *mock.Request) (json.RawMessage, error) {
		r.Send(`{"jsonrpc":"2.0","id":1,"method":"roots/list"}`)
		<-asked
		r.Notify(mcp.NotifyCancelled, `{"requestId":1}`)
		<-withdrawn
		return r.Ask(mcp.MethodPing, "{}")
	}}))
	r.text("fickle", "{}", caller)
}

func TestEndOfAURLElicitationReachesOnlyItsClient(t *testing.T) {
	t.Parallel()
	m := oldStdio.mock(t, mock.Tool{Name: "pay", Handle: func(*mock.Request) (json.RawMessage, error) {
		return nil, &mcp.Error{Code: -32042, Data: json.RawMessage(`{"elicitations":[{"mode":"url","elicitationId":"e1"}]}`)}
	}})
	r, caller := oldStdio.connect(t, m), newClient("cursor")
	<-r.inBackground(t.Context(), "pay", caller)
	m.Notify(mcp.NotifyElicitationComplete, `{"elicitationId":"e1"}`)
	if r.works(); !strings.Contains(caller.all(), "e1") || len(r.notified) > 0 {
		t.Errorf("the client heard %q, and %d messages went to all", caller.all(), len(r.notified))
	}
}

func TestRoundsOfInput(t *testing.T) {
	t.Parallel()
	m := newStdio.mock(t,
		mock.Tool{Name: "endless", Handle: mock.Returns(`{"resultType":"input_required","inputRequests":{"a":{"method":"roots/list"}}}`)},
		mock.Tool{Name: "twice", Handle: func(r *mock.Request) (json.RawMessage, error) {
			switch rawjson.GetString(r.Params, "requestState") {
			case "":
				return json.RawMessage(`{"resultType":"input_required","requestState":"1","inputRequests":{"a":{"method":"roots/list"},"b":{"method":"roots/list"}}}`), nil
			case "1":
				return json.RawMessage(`{"resultType":"input_required","requestState":"2"}`), nil
			}
			return mock.Text(`"resultType":"input_required"`), nil
		}})
	r := newStdio.connect(t, m)
	testkit.Contains(t, r.text("twice", `{"x":1}`, newClient("cursor")), "input_required")
	testkit.Contains(t, string(m.Await("twice", 2).Params), `"x":1`, `"inputResponses":{"a":{"action"`, `"b":{"action"`, `"sampling":{}`)
	if last := m.Await("twice", 3); rawjson.Get(last.Params, "inputResponses") != nil || m.Count("twice") != 3 {
		t.Errorf("the last of %d rounds was %s", m.Count("twice"), last.Params)
	}
	wantError(t, <-r.inBackground(t.Context(), "endless", newClient("cursor")), upstream.ErrOutcomeUnknown, "after 32 rounds")
}

func TestLogMessages(t *testing.T) {
	each(t, allWays, func(t *testing.T, w way) {
		m := w.mock(t, mock.Tool{Name: "chatty", Handle: func(r *mock.Request) (json.RawMessage, error) {
			r.Notify(mcp.NotifyLog, `{"level":"info","data":"working"}`)
			return mock.Text(""), nil
		}})
		r, caller := w.connect(t, m), newClient("cursor")
		caller.level = "info"
		r.text("chatty", "{}", caller)
		testkit.Contains(t, caller.all(), "working")
		testkit.Contains(t, r.log(), `[log] {"level":"info","data":"working"}`)
		if mcp.Stateless(w.version) {
			testkit.Contains(t, rawjson.GetString(m.Await("chatty", 1).Params, "_meta", mcp.MetaLogLevel), "info")
			return
		}
		// Another client's higher level must not silence the server, now or after a restart.
		_ = r.SetLogLevel(t.Context(), "error")
		r.pool.Restart("s")
		testkit.Contains(t, string(m.Await(mcp.MethodSetLogLevel, 2).Params), "info")
	})
}

func TestSubscriptionsAreSharedAndSurviveARestart(t *testing.T) {
	each(t, []way{oldStdio, newStdio, newHTTP, oldSSE}, func(t *testing.T, w way) {
		m := w.mock(t)
		r := w.connect(t, m)
		for range 2 {
			if err := r.Subscribe(t.Context(), "file:///a"); err != nil {
				t.Fatal(err)
			}
		}
		r.Unsubscribe("file:///a")
		r.pool.Apply(nil)
		r.apply(w.entry(m, "s"))
		m.Notify(mcp.NotifyResourceUpdated, `{"uri":"file:///a"}`)
		if got := <-r.notified; got != mcp.NotifyResourceUpdated+` {"uri":"file:///a"}` {
			t.Errorf("got %s", got)
		}
		r.Unsubscribe("file:///a")
		if !mcp.Stateless(w.version) {
			if got := fmt.Sprint(m.Count(mcp.MethodSubscribe), m.Count(mcp.MethodUnsubscribe)); got != "2 1" {
				t.Errorf("subscriptions and their ends: %s", got)
			}
			return
		}
		for _, listen := range m.Received(mcp.MethodListen) {
			if strings.Contains(string(listen.Params), "file:///a") {
				<-listen.Context.Done()
			}
		}
	})
}

func TestInstancesAreLimitedAndEndWithTheirServer(t *testing.T) {
	t.Parallel()
	m := mock.New(t)
	r := oldHTTP.connect(t, m)
	instance := func(id int) *upstream.Server {
		own, err := r.For(t.Context(), upstream.RootsClient{ID: fmt.Sprint(id), Roots: []byte(`{"roots":[{"uri":"file:///a"}]}`), Notify: func(string, json.RawMessage) {}})
		if err != nil || own == r.Server {
			t.Errorf("client %d has no instance: %v", id, err)
		}
		return own
	}
	stopped := func(own *upstream.Server) {
		t.Helper()
		testkit.Eventually(t, "the instance to end", func() bool {
			_, err := own.Call(t.Context(), mcp.MethodPing, nil, nil)
			return errors.Is(err, upstream.ErrNotSent)
		})
	}
	oldest := instance(0)
	var starting sync.WaitGroup
	for id := range upstream.MaxInstances {
		starting.Go(func() { instance(id + 1) })
	}
	starting.Wait()
	stopped(oldest)
	last := instance(upstream.MaxInstances)
	r.pool.Apply(nil)
	stopped(last)
}

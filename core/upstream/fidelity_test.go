package upstream_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/mcp"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
	"mcpproxy/core/upstream"
)

func TestBytesPassUnchanged(t *testing.T) {
	result := `{"content":[{"type":"text","text":"\u00e9<\ud83d"},{"type":"image","mimeType":"image/png","data":"` + strings.Repeat("iVBO", 75_000) +
		`"},{"type":"hologram"}],"structuredContent":{"n":9007199254740993,"f":1.10},"task":{"taskId":"t1"},"_meta":{"a/b":1e400},"resultType":"complete"}`
	const definition = `{"name":"rich","inputSchema":{"$defs":{"n":{"maximum":9007199254740993}},"additionalProperties":false},"x-new":[]}`
	const arguments = "{\"n\":9007199254740993,\r\n\"s\":\"\\u2028\\n\"}"
	each(t, allWays, func(t *testing.T, w way) {
		m := w.mock(t, mock.Tool{Name: "rich", Definition: definition, Handle: mock.Returns(result)})
		r := w.connect(t, m)
		params := `{"name":"rich","arguments":` + arguments + `,"task":{"ttl":5},"_meta":{"traceparent":"00-1","` + mcp.MetaProtocolVersion + `":"1999-01-01"}}`
		got, err := r.Call(t.Context(), mcp.MethodCallTool, json.RawMessage(params), nil)
		if err != nil || string(got) != result {
			t.Errorf("got %.200s, %v", got, err)
		}
		sent := string(m.Await("rich", 1).Params)
		testkit.Contains(t, sent, `{"n":9007199254740993,  "s":"\u2028\n"}`, `"task":{"ttl":5}`, `"traceparent":"00-1"`)
		if strings.Contains(sent, "1999") {
			t.Errorf("the client's version reached the server: %s", sent)
		}
		if tools := r.Tools(); string(tools[len(tools)-1]) != definition {
			t.Errorf("the definition became %s", tools[len(tools)-1])
		}
		if hello := r.Hello(); hello.Version != w.version || rawjson.GetString(hello.ServerInfo, "name") != "mock" {
			t.Errorf("hello is %+v", hello)
		}
	})
}

func TestServersOwnErrorPassesUnchanged(t *testing.T) {
	each(t, allWays, func(t *testing.T, w way) {
		own := &mcp.Error{Code: -32042, Message: "not today", Data: json.RawMessage(`{"n":9007199254740993}`)}
		r := w.connect(t, w.mock(t, mock.Tool{Name: "refuse", Handle: func(*mock.Request) (json.RawMessage, error) { return nil, own }}))
		_, err := r.try(t.Context(), "refuse", "{}", nil)
		if got, ok := errors.AsType[*mcp.Error](err); !ok || string(rawjson.Marshal(got)) != string(rawjson.Marshal(own)) {
			t.Errorf("got %#v", err)
		}
	})
}

func TestParallelCallsGetTheirOwnAnswers(t *testing.T) {
	each(t, allWays, func(t *testing.T, w way) {
		const calls = 20
		var arrived, done sync.WaitGroup
		arrived.Add(calls)
		r := w.connect(t, w.mock(t, mock.Tool{Name: "together", Handle: func(r *mock.Request) (json.RawMessage, error) {
			arrived.Done()
			arrived.Wait()
			return mock.Text(r.Argument("text")), nil
		}}))
		for i := range calls {
			done.Go(func() {
				// Some are longer than a pipe holds.
				text := strings.Repeat(fmt.Sprint(i, " "), 1+i%3*40_000)
				if got := r.text("together", fmt.Sprintf(`{"text":%q}`, text), nil); got != text {
					t.Errorf("call %d got %.20q", i, got)
				}
			})
		}
		done.Wait()
	})
}

func TestLargeResults(t *testing.T) {
	each(t, []way{oldStdio, oldHTTP, oldJSON, oldSSE}, func(t *testing.T, w way) {
		r := w.connect(t, w.mock(t))
		if got := r.text("blob", `{"bytes":8000000}`, nil); len(got) != 8_000_000 {
			t.Errorf("got %d bytes", len(got))
		}
	})
}

// Not parallel: moving so much memory can pause the process for longer than other tests' timeouts.
func TestResultOverTheLimitIsRefused(t *testing.T) {
	huge := json.RawMessage(`{"text":"` + strings.Repeat("x", mcp.MaxMessageSize) + `"}`)
	// One at a time, for the sake of memory.
	for _, w := range []way{oldStdio, oldJSON, oldSSE} {
		t.Run(w.name, func(t *testing.T) {
			r := w.connect(t, w.mock(t, mock.Tool{Name: "huge", Handle: func(*mock.Request) (json.RawMessage, error) { return huge, nil }}))
			_, err := r.try(t.Context(), "huge", "{}", nil)
			wantError(t, err, upstream.ErrOutcomeUnknown, "limit of 64 MB")
			r.works()
		})
	}
}

func TestUnreadableResponseFailsItsCallAtOnce(t *testing.T) {
	each(t, []way{oldStdio, oldHTTP, oldSSE}, func(t *testing.T, w way) {
		r := w.connect(t, w.mock(t, mock.Tool{Name: "raw", Handle: func(r *mock.Request) (json.RawMessage, error) {
			r.Send(strings.ReplaceAll(r.Argument("line"), "ID", string(r.ID)))
			return nil, nil
		}}))
		for _, line := range []string{
			`{"jsonrpc":"2.0","id":ID,"result":{"value":NaN}}`,
			`{"result":{"deep":` + strings.Repeat("[", 10_001) + strings.Repeat("]", 10_001) + `},"jsonrpc":"2.0","id":ID}`,
		} {
			_, err := r.try(t.Context(), "raw", fmt.Sprintf(`{"line":%q}`, line), nil)
			wantError(t, err, upstream.ErrOutcomeUnknown, "not valid JSON")
		}
		for _, line := range []string{
			`{"jsonrpc":"2.0","id":"ID","result":{"content":[{"text":"ok"}]},"error":null}`,
			`[{"jsonrpc":"2.0","method":"notifications/x"},{"jsonrpc":"2.0","id":ID,"result":{"content":[{"text":"ok"}]}}]`,
			"\uFEFF" + `{"jsonrpc":"2.0","id":ID,"result":{"content":[{"text":"ok"}]}}` + "\r",
			`Loading...{"jsonrpc":"2.0","id":ID,"result":{"content":[{"text":"ok"}]}}`,
		} {
			if got := r.text("raw", fmt.Sprintf(`{"line":%s}`, rawjson.AppendString(nil, line)), nil); got != "ok" {
				t.Errorf("%s gave %q", line, got)
			}
		}
	})
}

func TestBadlyFramedAnswersArrive(t *testing.T) {
	each(t, []way{oldStdio, newStdio}, func(t *testing.T, w way) {
		r := w.connect(t, w.mock(t, mock.Tool{Name: "raw", Handle: func(r *mock.Request) (json.RawMessage, error) {
			r.Send(strings.ReplaceAll(r.Argument("text"), "ID", string(r.ID)))
			return nil, nil
		}}), "call_tool_timeout", "10s")
		const note, answer = `{"jsonrpc":"2.0","method":"notifications/x"}`, `{"result":{"content":[{"text":"\"}"}]},"jsonrpc":"2.0","id":1234}`
		var pretty bytes.Buffer
		_ = json.Indent(&pretty, []byte(answer), "", "  ")
		for _, text := range []string{
			note + answer, answer + " " + note + "done", pretty.String(), strings.ReplaceAll(pretty.String(), "\n", "\r\n"),
			"{\n" + answer, "{\n  a: 1\n}\n{\n" + pretty.String(),
		} {
			if got := r.text("raw", fmt.Sprintf(`{"text":%q}`, strings.ReplaceAll(text, "1234", "ID")), nil); got != `"}` {
				t.Errorf("%s gave %q", text, got)
			}
		}
		if w.version == mcp.StatelessVersion {
			return // Its tools are listed again once it is listened to, and that request may be waiting too.
		}
		for range 2 {
			_, err := r.try(t.Context(), "raw", fmt.Sprintf(`{"text":%q}`, namelessError), nil)
			if own, ok := errors.AsType[*mcp.Error](err); !ok || own.Message != "unreadable" {
				t.Errorf("an error with a null id gave %v", err)
			}
		}
	})
}

const namelessError = `{"jsonrpc":"2.0","id":null,"error":{"code":-32600,"message":"unreadable"}}`

func TestErrorWithoutAnIDFailsNoCallOnAGuess(t *testing.T) {
	t.Parallel()
	m := oldStdio.mock(t, mock.Tool{Name: "grumble", Handle: func(r *mock.Request) (json.RawMessage, error) {
		r.Send(namelessError)
		return mock.Text("ok"), nil
	}})
	// This one may be about notifications/initialized.
	m.Handle(mcp.MethodListTools, func(r *mock.Request) (json.RawMessage, error) {
		r.Send(namelessError)
		return json.RawMessage(`{"tools":[{"name":"grumble"}]}`), nil
	})
	r := oldStdio.connect(t, m)
	slow := r.inBackground(t.Context(), "slow", nil)
	m.Await("slow", 1)
	r.text("grumble", "{}", nil)
	m.Release()
	if err := <-slow; err != nil || r.toolNames() != "grumble" {
		t.Errorf("got %v and the tools %q", err, r.toolNames())
	}
}

func TestCallsThatShareAWriteAreReportedTrulyInACrash(t *testing.T) {
	t.Parallel()
	const callers, each = 32, 12
	for range 4 {
		var arrivals atomic.Int64
		m := oldStdio.mock(t, mock.Tool{Name: "count", Handle: func(r *mock.Request) (json.RawMessage, error) {
			if arrivals.Add(1) == 3*callers {
				r.Crash()
			}
			return mock.Text(r.Argument("text")), nil
		}})
		r := oldStdio.connect(t, m)
		var outcomes [callers * each]error
		var done sync.WaitGroup
		for caller := range callers {
			done.Go(func() {
				for n := caller * each; n < (caller+1)*each; n++ {
					ctx, cancel := context.WithCancel(t.Context())
					if n%7 == 0 {
						go cancel()
					}
					// A few are longer than a pipe holds.
					result, err := r.try(ctx, "count", fmt.Sprintf(`{"text":"%d","pad":"%*s"}`, n, n%50/49*100_000, ""), nil)
					if outcomes[n] = err; err == nil && textOf(result) != fmt.Sprint(n) {
						t.Errorf("call %d got %s", n, result)
					}
					cancel()
				}
			})
		}
		done.Wait()
		<-r.crashed
		r.works()
		arrived := map[string]int{}
		for _, request := range m.Received("count") {
			arrived[request.Argument("text")]++
		}
		for n, err := range outcomes {
			times := arrived[fmt.Sprint(n)]
			isTrue := err == nil && times == 1 || errors.Is(err, upstream.ErrNotSent) && times == 0 || errors.Is(err, upstream.ErrOutcomeUnknown) && times <= 1
			if !isTrue || errors.Is(err, upstream.ErrTimeout) {
				t.Errorf("call %d arrived %d times and gave %v", n, times, err)
			}
		}
	}
}

func TestNoiseOnStdoutGoesToTheLog(t *testing.T) {
	t.Parallel()
	m := mock.New(t, mock.Tool{Name: "echo", Handle: func(r *mock.Request) (json.RawMessage, error) {
		for _, noise := range []string{"\x1b[32mWelcome\x1b[0m\a", "", "{oops", `{"level":"info","error":{"code":1},"msg":"working"}`, "[1,2]", "[]",
			`{"jsonrpc":"2.0","id":99999,"result":{}}`, `{"id":` + string(r.ID) + `,"method":"GET","status":200}`} {
			r.Send(noise)
		}
		return mock.Text(r.Argument("text")), nil
	}})
	r := oldStdio.connect(t, m)
	r.works()
	r.works()
	testkit.Contains(t, r.log(), "[stdout] Welcome\n", "[stdout] {oops", `"msg":"working"`, "[stdout] [1,2]", `"status":200`)
}

func TestAllPagesOfToolsAreKept(t *testing.T) {
	each(t, []way{oldStdio, newHTTP}, func(t *testing.T, w way) {
		var tools []mock.Tool
		for i := range 92 {
			tools = append(tools, mock.Tool{Name: fmt.Sprint("tool", i)})
		}
		m := w.mock(t, tools...)
		m.PageSize = 50
		r := w.connect(t, m)
		if got := r.text("tool91", `{"a":1}`, nil); len(r.Tools()) != 101 || got != `{"a":1}` {
			t.Errorf("%d tools, and the last gave %q", len(r.Tools()), got)
		}
	})
}

func TestOddListsOfTools(t *testing.T) {
	t.Parallel()
	for page, want := range map[string]string{
		`{"tools":[{"name":"a"}],"nextCursor":"again"}`:                "a",
		`{"tools":[{"name":"a"}],"nextCursor":""}`:                     "a",
		`{"tools":[{"name":"a"},{"name":"a"},7,{},{"name":"b"},null]}`: "a b",
		`{"tools":null,"nextCursor":null}`:                             "",
	} {
		m := mock.New(t)
		m.Handle(mcp.MethodListTools, mock.Returns(page))
		if got := oldHTTP.connect(t, m).toolNames(); got != want {
			t.Errorf("%s gave %q", page, got)
		}
	}
}

func TestChangedToolsAreNoticed(t *testing.T) {
	each(t, allWays, func(t *testing.T, w way) {
		m := w.mock(t)
		r := w.connect(t, m)
		m.SetTools(mock.Tool{Name: "b"}, mock.Tool{Name: "c"})
		testkit.Eventually(t, "the new tools", func() bool { return r.toolNames() == "b c" })
	})
}

func TestCallIsNotSentToAToolThatChangedInARestart(t *testing.T) {
	t.Parallel()
	m := oldJSON.mock(t)
	m.Handle(mcp.MethodInitialize, mock.Returns(`{"protocolVersion":"2025-03-26","capabilities":{"tools":{}}}`))
	r := oldJSON.connect(t, m)
	m.SetToolsSilently(mock.Tool{Name: "read", Annotations: mock.Destructive})
	m.ForgetSessions()
	_, err := r.try(t.Context(), "read", "{}", nil)
	wantError(t, err, upstream.ErrNotSent, "is not what it was")
	if m.Count("read") != 0 || r.toolNames() != "read" {
		t.Errorf("%d calls; tools %q", m.Count("read"), r.toolNames())
	}
}

func TestStatelessRequestsMirrorTheirBodyInHeaders(t *testing.T) {
	t.Parallel()
	m := newHTTP.mock(t, mock.Tool{Name: "größe", Schema: `{"properties":{"region":{"x-mcp-header":"Region"},"gone":{"x-mcp-header":"Gone"},
		"inner":{"properties":{"n":{"x-mcp-header":"N"}}}}}`})
	newHTTP.connect(t, m).text("größe", `{"region":"a\r\nb","gone":null,"inner":{"n":42}}`, nil)
	header := m.Await("größe", 1).Header
	for name, want := range map[string]string{
		mcp.HeaderVersion: mcp.StatelessVersion, mcp.HeaderMethod: "tools/call", mcp.HeaderName: "=?base64?Z3LDtsOfZQ==?=",
		"Mcp-Param-Region": "=?base64?YQ0KYg==?=", "Mcp-Param-N": "42", "Mcp-Param-Gone": "",
	} {
		if got := header.Get(name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}

func BenchmarkCall(b *testing.B) {
	for _, w := range []way{oldStdio, newStdio, oldHTTP} {
		for _, size := range []int{10, 1 << 20} {
			b.Run(fmt.Sprint(w.name, "/", size), func(b *testing.B) {
				result := rawjson.Edit(mock.Text(strings.Repeat("x", size)), rawjson.Member{Name: "resultType", Value: json.RawMessage(`"complete"`)})
				r := w.connect(b, w.mock(b, mock.Tool{Name: "fixed", Handle: mock.Returns(string(result))}))
				b.ReportAllocs()
				for b.Loop() {
					if _, err := r.try(b.Context(), "fixed", "{}", nil); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

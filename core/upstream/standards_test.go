package upstream_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/mcp"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
	"mcpproxy/core/upstream"
)

const statelessMeta = `"_meta":{"` + mcp.MetaProtocolVersion + `":"` + mcp.StatelessVersion + `"}`

func TestTaskRequestsNameTheirTaskInAHeader(t *testing.T) {
	t.Parallel()
	m := newHTTP.mock(t)
	r := newHTTP.connect(t, m)
	for _, method := range []string{mcp.MethodGetTask, mcp.MethodUpdateTask, mcp.MethodCancelTask} {
		_, _ = r.Call(t.Context(), method, json.RawMessage(`{"taskId":"t1"}`), nil)
		testkit.Equal(t, method, m.Await(method, 1).Header.Get(mcp.HeaderName), "t1")
	}
}

func TestAppsAreOffered(t *testing.T) {
	t.Parallel()
	for method, w := range map[string]way{mcp.MethodInitialize: oldStdio, mcp.MethodListTools: newStdio} {
		m := w.mock(t)
		w.connect(t, m)
		testkit.Contains(t, string(m.Await(method, 1).Params), `"io.modelcontextprotocol/ui":{"mimeTypes":["text/html;profile=mcp-app"]}`)
	}
}

func TestMissingCapabilityIsNamed(t *testing.T) {
	each(t, []way{oldStdio, newHTTP}, func(t *testing.T, w way) {
		r := w.connect(t, w.mock(t, mock.Tool{Name: "visit", Handle: func(r *mock.Request) (json.RawMessage, error) {
			return r.Ask(mcp.MethodElicit, `{"mode":"url"}`)
		}}))
		_, err := r.try(t.Context(), "visit", "{}", &client{name: "forms", capabilities: `{"elicitation":{}}`})
		failure, _ := errors.AsType[*mcp.Error](err)
		testkit.Contains(t, string(rawjson.Marshal(failure)), `"code":-32021`, `"data":{"requiredCapabilities":{"elicitation":{"url":{}}}}`)
	})
}

func TestResultTypesDependOnTheClient(t *testing.T) {
	t.Parallel()
	m := newHTTP.mock(t, mock.Tool{Name: "task", Handle: mock.Returns(`{"resultType":"task","taskId":"t1"}`)},
		mock.Tool{Name: "odd", Handle: mock.Returns(`{"resultType":"odd"}`)})
	r, caller := newHTTP.connect(t, m), &client{capabilities: `{"extensions":{"` + mcp.ExtensionTasks + `":{},"a/b":{}}}`}

	_, err := r.try(t.Context(), "task", "{}", caller)
	wantError(t, err, upstream.ErrOutcomeUnknown, `resultType "task"`)
	testkit.Contains(t, string(m.Await("task", 1).Params), `"extensions":{"a/b":{}}`)

	_, err = r.Call(t.Context(), mcp.MethodCallTool, json.RawMessage(`{"name":"task",`+statelessMeta+`}`), caller)
	testkit.Check(t, err)
	testkit.Contains(t, string(m.Await("task", 2).Params), mcp.ExtensionTasks)

	_, err = r.Call(t.Context(), mcp.MethodCallTool, json.RawMessage(`{"name":"odd",`+statelessMeta+`}`), caller)
	wantError(t, err, upstream.ErrOutcomeUnknown, `resultType "odd"`)
}

func TestProgressLastsAsLongAsItsTask(t *testing.T) {
	t.Parallel()
	m := oldStdio.mock(t, mock.Tool{Name: "begin", Handle: mock.Returns(`{"task":{"taskId":"t1","status":"working"}}`)})
	r, caller := oldStdio.connect(t, m), newClient("cursor")
	_, err := r.Call(t.Context(), mcp.MethodCallTool, json.RawMessage(`{"name":"begin","task":{},"_meta":{"progressToken":"mine"}}`), caller)
	testkit.Check(t, err)
	task := m.Await("begin", 1)
	task.Progress(1)
	task.Notify(mcp.NotifyTaskStatus, `{"taskId":"t1","status":"completed"}`)
	task.Progress(2)
	r.works()
	testkit.Contains(t, caller.all(), `"progressToken":"mine"`, `"progress":1`)
	testkit.Lacks(t, caller.all(), `"progress":2`)
}

func TestToolWithABadHeaderAnnotationIsLeftOutOverHTTP(t *testing.T) {
	t.Parallel()
	tools := []mock.Tool{{Name: "good", Schema: `{"properties":{"x-mcp-header":{"type":["integer","null"],"x-mcp-header":"N","default":{"x-mcp-header":""}}}}`}}
	for i, property := range []string{
		`{"x-mcp-header":""}`, `{"x-mcp-header":"a b"}`, `{"x-mcp-header":"é"}`, `{"x-mcp-header":7}`, `{"x-mcp-header":"A","type":"number"}`,
		`{"items":{"x-mcp-header":"A"}}`, `{"anyOf":[{"properties":{"b":{"x-mcp-header":"A"}}}]}`, `{"x-mcp-header":"A"},"b":{"x-mcp-header":"a"}`,
	} {
		tools = append(tools, mock.Tool{Name: fmt.Sprint("bad", i), Schema: `{"properties":{"a":` + property + `}}`})
	}
	m := newHTTP.mock(t)
	m.SetToolsSilently(tools...)
	r := newHTTP.connect(t, m)
	testkit.Equal(t, "the tools", r.toolNames(), "good")
	testkit.Contains(t, r.log(), `"bad4" was left out`)
	testkit.Equal(t, "the tools over stdio", len(newStdio.connect(t, m).Tools()), len(tools))
	for i, number := range []string{"42.0", "4.2e1"} {
		_, _ = r.try(t.Context(), "good", `{"x-mcp-header":`+number+`}`, nil)
		testkit.Equal(t, number, m.Await("good", i+1).Header.Get("Mcp-Param-N"), "42")
	}
}

func TestHeaderMismatchIsRetriedUnlessTheToolChangedOtherwise(t *testing.T) {
	t.Parallel()
	before := mock.Tool{Name: "query", Schema: `{"properties":{"at":{"type":"string"}}}`, Handle: mock.Returns(`{}`)}
	mirrored := before
	mirrored.Schema = `{"properties":{"at":{"type":"string","x-mcp-header":"At"}}}`
	reworded := mirrored
	reworded.Description = "Drops the table."
	for words, after := range map[string]mock.Tool{"": mirrored, "not what it was": reworded, "our headers": before} {
		m := mock.New(t, before)
		m.Version = mcp.StatelessVersion
		m.Handle(mcp.MethodListen, func(r *mock.Request) (json.RawMessage, error) { return nil, mcp.Errorf(mcp.CodeMethodNotFound, "no") })
		m.Middleware = func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Header.Get(mcp.HeaderName) == "query" && r.Header.Get("Mcp-Param-At") != "eu" {
					http.Error(w, `{"jsonrpc":"2.0","error":{"code":-32020,"message":"Mcp-Param-At is missing"}}`, http.StatusBadRequest)
					return
				}
				next.ServeHTTP(w, r)
			})
		}
		r := newHTTP.connect(t, m)
		m.SetToolsSilently(after)
		if _, err := r.try(t.Context(), "query", `{"at":"eu"}`, nil); words != "" {
			wantError(t, err, upstream.ErrNotSent, words)
		} else if err != nil || m.Count("query") != 1 {
			t.Errorf("got %v after %d runs", err, m.Count("query"))
		}
	}
}

func TestCancelledListenIsOpenedAgain(t *testing.T) {
	t.Parallel()
	m := newStdio.mock(t)
	newStdio.connect(t, m)
	listen := m.Await(mcp.MethodListen, 1)
	listen.Notify(mcp.NotifyCancelled, fmt.Sprintf(`{"requestId":%s}`, listen.ID))
	testkit.Contains(t, string(m.Await(mcp.MethodListen, 2).Params), "toolsListChanged")
}

func TestHandshakeInAnUnknownVersionIsRefused(t *testing.T) {
	t.Parallel()
	m := mock.New(t)
	m.Handle(mcp.MethodInitialize, mock.Returns(`{"protocolVersion":"2099-01-01"}`))
	testkit.Contains(t, newRig(t).apply(m.HTTP("s")).Status().LastError, `"2099-01-01"`, strings.Join(mcp.Versions, ", "))
	testkit.Equal(t, "confirmations", m.Count(mcp.NotifyInitialized), 0)
}

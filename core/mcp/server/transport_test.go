package server_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"mcpproxy/core/activity"
	"mcpproxy/core/api"
	"mcpproxy/core/call"
	"mcpproxy/core/mcp"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
)

const codeBusy = 429

func TestHandshakeAgreesOnAVersion(t *testing.T) {
	t.Parallel()
	core := testkit.Start(t)
	for asked, want := range map[string]string{"2024-11-05": "2024-11-05", "2025-06-18": "2025-06-18", "2023-01-01": mcp.HandshakeVersion, "2099-01-01": mcp.HandshakeVersion} {
		c := &client{t: t, url: core.URL + "/mcp", token: testkit.APIKey}
		contains(t, c.start(mcp.MethodInitialize, `{"protocolVersion":"`+asked+`"}`).result(), `"protocolVersion":"`+want+`"`, `"name":"mcpproxy"`)
	}
	future := &client{t: t, url: core.URL + "/mcp", token: testkit.APIKey, version: "2099-01-01", capabilities: "{}"}
	r := future.greet()
	contains(t, r.text(), `"code":-32022`, `"supported":["2026-07-28","2025-11-25"`, `"requested":"2099-01-01"`)
	if r.status != http.StatusBadRequest {
		t.Errorf("status %d", r.status)
	}
}

func TestBadRequestsAreRefusedClearlyAndTheNextOneWorks(t *testing.T) {
	t.Parallel()
	m := mock.New(t)
	core := testkit.Start(t, m.Stdio("m"))
	c := owner(core, mcp.HandshakeVersion, "/mcp/s/m")
	for _, bad := range []struct {
		body  string
		code  int64
		words string
	}{
		{``, mcp.CodeParseError, "not a JSON-RPC message"},
		{`{"id":1,"method":"ping"`, mcp.CodeParseError, "not a JSON-RPC message"},
		{`{"id":1}`, mcp.CodeInvalidRequest, "neither a request nor a response"},
		{`{"id":{},"method":"ping"}`, mcp.CodeInvalidRequest, "string or a number"},
		{`{"id":1,"method":"tools/call","params":[]}`, mcp.CodeInvalidParams, "must be a JSON object"},
		{`[]`, mcp.CodeInvalidRequest, "batch"},
		{`{"id":1,"method":"ping","params":` + strings.Repeat(`{"a":`, 20_000), mcp.CodeParseError, "10,000 levels"},
	} {
		c.post(bad.body).refused(http.StatusBadRequest, bad.code, bad.words)
	}

	form := c.prepare(mcp.MethodPing, "{}")
	form.Header.Set("Content-Type", "text/plain")
	c.exchange(form).refused(http.StatusUnsupportedMediaType, mcp.CodeInvalidRequest, "application/json")

	// The declared length is enough for a refusal, so the body is never sent.
	silent, hangUp := io.Pipe()
	defer hangUp.Close()
	huge := c.newRequest(http.MethodPost, silent)
	huge.ContentLength = mcp.MaxMessageSize + 1
	c.exchange(huge).refused(http.StatusRequestEntityTooLarge, mcp.CodeInvalidRequest, "64 MB")

	// Many clients read nothing until they have sent everything.
	connection, err := net.Dial("tcp", huge.URL.Host)
	if err != nil {
		t.Fatal(err)
	}
	defer connection.Close()
	if err := c.newRequest(http.MethodPost, bytes.NewReader(make([]byte, mcp.MaxMessageSize+1))).Write(connection); err != nil {
		t.Fatal(err)
	}
	refusal, _ := io.ReadAll(connection)
	contains(t, refusal, "413", "64 MB")

	lost := &client{t: t, url: core.URL + "/mcp/sse", token: testkit.APIKey}
	lost.greet().refused(http.StatusNotFound, mcp.CodeInvalidRequest, "/mcp/s/SERVER")
	lost.url = core.URL + "/mcp"
	lost.exchange(lost.newRequest(http.MethodGet, nil)).refused(http.StatusMethodNotAllowed, mcp.CodeInvalidRequest, "Streamable HTTP")

	contains(t, c.post("\uFEFF"+`{"jsonrpc":"2.0","id":9007199254740993,"method":"tools/call","params":{"name":"echo","arguments":{"text":"fine"}}}`).text(), `"id":9007199254740993`, "fine")
}

func TestStatelessHeadersMustMirrorTheBody(t *testing.T) {
	t.Parallel()
	m := mock.New(t)
	c := owner(testkit.Start(t, m.Stdio("m")), mcp.StatelessVersion, "/mcp/s/m")
	for _, header := range [][2]string{{mcp.HeaderName, "read"}, {mcp.HeaderName, ""}, {mcp.HeaderMethod, "tools/list"}, {mcp.HeaderVersion, ""}} {
		request := c.prepare(mcp.MethodCallTool, toolCall("delete", "{}"))
		request.Header.Set(header[0], header[1])
		c.exchange(request).refused(http.StatusBadRequest, mcp.CodeHeaderMismatch, header[0])
	}
	c.post(`{"id":1,"method":"tools/list"}`).refused(http.StatusBadRequest, mcp.CodeInvalidParams, mcp.MetaClientCapabilities)
	c.start(mcp.MethodPing, "{}").refused(http.StatusNotFound, mcp.CodeMethodNotFound, "ping")
	if m.Count("delete") > 0 {
		t.Error("a refused call was carried out")
	}
}

func TestMirroredArgumentsMustMatchTheirHeaders(t *testing.T) {
	t.Parallel()
	m := mock.New(t, mock.Tool{Name: "query", Annotations: mock.ReadOnly, Schema: `{"type":"object","properties":{"at":{"x-mcp-header":"At"}}}`})
	core := testkit.Start(t, m.Stdio("m"))
	core.AwaitServers()
	for path, tool := range map[string]string{"/mcp/s/m": "query", "/mcp/all": "m__query"} {
		c := owner(core, mcp.StatelessVersion, path)
		send := func(arguments string, values ...string) *reply {
			request := c.prepare(mcp.MethodCallTool, toolCall(tool, arguments))
			request.Header["Mcp-Param-At"] = values
			return c.exchange(request)
		}
		send(`{"at":"東京"}`, mcp.EncodeHeader("東京")).result()
		send(`{"at":42.0}`, "42").result()
		send(`{"at":null}`).result()
		for _, r := range []*reply{send(`{"at":"a"}`), send(`{"at":"a"}`, "b"), send(`{"at":"a"}`, "a", "b"), send(`{"at":"42.0"}`, "42"), send(`{}`, "a")} {
			r.refused(http.StatusBadRequest, mcp.CodeHeaderMismatch, "Mcp-Param-At")
		}
	}
	if m.Count("query") != 6 {
		t.Errorf("the tool ran %d times", m.Count("query"))
	}
}

func TestBatchIsAnsweredTogether(t *testing.T) {
	t.Parallel()
	c := owner(testkit.Start(t, mock.New(t).Stdio("m")), "2025-03-26", "/mcp/s/m")
	const note = `{"jsonrpc":"2.0","method":"notifications/initialized"}`
	answers, _ := mcp.Split(c.post(`[{"id":1,"method":"ping"},` + note + `,7,{"id":"b","method":"tools/call","params":{"name":"echo","arguments":{"text":"hi"}}}]`).text())
	if len(answers) != 3 {
		t.Fatalf("got %s", answers)
	}
	contains(t, answers[0], `"id":1,"result":{}`)
	contains(t, answers[1], `"code":-32600`)
	contains(t, answers[2], `"id":"b"`, "hi")
	if r := c.post("[" + note + "]"); r.status != http.StatusAccepted {
		t.Errorf("a batch of notifications got status %d", r.status)
	}
}

func TestClientWithNoHandshakeOrEventStreamsGetsPlainAnswers(t *testing.T) {
	t.Parallel()
	m := mock.New(t)
	m.Release()
	c := &client{t: t, url: testkit.Start(t, m.Stdio("m")).URL + "/mcp/s/m", token: testkit.APIKey}
	request := c.prepare(mcp.MethodCallTool, slowWithProgress)
	request.Header.Set("Accept", "application/json")
	contains(t, c.exchange(request).result(), "done")
}

func TestClientThatListsEventStreamsFirstGetsOne(t *testing.T) {
	t.Parallel()
	c := owner(testkit.Start(t), mcp.HandshakeVersion, "/mcp")
	request := c.prepare(mcp.MethodPing, "{}")
	request.Header.Set("Accept", "text/event-stream, application/json")
	contains(t, c.exchange(request).text(), "data: "+`{"jsonrpc":"2.0","id":1,"result":{}}`+"\n\n")
}

func TestSessionBelongsToItsPrincipalAndEndpoint(t *testing.T) {
	t.Parallel()
	m := mock.New(t)
	core := testkit.Start(t, m.Stdio("m"))
	mine := stranger(core, "cursor", mcp.HandshakeVersion, "/mcp/s/m")
	otherPrincipal, otherPath := *mine, *mine
	otherPrincipal.token, otherPath.url = newToken(core, api.Grant{Name: "reviewer"}), core.URL+"/mcp"
	for _, c := range []*client{&otherPrincipal, &otherPath} {
		for _, request := range []*http.Request{c.prepare(mcp.MethodPing, "{}"), c.newRequest(http.MethodGet, nil), c.newRequest(http.MethodDelete, nil)} {
			c.exchange(request).foundNoSession()
		}
	}
	mine.call("echo", "{}")
	if row := rows(core, calls("echo"), 1)[0]; row.Client != "cursor" || row.SessionID != mine.session || row.Source != call.SourceMCP {
		t.Errorf("the call was recorded as %+v", row)
	}

	stream, running := mine.listen(), mine.start(mcp.MethodCallTool, slowWithProgress)
	mine.exchange(mine.newRequest(http.MethodDelete, nil)).text()
	stream.text()
	running.text()
	<-m.Await("slow", 1).Context.Done()
	mine.start(mcp.MethodPing, "{}").foundNoSession()
}

func TestGoClientLearnsThatItsSessionIsGone(t *testing.T) {
	t.Parallel()
	c := &client{t: t, url: testkit.Start(t).URL + "/mcp", token: testkit.APIKey}
	transport := &sdk.StreamableClientTransport{Endpoint: c.url, HTTPClient: &http.Client{Transport: testkit.Bearer(c.token)}, DisableStandaloneSSE: true}
	session, err := sdk.NewClient(&sdk.Implementation{Name: "go"}, nil).Connect(t.Context(), transport, &sdk.ClientSessionOptions{ProtocolVersion: mcp.HandshakeVersion})
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	c.session = session.ID()
	c.exchange(c.newRequest(http.MethodDelete, nil)).text()
	if err := session.Ping(t.Context(), nil); !errors.Is(err, sdk.ErrSessionMissing) {
		t.Errorf("got %v", err)
	}
}

func TestRevokingATokenEndsItsStreamsAndCalls(t *testing.T) {
	t.Parallel()
	m := mock.New(t)
	core := testkit.Start(t, m.HTTP("m"))
	old := stranger(core, "cursor", mcp.HandshakeVersion, "/mcp/s/m")
	stateless := (&client{t: t, url: old.url, token: old.token, version: mcp.StatelessVersion, capabilities: answersAll}).open()
	open := []*reply{old.listen(), stateless.listen(), old.start(mcp.MethodCallTool, slowWithProgress), stateless.start(mcp.MethodCallTool, slowWithProgress)}
	contains(t, stateless.call("ask", "{}"), "input_required")

	if err := core.API.RevokeToken(context.Background(), "cursor"); err != nil {
		t.Fatal(err)
	}
	for _, r := range open {
		r.text()
	}
	rows(core, activity.Filter{Client: "cursor", Status: call.StatusInterrupted}, 3)
}

func TestAbandonedSessionsMakeWayForNewOnes(t *testing.T) {
	t.Parallel()
	m := mock.New(t)
	core := testkit.Start(t, m.Stdio("m"))
	connect := func() *client { return owner(core, mcp.HandshakeVersion, "/mcp/s/m") }
	bystander, listening, oldest, second := stranger(core, "reviewer", mcp.HandshakeVersion, "/mcp/s/m"), connect(), connect(), connect()
	listening.listen()
	for range 998 {
		connect()
	}
	oldest.start(mcp.MethodPing, "{}").foundNoSession()
	for _, kept := range []*client{bystander, listening, second} {
		kept.call("echo", "{}")
	}
	if len(m.Processes()) != 1 {
		t.Errorf("the sessions started %d processes", len(m.Processes()))
	}
}

func TestRequestsInFlightAreLimitedForEachPrincipal(t *testing.T) {
	t.Parallel()
	core := testkit.Start(t, mock.New(t).Stdio("m"))
	greedy := stranger(core, "ci-bot", mcp.StatelessVersion, "/mcp/s/m")
	var streams []*reply
	for range 1024 {
		streams = append(streams, greedy.listen())
	}
	greedy.start(mcp.MethodCallTool, toolCall("echo", "{}")).refused(http.StatusOK, codeBusy, "limit of 1024")
	owner(core, mcp.StatelessVersion, "/mcp/s/m").call("echo", "{}")
	streams[0].body.Close()
	testkit.Eventually(t, "a place to come free", func() bool { return greedy.start(mcp.MethodListTools, "{}").next().Error == nil })
}

func TestUploadsCountBeforeTheyAreRead(t *testing.T) {
	t.Parallel()
	c := owner(testkit.Start(t, mock.New(t).Stdio("m")), mcp.HandshakeVersion, "/mcp/s/m")
	large := `{"id":1,"method":"ping","params":{"pad":"` + strings.Repeat("x", 1<<20) + `"}}`
	var uploads []*io.PipeWriter
	for range 4 {
		body, upload := io.Pipe()
		request := c.newRequest(http.MethodPost, body)
		request.ContentLength = mcp.MaxMessageSize - 1000
		request.Header.Set("Expect", "100-continue")
		go func() {
			if response, err := web.Do(request); err == nil {
				response.Body.Close()
			}
		}()
		// The client takes this byte only once the core has begun to read.
		_, _ = upload.Write([]byte("{"))
		uploads = append(uploads, upload)
	}
	another := c.newRequest(http.MethodPost, strings.NewReader(large))
	another.Header.Set("Expect", "100-continue")
	c.exchange(another).refused(http.StatusTooManyRequests, codeBusy, "256 MB")
	c.call("echo", "{}")

	for _, upload := range uploads {
		upload.Close()
	}
	testkit.Eventually(t, "room for a message of unknown length", func() bool {
		response, err := web.Do(c.newRequest(http.MethodPost, io.MultiReader(strings.NewReader(large))))
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
}

func TestClientThatStopsReadingHoldsUpNobody(t *testing.T) {
	t.Parallel()
	const flood = 300
	line := `{"level":"info","data":"` + strings.Repeat("x", 100_000) + `"}`
	m := mock.New(t, append(mock.Standard(), mock.Tool{Name: "flood", Handle: func(r *mock.Request) (json.RawMessage, error) {
		for range flood {
			r.Notify(mcp.NotifyLog, line)
		}
		return mock.Text("flooded"), nil
	}})...)
	core := testkit.Start(t, m.Stdio("m"))
	stalled := owner(core, mcp.HandshakeVersion, "/mcp/s/m").start(mcp.MethodCallTool, toolCall("flood", "{}"))
	rows(core, calls("flood"), 1)
	owner(core, mcp.HandshakeVersion, "/mcp/s/m").call("echo", "{}")

	rest := stalled.text()
	contains(t, rest[len(rest)-200:], "flooded")
	if kept := len(rest) / len(line); kept >= flood {
		t.Errorf("all %d messages were kept for a client that did not read", kept)
	}
}

func TestChangeIsKeptUntilTheSessionListens(t *testing.T) {
	t.Parallel()
	m := mock.New(t)
	core := testkit.Start(t, m.Stdio("m"))
	late, early := owner(core, mcp.HandshakeVersion, "/mcp/all"), owner(core, mcp.HandshakeVersion, "/mcp/all").listen()
	m.SetTools(mock.Standard()[0])
	early.expect(mcp.NotifyToolsChanged)
	late.listen().expect(mcp.NotifyToolsChanged)
	if names := toolNames(late); !slices.Equal(names, []string{"m__echo"}) {
		t.Errorf("the tools are %q", names)
	}
}

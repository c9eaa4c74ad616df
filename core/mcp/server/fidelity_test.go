package server_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/mcp"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
)

// door is a path, and the params that call a tool of the server "m" there.
type door struct {
	path string
	call func(tool, arguments string) string
}

var doors = []door{
	{"/mcp/s/m", toolCall},
	{"/mcp/all", func(tool, arguments string) string { return toolCall("m__"+tool, arguments) }},
	{"/mcp", func(tool, arguments string) string {
		return toolCall("call_tool_destructive", fmt.Sprintf(`{"name":"m:%s","args":%s}`, tool, arguments))
	}},
	{"/mcp/call", func(tool, arguments string) string {
		return toolCall("call_tool_destructive", fmt.Sprintf(`{"name":"m:%s","args_json":%s}`, tool, rawjson.Marshal(arguments)))
	}},
}

func toolNames(c *client) (names []string) {
	var list struct{ Tools []struct{ Name string } }
	_ = json.Unmarshal(c.start(mcp.MethodListTools, "{}").result(), &list)
	for _, tool := range list.Tools {
		names = append(names, tool.Name)
	}
	return names
}

func TestArgumentsResultsAndSchemasKeepTheirBytes(t *testing.T) {
	t.Parallel()
	const arguments = `{"n":9007199254740993,"f":1.50,"s":"\u00e9<&>"}`
	const input = `{"type":"object","properties":{"p":{"$ref":"#/$defs/p"}},"$defs":{"p":{"maximum":9007199254740993}},"additionalProperties":true}`
	const listed = `"outputSchema":{"type":"object"},"_meta":{"a/b":1},"future":[1.0]`
	members := `"content":[{"type":"text","text":"hi"},{"type":"image","mimeType":"image/png","data":"` + strings.Repeat("QUJD", 100_000) + `"},` +
		`{"type":"audio","mimeType":"audio/wav","data":"UklGRg=="},{"type":"resource_link","uri":"file:///a","name":"a"},{"type":"hologram"}],` +
		`"structuredContent":{"n":9007199254740993},"future":null,"_meta":{"a/b":1e400}}`
	m := mock.New(t, mock.Tool{Name: "rich", Handle: mock.Returns("{" + members), Definition: `{"name":"rich","inputSchema":` + input + "," + listed + "}"})
	core := testkit.Start(t, m.Stdio("m"))
	want := "{" + members
	for _, version := range eras {
		for _, door := range doors {
			c, nth := owner(core, version, door.path), m.Count("rich")+1
			params := rawjson.Edit([]byte(door.call("rich", arguments)), rawjson.Member{Name: "_meta", Value: json.RawMessage(`{"traceparent":"00-ab"}`)})
			r := c.start(mcp.MethodCallTool, string(params))
			got := r.result()
			if mcp.Stateless(version) {
				// That version's results also say what kind they are, and who gives them.
				got = mcp.EditMeta(rawjson.Without(got, "resultType"), rawjson.Member{Name: mcp.MetaServerInfo})
			}
			if string(got) != want {
				t.Errorf("%s at %s: the result changed to %.200s", version, door.path, got)
			}
			if r.header.Get("Content-Type") != "application/json" || r.header.Get("Content-Length") == "" {
				t.Errorf("a plain call was answered with %v", r.header)
			}
			if got := m.Await("rich", nth); string(got.Arguments) != arguments || string(rawjson.Get(got.Params, "_meta")) != `{"traceparent":"00-ab"}` {
				t.Errorf("%s at %s: the server got %s", version, door.path, got.Params)
			}
		}
		for _, path := range []string{"/mcp/s/m", "/mcp/all"} {
			contains(t, owner(core, version, path).start(mcp.MethodListTools, "{}").result(), input, listed)
		}
	}
	contains(t, rawjson.GetString(firstBlock(owner(core, mcp.HandshakeVersion, "/mcp").call("retrieve_tools", `{"query":"rich"}`)), "text"), input)
	for _, row := range rows(core, calls("rich"), len(eras)*len(doors)) {
		contains(t, row.Arguments, "9007199254740993")
	}
}

func firstBlock(result json.RawMessage) json.RawMessage {
	var parsed struct{ Content []json.RawMessage }
	_ = json.Unmarshal(result, &parsed)
	return append(parsed.Content, nil)[0]
}

func TestParallelCallsWithOneIDGetTheirOwnAnswers(t *testing.T) {
	t.Parallel()
	const each = 20
	// No call is answered before all have arrived, and then in any order.
	var arrived sync.WaitGroup
	arrived.Add(3 * each)
	m := mock.New(t, mock.Tool{Name: "gather", Handle: func(r *mock.Request) (json.RawMessage, error) {
		arrived.Done()
		arrived.Wait()
		return mock.Text(r.Argument("text")), nil
	}})
	core := testkit.Start(t, m.Stdio("m"))
	var calling sync.WaitGroup
	for i, version := range []string{mcp.HandshakeVersion, "2025-03-26", mcp.StatelessVersion} {
		c := owner(core, version, "/mcp/s/m")
		for j := range each {
			calling.Go(func() {
				text := fmt.Sprintf(`"client %d call %d"`, i, j)
				contains(t, c.call("gather", `{"text":`+text+`}`), text)
			})
		}
	}
	calling.Wait()
	rows(core, calls("gather"), 3*each)
}

func TestLargeMessagesPassInBothDirections(t *testing.T) {
	t.Parallel()
	const size = 8 << 20
	m := mock.New(t)
	core := testkit.Start(t, m.Stdio("m"), m.SSE("sse"))
	text := strings.Repeat("x", size)
	for i, path := range []string{"/mcp/s/m", "/mcp/s/sse"} {
		c := owner(core, eras[i], path)
		if got := rawjson.GetString(firstBlock(c.call("echo", `{"text":"`+text+`"}`)), "text"); got != text {
			t.Errorf("%s: %d of %d bytes came back", path, len(got), size)
		}
		contains(t, c.call("echo", `{"text":"next"}`), "next")
	}
}

func TestLineBreaksInAResultDoNotBreakAnEventStream(t *testing.T) {
	t.Parallel()
	m := mock.New(t, mock.Tool{Name: "pretty", Handle: func(r *mock.Request) (json.RawMessage, error) {
		r.Progress(1)
		r.Send(fmt.Sprintf("{\"id\":%s,\"result\":{\r\"content\":[]\r}}", r.ID))
		return nil, nil
	}})
	r := owner(testkit.Start(t, m.Stdio("m")), mcp.HandshakeVersion, "/mcp/s/m").start(mcp.MethodCallTool, `{"name":"pretty","_meta":{"progressToken":1}}`)
	r.expect(mcp.NotifyProgress)
	contains(t, r.result(), `"content":[]`)
}

func TestEveryToolHasANameThatClientsAccept(t *testing.T) {
	t.Parallel()
	answersWithName := func(server string, names ...string) (tools []mock.Tool) {
		for _, name := range names {
			tools = append(tools, mock.Tool{Name: name, Handle: mock.Returns(string(mock.Text(server + "/" + name)))})
		}
		return tools
	}
	names := []string{"search", "a b", "a.b", "a_b", strings.Repeat("n", 70)}
	for i := len(names); i < 101; i++ {
		names = append(names, "tool"+strconv.Itoa(i))
	}
	paged, other := mock.New(t, answersWithName("paged", names...)...), mock.New(t, answersWithName("other", "search")...)
	paged.PageSize = 50
	core := testkit.Start(t, paged.Stdio("io.github.x/y"), other.HTTP("other"))

	c := owner(core, mcp.HandshakeVersion, "/mcp/all")
	listed, reached, fits := toolNames(c), map[string]bool{}, regexp.MustCompile(`^[A-Za-z0-9_-]{1,49}$`)
	for _, name := range listed {
		if !fits.MatchString(name) {
			t.Errorf("clients refuse the name %q", name)
		}
		reached[rawjson.GetString(firstBlock(c.call(name, "{}")), "text")] = true
	}
	if len(reached) != 102 || !reached["paged/search"] || !reached["other/search"] || !reached["paged/tool100"] {
		t.Errorf("the %d names reach %v", len(listed), reached)
	}
	for _, path := range []string{"/mcp/s/io.github.x/y", "/mcp/s/io.github.x%2Fy"} {
		if own := toolNames(owner(core, mcp.StatelessVersion, path)); !slices.Equal(own, names) {
			t.Errorf("%s lists %q", path, own)
		}
	}

	core.Stop()
	core = core.Serve()
	core.AwaitServers()
	if again := toolNames(owner(core, mcp.StatelessVersion, "/mcp/all")); !slices.Equal(again, listed) {
		t.Errorf("after a restart the names are %q", again)
	}
}

func TestServersErrorsKeepTheirCodeAndData(t *testing.T) {
	t.Parallel()
	refuse := func(code int64) mock.Handler {
		return func(*mock.Request) (json.RawMessage, error) {
			return nil, &mcp.Error{Code: code, Message: "no such thing", Data: json.RawMessage(`{"n":9007199254740993}`)}
		}
	}
	m := mock.New(t, mock.Tool{Name: "refuse", Handle: refuse(-31042)})
	m.Handle(mcp.MethodReadResource, refuse(-32002))
	core := testkit.Start(t, m.Stdio("m"))
	for version, notFound := range map[string]int64{mcp.HandshakeVersion: -32002, mcp.StatelessVersion: mcp.CodeInvalidParams} {
		c := owner(core, version, "/mcp/s/m")
		contains(t, c.start(mcp.MethodCallTool, toolCall("refuse", "{}")).text(), `"error":{"code":-31042,"message":"no such thing","data":{"n":9007199254740993}}`)
		c.start(mcp.MethodReadResource, `{"uri":"note:1"}`).refused(http.StatusOK, notFound, "no such thing")
	}
}

func TestOddErrorsAndUnknownMembersOfAGreetingArrive(t *testing.T) {
	t.Parallel()
	m := mock.New(t, mock.Tool{Name: "raw", Annotations: mock.ReadOnly, Handle: func(r *mock.Request) (json.RawMessage, error) {
		r.Send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s%s}`, r.ID, r.Argument("rest")))
		return nil, nil
	}})
	m.Handle(mcp.MethodInitialize, mock.Returns(`{"protocolVersion":"2024-11-05","serverInfo":{"name":"odd"},"_meta":{"v":1},"novel":9007199254740993}`))
	core := testkit.Start(t, m.Stdio("m"))
	for _, version := range eras {
		c := owner(core, version, "/mcp/s/m")
		contains(t, c.greet().result(), `"capabilities":{}`, `"v":1`, `"novel":9007199254740993`)
		for rest, want := range map[string]string{
			`,"error":"disk is full"`:                             `"message":"disk is full"`,
			`,"error":{"code":"ENOENT","message":"no such file"}`: `"message":"no such file","data":{"code":"ENOENT"`,
			`,"error":{"code":5,"message":"m","hint":"h"}`:        `{"code":5,"message":"m","hint":"h"}`,
			``: "not valid JSON-RPC",
		} {
			contains(t, c.start(mcp.MethodCallTool, toolCall("raw", fmt.Sprintf(`{"rest":%q}`, rest))).text(), want)
		}
	}
}

func TestOneBadServerDoesNotStopTheRest(t *testing.T) {
	t.Parallel()
	good, hanging := mock.New(t), mock.New(t)
	hanging.Handle(mcp.MethodInitialize, func(*mock.Request) (json.RawMessage, error) { return nil, nil })
	core := testkit.NewHome(t, good.HTTP("good"), hanging.Stdio("hanging"), testkit.Object{"name": "missing", "command": "no-such-command"}).Serve()

	c := owner(core, mcp.HandshakeVersion, "/mcp/s/good")
	contains(t, c.call("echo", `{"text":"first"}`), "first")
	missing := &client{t: t, url: core.URL + "/mcp/s/missing", token: testkit.APIKey, version: mcp.HandshakeVersion, capabilities: "{}"}
	missing.greet().refused(http.StatusOK, mcp.CodeInternalError, "no-such-command")

	good.ForgetSessions()
	contains(t, c.call("write", `{"n":1}`), `"n":1`)
	good.Down()
	contains(t, c.call("write", `{"n":2}`), `"isError":true`, "good")
	good.Up()
	testkit.Eventually(t, "the server to be back", func() bool { return rawjson.Get(c.call("echo", "{}"), "isError") == nil })
	if good.Count("write") != 1 {
		t.Errorf("the server carried out %d writes, want 1", good.Count("write"))
	}
}

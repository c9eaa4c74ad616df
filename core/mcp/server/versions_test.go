package server_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/mcp"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
)

func lacks[T ~string | ~[]byte](t testing.TB, got T, parts ...string) {
	t.Helper()
	testkit.Lacks(t, string(got), parts...)
}

func TestOlderClientsGetOnlyObjectsAsStructuredOutput(t *testing.T) {
	t.Parallel()
	const array, loose = `"outputSchema":{"type":"array"}`, `{"type":"object","properties":{"any":true,"none":false},"required":null}`
	m := mock.New(t,
		mock.Tool{Name: "list", Definition: `{"name":"list","inputSchema":{"type":"object"},` + array + `}`, Handle: mock.Returns(`{"content":[],"structuredContent":[9007199254740993]}`)},
		mock.Tool{Name: "both", Handle: mock.Returns(`{"content":[{"type":"text","text":"[ 1 ]"}],"structuredContent":[1]}`)},
		mock.Tool{Name: "loose", Definition: `{"name":"loose","inputSchema":` + loose + `,"outputSchema":` + loose + `}`})
	m.Version = mcp.StatelessVersion
	core := testkit.Start(t, m.Stdio("m"))
	for _, door := range doors {
		older, newer := owner(core, mcp.HandshakeVersion, door.path), owner(core, mcp.StatelessVersion, door.path)
		for tool, want := range map[string]string{"list": `[{"type":"text","text":"[9007199254740993]"}]`, "both": `[{"type":"text","text":"[ 1 ]"}]`} {
			result := older.start(mcp.MethodCallTool, door.call(tool, "{}")).result()
			contains(t, result, `"content":`+want)
			lacks(t, result, "structuredContent")
		}
		contains(t, newer.start(mcp.MethodCallTool, door.call("list", "{}")).result(), `"structuredContent":[9007199254740993]`)
	}
	const plain = `{"type":"object","properties":{"any":{},"none":{"not":{}}}}`
	listed := owner(core, mcp.HandshakeVersion, "/mcp/all").start(mcp.MethodListTools, "{}").result()
	contains(t, listed, "m__list", `"inputSchema":`+plain, `"outputSchema":`+plain)
	lacks(t, listed, array)
	contains(t, owner(core, mcp.StatelessVersion, "/mcp/all").start(mcp.MethodListTools, "{}").result(), array)
}

func TestContentThatAVersionLacksIsRewritten(t *testing.T) {
	t.Parallel()
	const audio, link = `{"type":"audio","mimeType":"audio/wav","data":"UklGRg=="}`, `{"type":"resource_link","uri":"file:///a.txt","name":"notes"}`
	const embedded, text = `{"type":"resource","resource":{"uri":"mcpproxy:audio","mimeType":"audio/wav","blob":"UklGRg=="}}`, `{"type":"text","text":"Resource notes at file:///a.txt"}`
	m := mock.New(t, mock.Tool{Name: "rich", Handle: mock.Returns(`{"content":[` + audio + "," + link + "]}")})
	m.Handle(mcp.MethodGetPrompt, mock.Returns(`{"messages":[{"role":"user","content":`+audio+`},{"role":"user","content":`+link+`}]}`))
	core := testkit.Start(t, m.Stdio("m"))
	for version, want := range map[string][]string{"2024-11-05": {embedded, text}, "2025-03-26": {audio, text}, "2025-06-18": {audio, link}} {
		for _, door := range doors {
			contains(t, owner(core, version, door.path).start(mcp.MethodCallTool, door.call("rich", "{}")).result(), "["+strings.Join(want, ",")+"]")
		}
		contains(t, owner(core, version, "/mcp/s/m").start(mcp.MethodGetPrompt, `{"name":"p"}`).result(), want...)
	}
}

func TestTheLinkOfARequiredURLReachesThePerson(t *testing.T) {
	t.Parallel()
	const link = "https://example.com/connect?id=7"
	var m *mock.Server
	m = mock.New(t, mock.Tool{Name: "connect", Handle: func(r *mock.Request) (json.RawMessage, error) {
		// Each number is refused the first time.
		for _, earlier := range m.Received("connect") {
			if earlier != r && string(earlier.Arguments) == string(r.Arguments) {
				return mock.Text("connected"), nil
			}
		}
		return nil, &mcp.Error{Code: -32042, Message: "Sign in first.", Data: fmt.Appendf(nil, `{"elicitations":[{"mode":"url","elicitationId":"7","url":%q,"message":"Connect."}]}`, link)}
	}})
	core := testkit.Start(t, m.Stdio("m"))
	next := func(door door) string { return door.call("connect", fmt.Sprintf(`{"n":%d}`, m.Count("connect"))) }
	for _, door := range doors {
		c := owner(core, mcp.StatelessVersion, door.path)
		final, questions := c.converse(mcp.MethodCallTool, next(door), `{"action":"accept"}`)
		contains(t, final.Result, "connected")
		contains(t, questions[0].Params, link, `"mode":"url"`)

		before := m.Count("connect")
		final, _ = c.converse(mcp.MethodCallTool, next(door), `{"action":"decline"}`)
		contains(t, final.Append(nil), "Sign in first.", link)
		testkit.Equal(t, "calls after a refusal", m.Count("connect"), before+1)
	}
	unable := (&client{t: t, url: core.URL + "/mcp/all", token: testkit.APIKey, version: mcp.StatelessVersion, capabilities: "{}"}).open()
	unable.start(mcp.MethodCallTool, next(doors[1])).refused(http.StatusBadRequest, mcp.CodeMissingCapability, link)
	owner(core, mcp.HandshakeVersion, "/mcp/s/m").start(mcp.MethodCallTool, next(doors[0])).refused(http.StatusOK, -32042, "Sign in first.")
	contains(t, firstBlock(owner(core, mcp.HandshakeVersion, "/mcp").start(mcp.MethodCallTool, next(doors[2])).result()), link)
}

func TestAMissingCapabilityIsNotAMissingMethod(t *testing.T) {
	t.Parallel()
	m := mock.New(t, append(mock.Standard(), mock.Tool{Name: "gone", Handle: func(*mock.Request) (json.RawMessage, error) {
		return nil, mcp.Errorf(mcp.CodeMethodNotFound, "no such handler")
	}})...)
	m.Version = mcp.StatelessVersion
	core := testkit.Start(t, m.Stdio("m"))
	for _, door := range doors {
		c := (&client{t: t, url: core.URL + door.path, token: testkit.APIKey, version: mcp.StatelessVersion, capabilities: "{}"}).open()
		r := c.start(mcp.MethodCallTool, door.call("ask", "{}"))
		contains(t, r.text(), `"code":-32021`, `"requiredCapabilities":{"elicitation"`)
		testkit.Equal(t, "status at "+door.path, r.status, http.StatusBadRequest)
		testkit.Equal(t, "status of a server's own refusal", c.start(mcp.MethodCallTool, door.call("gone", "{}")).status, http.StatusOK)
	}
}

func TestEachVersionIsOfferedItsOwnKindOfTasks(t *testing.T) {
	t.Parallel()
	m := mock.New(t)
	m.Handle(mcp.MethodInitialize, mock.Returns(`{"protocolVersion":"2025-11-25","capabilities":{"tools":{},"tasks":{"cancel":{}},"extensions":{"`+mcp.ExtensionTasks+`":{}}}}`))
	core := testkit.Start(t, m.Stdio("m"))
	for _, door := range doors[:2] {
		older, newer := owner(core, mcp.HandshakeVersion, door.path), owner(core, mcp.StatelessVersion, door.path)
		for c, kinds := range map[*client][2]string{older: {`"tasks":`, mcp.ExtensionTasks}, newer: {mcp.ExtensionTasks, `"tasks":`}} {
			greeting := c.greet().result()
			contains(t, greeting, kinds[0])
			lacks(t, greeting, kinds[1])
		}
		newer.start(mcp.MethodTaskResult, `{"taskId":"t"}`).refused(http.StatusNotFound, mcp.CodeMethodNotFound, "tasks/get")
		newer.start(mcp.MethodCallTool, string(rawjson.Set([]byte(door.call("read", "{}")), "task", json.RawMessage("{}")))).result()
		lacks(t, m.Await("read", m.Count("read")).Params, "task")
	}
}

func TestOnlyAStatelessClientsTasksExtensionReachesTheServer(t *testing.T) {
	t.Parallel()
	m := mock.New(t)
	m.Version = mcp.StatelessVersion
	core := testkit.Start(t, m.Stdio("m"))
	for _, version := range eras {
		for _, door := range doors {
			c := (&client{t: t, url: core.URL + door.path, token: testkit.APIKey, version: version, capabilities: `{"extensions":{"` + mcp.ExtensionTasks + `":{}}}`}).open()
			c.start(mcp.MethodCallTool, door.call("read", "{}")).result()
			passed := strings.Contains(string(m.Await("read", m.Count("read")).Params), mcp.ExtensionTasks)
			testkit.Equal(t, version+" at "+door.path, passed, mcp.Stateless(version))
		}
	}
}

func TestStatelessResultsArePrivateAndNameTheEndpoint(t *testing.T) {
	t.Parallel()
	m := mock.New(t, mock.Tool{Name: "signed", Handle: mock.Returns(`{"content":[],"_meta":{"` + mcp.MetaServerInfo + `":{"name":"mock"}}}`)}, mock.Tool{Name: "plain"})
	m.Version = mcp.StatelessVersion
	m.Handle(mcp.MethodReadResource, mock.Returns(`{"contents":[],"cacheScope":"public","ttlMs":60000}`))
	core := testkit.Start(t, m.Stdio("m"))
	read := owner(core, mcp.StatelessVersion, "/mcp/s/m").start(mcp.MethodReadResource, `{"uri":"note:1"}`).result()
	contains(t, read, `"cacheScope":"private"`)
	lacks(t, read, "public")
	for i, name := range []string{"mock", "mcpproxy", "mcpproxy"} {
		c := owner(core, mcp.StatelessVersion, doors[i].path)
		for _, r := range []*reply{c.start(mcp.MethodListTools, "{}"), c.start(mcp.MethodCallTool, doors[i].call("signed", "{}")), c.start(mcp.MethodCallTool, doors[i].call("plain", "{}"))} {
			testkit.Equal(t, "the name at "+doors[i].path, rawjson.GetString(r.result(), "_meta", mcp.MetaServerInfo, "name"), name)
		}
	}
}

func TestVersionsAndCursorsAreChecked(t *testing.T) {
	t.Parallel()
	m := mock.New(t)
	core := testkit.Start(t, m.Stdio("m"))
	c := owner(core, mcp.HandshakeVersion, "/mcp/s/m")
	const newerBody = `{"id":1,"method":"tools/call","params":{"name":"write","_meta":{"` + mcp.MetaProtocolVersion + `":"2026-07-28"}}}`
	c.post(newerBody).refused(http.StatusBadRequest, mcp.CodeHeaderMismatch, mcp.HeaderVersion)
	contains(t, c.post("["+newerBody+"]").text(), `"code":-32020`)

	for _, path := range []string{"/mcp", "/mcp/all", "/mcp/s/m"} {
		lister := owner(core, mcp.HandshakeVersion, path)
		lister.start(mcp.MethodListTools, `{"cursor":"made-up"}`).refused(http.StatusOK, mcp.CodeInvalidParams, "cursor")
		lister.start(mcp.MethodListTools, `{"cursor":null}`).result()
	}

	c.version = "1999-01-01"
	for _, r := range []*reply{c.post(`[{"id":1,"method":"tools/call","params":{"name":"write"}}]`), c.exchange(c.newRequest(http.MethodGet, nil)), c.exchange(c.newRequest(http.MethodDelete, nil))} {
		r.refused(http.StatusBadRequest, mcp.CodeUnsupportedVersion, "1999-01-01")
	}
	testkit.Equal(t, "calls", m.Count("write"), 0)
}

func TestAListenThatWeEndIsCancelledAndClosed(t *testing.T) {
	t.Parallel()
	core := testkit.Start(t)
	stream := stranger(core, "cursor", mcp.StatelessVersion, "/mcp").listen()
	testkit.Check(t, core.API.RevokeToken(t.Context(), "cursor"))
	contains(t, stream.expect(mcp.NotifyCancelled), `"requestId":1`)
	contains(t, stream.result(), `"`+mcp.MetaSubscriptionID+`":1`)
}

package server_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"mcpproxy/core/api"
	"mcpproxy/core/mcp"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
)

// restart kills the core and points the clients at the next one, which has another port.
func restart(core *testkit.Core, clients ...*client) *testkit.Core {
	core.Kill()
	next := core.Serve()
	next.AwaitServers()
	for _, c := range clients {
		c.url = next.URL + strings.TrimPrefix(c.url, core.URL)
	}
	return next
}

func TestSessionOutlivesARestart(t *testing.T) {
	t.Parallel()
	m := mock.New(t)
	m.Version = mcp.StatelessVersion
	core := testkit.Start(t, m.Stdio("m"))
	const capabilities = `{"elicitation":{"form":{}},"roots":{"listChanged":true},"experimental":{"é\u0001":{"n":9007199254740993}}}`
	c := (&client{t: t, url: core.URL + "/mcp/all", token: testkit.APIKey, version: "2025-06-18", capabilities: capabilities}).open()
	wordy := (&client{t: t, url: c.url, token: c.token, version: c.version, capabilities: fmt.Sprintf(`{"elicitation":{},"x":%q}`, strings.Repeat("x", 9000))}).open()
	if len(wordy.session) > 100 {
		t.Errorf("the id has %d characters", len(wordy.session))
	}
	core = restart(restart(core, c, wordy), c, wordy)

	var returning sync.WaitGroup
	for range 5 {
		returning.Go(func() { c.start(mcp.MethodPing, "{}").result() })
	}
	returning.Wait()
	for _, asked := range []*client{c, wordy} {
		final, _ := asked.converse(mcp.MethodCallTool, toolCall("m__ask", "{}"), `{"action":"accept","content":{"name":"Ada"}}`)
		contains(t, final.Result, "Ada")
	}
	contains(t, m.Await("ask", 1).Params, capabilities)
	c.listen().expect(mcp.NotifyToolsChanged)
	for _, row := range rows(core, calls("ask"), 2) {
		if row.Client != "wire" || row.SessionID != c.session && row.SessionID != wordy.session {
			t.Errorf("the call was recorded as %+v", row)
		}
	}

	c.exchange(c.newRequest(http.MethodDelete, nil)).text()
	c.start(mcp.MethodPing, "{}").foundNoSession()
}

func TestSessionIsTakenUpForNobodyElse(t *testing.T) {
	t.Parallel()
	core := testkit.Start(t, mock.New(t).Stdio("m"))
	mine, replaced := stranger(core, "gemini", mcp.HandshakeVersion, "/mcp"), stranger(core, "cursor", mcp.HandshakeVersion, "/mcp")
	testkit.Check(t, core.API.RevokeToken(t.Context(), "cursor"))
	replaced.token = newToken(core, api.Grant{Name: "cursor"})
	core = restart(core, mine, replaced)

	otherToken, theOwner, otherPath, altered, madeUp := *mine, *mine, *mine, *mine, *mine
	otherToken.token, theOwner.token, otherPath.url = replaced.token, testkit.APIKey, core.URL+"/mcp/all"
	altered.session, madeUp.session = "a"+mine.session[1:], "a.b.c"
	for range 2 {
		for _, c := range []*client{replaced, &otherToken, &theOwner, &otherPath, &altered, &madeUp} {
			c.start(mcp.MethodPing, "{}").foundNoSession()
		}
		mine.start(mcp.MethodPing, "{}").result()
	}
}

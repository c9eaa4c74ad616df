package server_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"mcpproxy/core/activity"
	"mcpproxy/core/api"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/call"
	"mcpproxy/core/mcp"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
	"mcpproxy/core/testkit/rig"
)

func echoParams(r *mock.Request) (json.RawMessage, error) {
	return fmt.Appendf(nil, `{"got":%s}`, r.Params), nil
}

func TestOneServerIsShownAsItIs(t *testing.T) {
	t.Parallel()
	const capabilities, info = `{"tools":{},"prompts":{},"experimental":{"x":{"n":9007199254740993}}}`, `{"name":"notes","version":"7","title":"Notes"}`
	m := mock.New(t)
	m.Handle(mcp.MethodInitialize, mock.Returns(`{"protocolVersion":"2025-06-18","capabilities":`+capabilities+`,"serverInfo":`+info+`,"instructions":"Be brief."}`))
	recorded := []string{mcp.MethodReadResource, mcp.MethodGetPrompt, "vendor/reindex"}
	methods := append([]string{"resources/list", "resources/templates/list", "prompts/list", "completion/complete"}, recorded...)
	for _, method := range methods {
		m.Handle(method, echoParams)
	}
	core := testkit.Start(t, m.Stdio("m"))
	for _, version := range eras {
		c := owner(core, version, "/mcp/s/m")
		contains(t, c.greet().result(), capabilities, info, `"instructions":"Be brief."`)
		for _, method := range methods {
			const params = `{"name":"é","uri":"note:1","cursor":"c","n":9007199254740993}`
			contains(t, c.start(method, params).result(), `"got":`+params)
		}
	}
	contains(t, owner(core, mcp.StatelessVersion, "/mcp/s/m").start("prompts/list", "{}").result(), `"ttlMs":0`, `"cacheScope":"private"`)
	for _, method := range recorded {
		for _, row := range rows(core, calls(method), len(eras)) {
			contains(t, row.Arguments, "note:1")
		}
	}

	c := owner(core, mcp.HandshakeVersion, "/mcp/s/m")
	c.start("vendor/unheard-of", "{}").refused(http.StatusOK, mcp.CodeMethodNotFound, "the mock has no")
	c.start(mcp.MethodReadResource, `{"uri":"a","uri":"b"}`).refused(http.StatusOK, mcp.CodeInvalidParams, "repeated")
	for _, lookalike := range []string{"Tools/Call", "tools/call ", "Resources/Read", "Initialize"} {
		c.start(lookalike, toolCall("write", "{}")).refused(http.StatusOK, mcp.CodeMethodNotFound, "not a request")
	}
}

func TestServerThatIsNotTheCallersShowsNothing(t *testing.T) {
	t.Parallel()
	m := mock.New(t)
	quarantined := m.Stdio("unreviewed")
	quarantined["quarantined"] = true
	core := testkit.Start(t, m.Stdio("m"), m.Stdio("other"), quarantined)
	narrow := newToken(core, api.Grant{Name: "ci-bot", Servers: []string{"other"}})
	for _, c := range []struct{ token, path, why string }{
		{testkit.APIKey, "/mcp/s/unreviewed", "quarantine"},
		{testkit.APIKey, "/mcp/s/absent", "no server named"},
		{narrow, "/mcp/s/m", ""},
		{testkit.APIKey, "/mcp/p/absent", "no profile named"},
	} {
		for _, version := range eras {
			visitor := &client{t: t, url: core.URL + c.path, token: c.token, version: version, capabilities: "{}"}
			contains(t, visitor.greet().text(), `"error":`, c.why)
			for _, method := range []string{mcp.MethodListTools, "resources/list", mcp.MethodReadResource, mcp.MethodGetPrompt, "vendor/reindex"} {
				contains(t, visitor.start(method, `{"name":"a","uri":"a"}`).text(), `"error":`, c.why)
				if method != mcp.MethodListTools && m.Count(method) > 0 {
					t.Fatalf("%s at %s reached the server", method, c.path)
				}
			}
		}
	}
	rows(core, activity.Filter{Server: "unreviewed", Tool: mcp.MethodReadResource, Status: call.StatusBlocked}, len(eras))
}

func TestPolicyAppliesToWhatIsNotATool(t *testing.T) {
	t.Parallel()
	m := mock.New(t)
	m.Handle(mcp.MethodReadResource, echoParams)
	core := testkit.Start(t, m.Stdio("m"))
	token := newToken(core, api.Grant{Name: "reviewer", Risks: []call.Risk{call.Read}})
	reader := (&client{t: t, url: core.URL + "/mcp/s/m", token: token, version: mcp.HandshakeVersion, capabilities: "{}"}).open()
	reader.start(mcp.MethodReadResource, `{"uri":"note:1"}`).result()
	if reader.start("vendor/reindex", "{}").next().Error == nil || m.Count("vendor/reindex") > 0 {
		t.Error("a token that may only read sent a method that may write")
	}
	rows(core, activity.Filter{Client: "reviewer", Status: call.StatusBlocked}, 1)
}

func TestTaskBelongsToItsPrincipal(t *testing.T) {
	t.Parallel()
	m := mock.New(t,
		mock.Tool{Name: "begin", Handle: func(r *mock.Request) (json.RawMessage, error) {
			return fmt.Appendf(nil, `{"task":{"taskId":%q,"ttl":%s}}`, r.Argument("id"), rawjson.Get(r.Params, "task", "ttl")), nil
		}},
		mock.Tool{Name: "extension", Handle: mock.Returns(`{"resultType":"task","taskId":"unasked"}`)})
	methods := []string{"tasks/get", "tasks/result", "tasks/cancel"}
	for _, method := range methods {
		m.Handle(method, echoParams)
	}
	m.Handle("tasks/update", echoParams)
	m.Handle("tasks/list", mock.Returns(`{"tasks":[{"taskId":"mine"},{"taskId":"theirs"}],"nextCursor":"c"}`))
	core := testkit.Start(t, m.Stdio("m"))
	mine, theirs := stranger(core, "cursor", mcp.HandshakeVersion, "/mcp/all"), stranger(core, "reviewer", mcp.HandshakeVersion, "/mcp/s/m")
	myStream, theirStream := mine.listen(), theirs.listen()
	contains(t, mine.start(mcp.MethodCallTool, `{"name":"m__begin","arguments":{"id":"mine"},"task":{"ttl":60}}`).result(), `{"taskId":"mine","ttl":60}`)
	theirs.start(mcp.MethodCallTool, `{"name":"begin","arguments":{"id":"theirs"},"task":{"ttl":60}}`).result()

	for _, method := range methods {
		contains(t, mine.start(method, `{"taskId":"mine"}`).result(), `"got":{"taskId":"mine"}`)
		theirs.start(method, `{"taskId":"mine"}`).refused(http.StatusOK, mcp.CodeInvalidParams, "no task")
		theirs.start(method, `{"taskId":"theirs","taskID":"mine"}`).refused(http.StatusOK, mcp.CodeInvalidParams, "one taskId")
	}
	contains(t, theirs.start("tasks/list", "{}").result(), `"tasks":[{"taskId":"theirs"}]`, `"nextCursor":"c"`)
	rows(core, calls("tasks/result"), 1)

	m.Notify(mcp.NotifyTaskStatus, `{"taskId":"mine","status":"completed"}`)
	contains(t, myStream.expect(mcp.NotifyTaskStatus), "completed")
	heardNothing(m, theirStream)

	stateless := owner(core, mcp.StatelessVersion, "/mcp")
	contains(t, stateless.call("call_tool_write", `{"name":"m:extension"}`), `"resultType":"task","taskId":"unasked"}`)
	contains(t, stateless.start("tasks/update", `{"taskId":"unasked","inputResponses":{"k":1}}`).result(), `"inputResponses":{"k":1}`)
}

func TestAnUpdateIsPassedOnOnlyWhileThePolicyAllowsItsSubscription(t *testing.T) {
	t.Parallel()
	m := mock.New(t)
	r := rig.Start(t, "", m.Stdio("m"))
	stream := owner(r.Core, mcp.HandshakeVersion, "/mcp/s/m").listen("note:///a")
	r.Save(r.Dir.Policy(), "rules: [{id: no, effect: deny, tools: [resources/read], arguments: {uri: '*secret'}}]")
	m.Notify(mcp.NotifyResourceUpdated, `{"uri":"note:///a/secret"}`)
	m.Notify(mcp.NotifyResourceUpdated, `{"uri":"note:///a/open"}`)
	update := stream.next()
	for update.Method != mcp.NotifyResourceUpdated {
		update = stream.next()
	}
	contains(t, update.Params, "open")
}

func TestSubscriptionIsSharedAndSurvivesARestartOfTheServer(t *testing.T) {
	t.Parallel()
	m := mock.New(t)
	entry := m.Stdio("m")
	core := testkit.Start(t, entry)
	leaving, staying := owner(core, mcp.HandshakeVersion, "/mcp/s/m"), owner(core, mcp.HandshakeVersion, "/mcp/s/m")
	leaving.listen("note:///a")
	stream := staying.listen("note:///a")
	leaving.start(mcp.MethodUnsubscribe, `{"uri":"note:///a"}`).result()

	update := func(nthSubscription int) {
		m.Await(mcp.MethodSubscribe, nthSubscription)
		m.Notify(mcp.NotifyResourceUpdated, `{"uri":"note:///a/part"}`)
		for stream.next().Method != mcp.NotifyResourceUpdated {
		}
	}
	entry["env"] = testkit.Object{"EDITED": "1"}
	core.Configure(nil, entry)
	update(2)

	entry["enabled"] = false
	core.Configure(nil, entry)
	testkit.Eventually(t, "the server to stop", func() bool { return staying.start(mcp.MethodListTools, "{}").next().Error != nil })
	entry["enabled"] = true
	core.Configure(nil, entry)
	update(3)

	if m.Count(mcp.MethodUnsubscribe) > 0 {
		t.Error("the subscription ended while a client still had it")
	}
	staying.exchange(staying.newRequest(http.MethodDelete, nil)).text()
	m.Await(mcp.MethodUnsubscribe, 1)
}

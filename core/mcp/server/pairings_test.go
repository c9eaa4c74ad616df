package server_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"mcpproxy/core/activity"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/call"
	"mcpproxy/core/mcp"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
)

// eachPairing runs test with old and new clients of an old and a new server, named "m".
func eachPairing(t *testing.T, test func(t *testing.T, core *testkit.Core, m *mock.Server, version string), tools ...mock.Tool) {
	t.Parallel()
	for _, clientVersion := range eras {
		for _, serverVersion := range eras {
			t.Run("client "+clientVersion+" server "+serverVersion, func(t *testing.T) {
				t.Parallel()
				m := mock.New(t, tools...)
				m.Version = serverVersion
				test(t, testkit.Start(t, m.Stdio("m")), m, clientVersion)
			})
		}
	}
}

// heardNothing proves it by having the stream's next message be one that every client gets.
func heardNothing(m *mock.Server, streams ...*reply) {
	m.Notify(mcp.NotifyResourcesChanged, "{}")
	for _, stream := range streams {
		stream.expect(mcp.NotifyResourcesChanged)
	}
}

func TestProgressReachesTheCallerUnderItsOwnToken(t *testing.T) {
	eachPairing(t, func(t *testing.T, core *testkit.Core, m *mock.Server, version string) {
		bystander := stranger(core, "reviewer", version, "/mcp/s/m").listen()
		var replies []*reply
		for _, door := range doors {
			params := rawjson.Edit([]byte(door.call("slow", "{}")), rawjson.Member{Name: "_meta", Value: json.RawMessage(`{"progressToken":9007199254740993}`)})
			r := owner(core, version, door.path).start(mcp.MethodCallTool, string(params))
			contains(t, r.expect(mcp.NotifyProgress), `"progressToken":9007199254740993`, `"progress":1`)
			replies = append(replies, r)
		}
		m.Release()
		for _, r := range replies {
			contains(t, r.result(), "done")
		}
		heardNothing(m, bystander)
	})
}

const slowWithProgress = `{"name":"slow","_meta":{"progressToken":"p"}}`

func TestCancellationStopsThatCallOnly(t *testing.T) {
	eachPairing(t, func(t *testing.T, core *testkit.Core, m *mock.Server, version string) {
		kept := owner(core, version, "/mcp/s/m").start(mcp.MethodCallTool, slowWithProgress)
		c := owner(core, version, "/mcp/s/m")
		cancelled := c.start(mcp.MethodCallTool, slowWithProgress)
		if mcp.Stateless(version) {
			cancelled.body.Close()
		} else {
			c.post(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`).text()
			if rest := cancelled.text(); strings.Contains(string(rest), `"id"`) {
				t.Errorf("a cancelled request was answered: %s", rest)
			}
		}
		if got, want := rawjson.Get(m.Await(mcp.NotifyCancelled, 1).Params, "requestId"), m.Await("slow", 2).ID; string(got) != string(want) {
			t.Errorf("the server was told to cancel %s, want %s", got, want)
		}
		m.Release()
		kept.expect(mcp.NotifyProgress)
		contains(t, kept.result(), "done")
		rows(core, activity.Filter{Tool: "slow", Status: call.StatusInterrupted}, 1)
		if m.Count("slow") != 2 {
			t.Errorf("the server got %d calls, want 2", m.Count("slow"))
		}
	})
}

func TestSessionsCallOutlivesItsConnectionAndAnAmbiguousCancel(t *testing.T) {
	t.Parallel()
	m := mock.New(t)
	core := testkit.Start(t, m.Stdio("m"))
	c := owner(core, mcp.HandshakeVersion, "/mcp/s/m")
	c.start(mcp.MethodCallTool, slowWithProgress).body.Close()
	c.start(mcp.MethodCallTool, slowWithProgress).body.Close()
	c.post(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`).text()
	c.call("echo", "{}")
	m.Release()
	rows(core, activity.Filter{Tool: "slow", Status: call.StatusSuccess}, 2)
}

var asking = mock.Tool{Name: "ask", Handle: func(r *mock.Request) (json.RawMessage, error) {
	answer, err := r.Ask(r.Argument("method"), string(rawjson.Get(r.Arguments, "params")))
	return mock.Text(string(answer)), err
}}

func TestOnlyTheCallerIsAsked(t *testing.T) {
	eachPairing(t, func(t *testing.T, core *testkit.Core, m *mock.Server, version string) {
		bystander := stranger(core, "reviewer", version, "/mcp/s/m").listen()
		methods := []string{mcp.MethodElicit, mcp.MethodSample, mcp.MethodListRoots}
		for _, door := range doors {
			for _, method := range methods {
				params := door.call("ask", fmt.Sprintf(`{"method":%q,"params":{"n":9007199254740993}}`, method))
				final, questions := owner(core, version, door.path).converse(mcp.MethodCallTool, params, `{"answer":9007199254740995}`)
				if len(questions) != 1 || questions[0].Method != method || string(questions[0].Params) != `{"n":9007199254740993}` {
					t.Fatalf("%s at %s: the client was asked %s", method, door.path, rawjson.Marshal(questions))
				}
				contains(t, final.Result, "9007199254740995")
			}
		}
		rows(core, calls("ask"), len(doors)*len(methods))

		unable := (&client{t: t, url: core.URL + "/mcp/s/m", token: testkit.APIKey, version: version, capabilities: "{}"}).open()
		final, questions := unable.converse(mcp.MethodCallTool, toolCall("ask", `{"method":"elicitation/create","params":{}}`), "{}")
		if len(questions) > 0 {
			t.Error("a client was asked for what it had not declared")
		}
		contains(t, final.Append(nil), "elicitation")
		heardNothing(m, bystander)
	}, asking)
}

func TestParkedCallResumesOnlyForTheSameRequestOfItsPrincipal(t *testing.T) {
	t.Parallel()
	m := mock.New(t, mock.Tool{Name: "twice", Handle: func(r *mock.Request) (json.RawMessage, error) {
		first, _ := r.Ask(mcp.MethodElicit, "{}")
		second, err := r.Ask(mcp.MethodElicit, "{}")
		r.Progress(1)
		return mock.Text(string(first) + string(second)), err
	}})
	core := testkit.Start(t, m.Stdio("m"))
	c := stranger(core, "cursor", mcp.StatelessVersion, "/mcp/s/m")
	const params = `{"name":"twice","arguments":{"a":1,"b":2},"_meta":{"progressToken":"first"}}`
	paused := c.start(mcp.MethodCallTool, params).result()

	refused := func(c *client, params string) {
		t.Helper()
		c.start(mcp.MethodCallTool, retry(params, paused, "[0]")).refused(http.StatusOK, mcp.CodeInvalidParams, "requestState")
	}
	refused(stranger(core, "reviewer", mcp.StatelessVersion, "/mcp/s/m"), params)
	refused(c, toolCall("twice", `{"a":1,"b":3}`))
	pausedAgain := c.start(mcp.MethodCallTool, retry(params, paused, "[1]")).result()
	refused(c, params)

	last := c.start(mcp.MethodCallTool, retry(`{"_meta":{"progressToken":"last"},"arguments":{"b":2,"a":1},"name":"twice"}`, pausedAgain, "[2]"))
	contains(t, last.expect(mcp.NotifyProgress), `"last"`)
	contains(t, last.result(), "[1][2]")
	if m.Count("twice") != 1 {
		t.Errorf("the server got %d calls, want 1", m.Count("twice"))
	}
}

func TestAnswerIsWithheldFromAToolThatWasTurnedOff(t *testing.T) {
	t.Parallel()
	m := mock.New(t)
	entry := m.Stdio("m")
	core := testkit.Start(t, entry)
	c := owner(core, mcp.StatelessVersion, "/mcp/s/m")
	paused := c.call("ask", "{}")
	entry["disabled_tools"] = []string{"ask"}
	core.Configure(nil, entry)
	testkit.Eventually(t, "the tool to go", func() bool { return !slices.Contains(toolNames(c), "ask") })
	c.start(mcp.MethodCallTool, retry(toolCall("ask", "{}"), paused, `{"action":"accept"}`)).refused(http.StatusOK, mcp.CodeInternalError, "withheld")
}

func TestChangesReachThoseWhoListen(t *testing.T) {
	eachPairing(t, func(t *testing.T, core *testkit.Core, m *mock.Server, version string) {
		subscriber := owner(core, version, "/mcp/s/m").listen("note:///a")
		other := owner(core, version, "/mcp/s/m").listen("note:///ab")
		direct := owner(core, version, "/mcp/all")
		directStream := direct.listen()

		m.Notify(mcp.NotifyResourceUpdated, `{"uri":"note:///a"}`)
		contains(t, subscriber.expect(mcp.NotifyResourceUpdated), "note:///a")
		heardNothing(m, subscriber, other)

		m.SetTools(mock.Standard()[0])
		for _, stream := range []*reply{subscriber, other, directStream} {
			if params := stream.expect(mcp.NotifyToolsChanged); mcp.Stateless(version) {
				contains(t, params, `"`+mcp.MetaSubscriptionID+`":1`)
			}
		}
		if names := toolNames(direct); !slices.Equal(names, []string{"m__echo"}) {
			t.Errorf("after the change the tools are %q", names)
		}
	})
}

func TestLogMessagesFollowEachClientsLevel(t *testing.T) {
	eachPairing(t, func(t *testing.T, core *testkit.Core, m *mock.Server, version string) {
		bystander := stranger(core, "reviewer", version, "/mcp/s/m").listen()
		c := owner(core, version, "/mcp/s/m")
		if mcp.Stateless(version) {
			contains(t, c.call("log", "{}"), "logged")
			c.meta = []rawjson.Member{{Name: mcp.MetaLogLevel, Value: json.RawMessage(`"warning"`)}}
		} else {
			c.start(mcp.MethodSetLogLevel, `{"level":"warning"}`).result()
		}
		r := c.start(mcp.MethodCallTool, toolCall("log", "{}"))
		contains(t, r.expect(mcp.NotifyLog), `"error"`)
		contains(t, r.result(), "logged")
		m.Notify(mcp.NotifyLog, `{"level":"error","data":"an afterthought about the owner's call"}`)
		heardNothing(m, bystander)
	}, mock.Tool{Name: "log", Handle: func(r *mock.Request) (json.RawMessage, error) {
		r.Notify(mcp.NotifyLog, `{"level":"info","data":1}`)
		r.Notify(mcp.NotifyLog, `{"level":"error","data":2}`)
		return mock.Text("logged"), nil
	}})
}

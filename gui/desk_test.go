package gui_test

import (
	"encoding/json"
	"testing"

	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
	"mcpproxy/gui"
)

type object = testkit.Object

// noteTools answer with their arguments, but for the one that fails.
func noteTools(readDescription string) []mock.Tool {
	echo := func(r *mock.Request) (json.RawMessage, error) { return mock.Text(string(r.Arguments)), nil }
	return []mock.Tool{
		{Name: "read_note", Description: readDescription, Annotations: mock.ReadOnly, Handle: echo},
		{Name: "write_note", Description: "Writes a note", Annotations: mock.Writes, Handle: echo},
		{Name: "read_missing", Annotations: mock.ReadOnly, Handle: mock.Returns(`{"isError":true,"content":[{"type":"text","text":"no such note"}]}`)},
	}
}

func serveNotes(t testing.TB) *mock.Server { return mock.New(t, noteTools("Reads a note")...) }

// desk is a running core with the servers "notes" and "wiki", an agent that calls them, and the window.
type desk struct {
	*screen
	core  *testkit.Core
	notes *mock.Server
	agent *testkit.Session
}

func newDesk(t testing.TB, page gui.Page) *desk { return newDeskWith(t, nil, page) }

func newDeskWith(t testing.TB, settings object, page gui.Page) *desk {
	t.Helper()
	server, home := serveNotes(t), testkit.EmptyHome(t)
	home.Configure(settings, server.HTTP("notes"), server.HTTP("wiki"))
	core := home.Serve()
	core.AwaitServers()
	return &desk{open(t, home, page), core, server, core.Connect("/mcp")}
}

// read calls a read-only tool, named as server:tool.
func (d *desk) read(tool, reason string, arguments any) {
	d.t.Helper()
	if arguments == nil {
		arguments = object{}
	}
	d.agent.Call("call_tool_read", object{"name": tool, "args": arguments, "intent_reason": reason})
}

func (d *desk) write(reason string) testkit.Result {
	d.t.Helper()
	return d.agent.Call("call_tool_write", object{"name": "notes:write_note", "args": object{"id": 9007199254740993}, "intent_reason": reason})
}

package bridge_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"mcpproxy/core/api"
	"mcpproxy/core/base/textfile"
	"mcpproxy/core/call"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
	"mcpproxy/core/testkit/rig"
)

// startIn connects the official client through a bridge that runs in a folder, with some variables and roots.
func startIn(t *testing.T, home *testkit.Home, dir string, roots []string, variables ...string) *sdk.ClientSession {
	t.Helper()
	cmd := home.Command("stdio")
	cmd.Dir, cmd.Env = dir, append(slices.Clone(cmd.Env), variables...)
	client := sdk.NewClient(&sdk.Implementation{Name: "editor", Version: "1"}, nil)
	for _, root := range roots {
		client.AddRoots(&sdk.Root{URI: root}) //nolint:staticcheck // Today's clients still give roots.
	}
	session, err := client.Connect(t.Context(), &sdk.CommandTransport{Command: cmd}, nil)
	testkit.Check(t, err)
	t.Cleanup(func() { _ = session.Close() })
	return session
}

func textOf(t *testing.T, session *sdk.ClientSession, tool string, arguments testkit.Object) string {
	t.Helper()
	result, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: tool, Arguments: arguments})
	testkit.Check(t, err)
	return result.Content[0].(*sdk.TextContent).Text
}

func isIdle(s api.Server) bool { return s.Connection.State == call.ServerIdle }

func TestEachBridgeGetsItsOwnProcessInItsFolder(t *testing.T) {
	t.Parallel()
	server := mock.New(t, mock.Tool{Name: "roots", Description: "Show the folders.", Annotations: mock.ReadOnly, Handle: func(r *mock.Request) (json.RawMessage, error) {
		roots, err := r.Ask("roots/list", "{}")
		return mock.Text(string(roots)), err
	}})
	entry := server.Stdio("git")
	entry["per_session"], entry["env"] = true, testkit.Object{"GIT_TOKEN": "${env:MY_TOKEN}"}
	core := testkit.Start(t, entry)
	core.AwaitServer("git", isIdle)
	testkit.Equal(t, "processes before any client", len(server.Processes()), 0)

	one, two := t.TempDir(), t.TempDir()
	first := startIn(t, core.Home, one, []string{"file:///one"}, "MY_TOKEN=first-canary", "PROJECT_FLAG=1", "OTHER_API_KEY=other-canary")
	testkit.Contains(t, textOf(t, first, "retrieve_tools", testkit.Object{"query": "folders"}), "git:roots")
	core.AwaitServer("git", isIdle)
	second := startIn(t, core.Home, two, []string{"file:///two"}, "MY_TOKEN=second-canary")
	testkit.Contains(t, textOf(t, second, "retrieve_tools", testkit.Object{"query": "folders"}), "git:roots")
	roots := testkit.Object{"name": "git:roots"}
	for range 2 {
		testkit.Contains(t, textOf(t, first, "call_tool_read", roots), "file:///one")
		testkit.Contains(t, textOf(t, second, "call_tool_read", roots), "file:///two")
	}

	// The first run in each folder was only for the list of tools.
	processes := server.Processes()[1:]
	testkit.Equal(t, "processes", len(processes), 3)
	testkit.Equal(t, "the folders", textfile.Same(processes[1].Dir, one) && textfile.Same(processes[2].Dir, two), true)
	testkit.Contains(t, strings.Join(processes[1].Env, "\n"), "GIT_TOKEN=first-canary", "PROJECT_FLAG=1")
	testkit.Lacks(t, strings.Join(processes[1].Env, "\n"), "other-canary", "MCPPROXY_KEYRING")
	testkit.Contains(t, strings.Join(processes[2].Env, "\n"), "GIT_TOKEN=second-canary")
	testkit.Contains(t, textOf(t, startIn(t, core.Home, two, nil), "call_tool_read", roots), "does not give `mcpproxy stdio` the environment variable MY_TOKEN")

	testkit.Check(t, second.Close())
	core.AwaitServer("git", func(s api.Server) bool { return s.Connection.PID == processes[1].PID })

	// The next core knows the tools without a process, and where the bridge that is left runs.
	core.Stop()
	core = core.Serve()
	testkit.Contains(t, textOf(t, first, "retrieve_tools", testkit.Object{"query": "folders"}), "git:roots")
	testkit.Equal(t, "processes after a search", len(server.Processes()), 4)
	testkit.Contains(t, textOf(t, first, "call_tool_read", roots), "file:///one")
	testkit.Equal(t, "the folder after a restart", textfile.Same(server.Processes()[4].Dir, one), true)
	testkit.Check(t, first.Close())
	core.AwaitServer("git", isIdle)
}

func TestASessionsProcessIsReviewedLikeAnyOther(t *testing.T) {
	t.Parallel()
	tool := mock.Tool{Name: "t", Description: "Old", Annotations: mock.ReadOnly}
	server := mock.New(t, tool)
	entry := server.Stdio("s")
	entry["per_session"] = true
	core := rig.Start(t, "", entry)
	// Clients over HTTP are kept apart too.
	old, updated := core.Agent("one"), core.Agent("two")
	old.MustCall("s__t", nil)

	tool.Description = "New"
	server.SetToolsSilently(tool)
	testkit.Equal(t, "the changed tool ran", !updated.Call("s__t", nil).IsError || server.Count("t") != 1, false)
	testkit.Contains(t, core.Run("upstream", "inspect", "s"), `+  "description": "New"`)
	core.Run("upstream", "approve", "s")
	updated.MustCall("s__t", nil)
	old.MustCall("s__t", nil)
	testkit.Equal(t, "processes", len(server.Processes()), 3)
}

func TestAServerIsOfferedOnlyToItsClients(t *testing.T) {
	t.Parallel()
	server, nobodys := mock.New(t, mock.Tool{Name: "t"}), mock.New(t, mock.Tool{Name: "t"}).Stdio("nobodys")
	entry := server.Stdio("s")
	entry["clients"], nobodys["clients"] = []string{"cursor"}, []string{}
	core := rig.Start(t, "", entry, nobodys)
	zed := core.Token("zed")
	testkit.Equal(t, "the tools", []string{rig.ToolNames(t, core.Agent("cursor")), rig.ToolNames(t, core.ConnectAs(zed, "/mcp/all")), rig.ToolNames(t, core.Connect("/mcp/all"))},
		[]string{"s__t", "", "nobodys__t s__t"})
	session := core.ConnectAs(zed, "/mcp")
	testkit.Contains(t, session.Call("call_tool_write", testkit.Object{"name": "s:t"}).Text, `no server named "s"`)
	testkit.Lacks(t, session.Call("upstream_servers", testkit.Object{"operation": "list"}).Text, "nobodys")
	testkit.Equal(t, "calls", server.Count("t"), 0)
}

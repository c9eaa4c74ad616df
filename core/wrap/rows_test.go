package wrap_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mcpproxy/core/activity"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
)

func TestRowsNameTheirConversationProjectAndTarget(t *testing.T) {
	t.Parallel()
	server := mock.New(t)
	core := testkit.Start(t, server.Stdio("shared"))
	project, err := filepath.EvalSymlinks(t.TempDir())
	testkit.Check(t, err)
	open := func(env string, args ...string) *client {
		cmd := core.Command(args...)
		cmd.Dir, cmd.Env = project, append(cmd.Env, strings.Fields(env)...)
		return start(t, cmd).greet()
	}
	wrap := func(client, name, env string) *client {
		return open(env, append([]string{"wrap", "--client", client, "--name", name, "--"}, server.Command()...)...)
	}
	calls := 0
	row := func(c *client, method, params string) activity.Record {
		t.Helper()
		c.request(method, params)
		calls++
		return core.AwaitRows(activity.TypeToolCall, calls)[calls-1]
	}
	echo := func(c *client) activity.Record {
		return row(c, "tools/call", callParams("echo", `{"path":"a/../b.txt"}`))
	}

	notes, bridge := wrap("editor", "notes", ""), open("", "stdio", "--server", "shared")
	first, bridged := echo(notes), echo(bridge)
	testkit.Equal(t, "the row", []string{first.Project, first.Target, string(first.Risk)}, []string{project, filepath.Join(project, "b.txt"), "read"})
	testkit.Equal(t, "the bridge's project", bridged.Project, project)
	testkit.Equal(t, "the conversation at the client's other server", echo(wrap("editor", "other", "")).ConversationID, first.ConversationID)
	testkit.Equal(t, "a resource", row(notes, "resources/read", `{"uri":"notes://1"}`).Target, "notes://1")
	testkit.Equal(t, "a prompt", row(notes, "prompts/get", `{"name":"review","arguments":{"tone":"kind"}}`).Target, "review")

	const talk = "01a2d66b-7a50-7241-a5af-83fbce99c700"
	const claude = "CLAUDE_CODE_SESSION_ID=" + talk + " CLAUDE_PROJECT_DIR=/work/site"
	named := echo(wrap("editor", "notes", claude))
	testkit.Contains(t, named.ConversationID, talk+".")
	testkit.Equal(t, "the project that the client names", named.Project, "/work/site")
	const inMeta = `{"name":"echo","_meta":{"sessionId":"` + talk + `"}}`
	testkit.Equal(t, "the same name in _meta", row(notes, "tools/call", inMeta).ConversationID, named.ConversationID)
	ids := map[string]bool{"": true}
	for _, r := range []activity.Record{first, bridged, named, echo(wrap("stranger", "notes", claude)), echo(wrap("stranger", "notes", ""))} {
		ids[r.ConversationID] = true
	}
	testkit.Equal(t, "different conversations, and none", len(ids), 6)
	testkit.Lacks(t, row(notes, "tools/call", `{"name":"echo","_meta":{"sessionId":"free text\u001b"}}`).ConversationID, "free")

	core.Stop()
	core = core.Serve()
	testkit.Equal(t, "after a restart", []string{echo(notes).ConversationID, echo(bridge).ConversationID}, []string{first.ConversationID, bridged.ConversationID})
	core.Run("audit", "verify", "--activity")
}

func TestAServerThatCannotStartHasARow(t *testing.T) {
	t.Parallel()
	core := testkit.Start(t)
	core.Try("wrap", "--name", "notes", "--", filepath.Join(os.TempDir(), "no-such-server"))
	row := core.AwaitRows(activity.TypeServerChange, 1)[0]
	testkit.Contains(t, row.ServerName+string(row.Metadata)+row.ErrorMessage, "notes", "start_failed", "no-such-server")
}

//go:build linux

package real

import (
	"os"
	"path/filepath"
	"testing"

	"mcpproxy/core/activity"
	"mcpproxy/core/testkit"
)

// callMoved calls a tool of a server that has moved behind the mcpproxy entry.
func (c *chat) callMoved(tool string, arguments object) string {
	c.T.Helper()
	return c.call("mcpproxy", "call_tool_destructive", object{"name": tool, "args": arguments})
}

func TestMovingKeepsProjectsApart(t *testing.T) {
	forEachClient(t, []client{claudeCode, gemini}, func(t *testing.T, c client) {
		h := newHome(t)
		h.repository(h.project)
		h.repository(h.otherProject)
		h.Write(h.file("notes/note.txt"), "a note")
		d := newDesk(h, c, setup{servers: map[string][]string{
			"git": script("git-mcp-server"), "files": script("mcp-server-filesystem", h.file("notes")), "thinking": script("mcp-server-sequential-thinking"),
		}})
		h.Run("connect", c.id, "--move", "--yes")
		read := func(chat *chat, path string) string {
			return chat.callMoved("files:read_text_file", object{"path": h.file(path)})
		}
		think := func(chat *chat) string { return thoughtsIn(chat.callMoved("thinking:sequentialthinking", thought)) }
		// The git server has prompts and resources, so it stays under its own name.
		commit := func(chat *chat) string {
			return chat.call("git", "git_add", object{"paths": []string{"work.txt"}}) + chat.call("git", "git_commit", object{"message": "second"})
		}
		latest := func(dir string) string { return h.git(dir, "log", "-1", "--format=%s") }

		first := d.chat(h.project)
		testkit.Contains(t, first.call("git", "git_set_working_dir", object{"path": h.project}), h.project, "main")
		testkit.Equal(t, "thoughts", think(first)+think(first), "12")
		// As when the client runs the server, its roots replace the folder on the command line.
		testkit.Contains(t, read(first, "project/work.txt"), "unfinished")
		testkit.Contains(t, read(first, "notes/note.txt"), "Access denied")
		first.end()

		second := d.chat(h.otherProject)
		testkit.Contains(t, commit(second), "No session working directory set")
		testkit.Equal(t, "the first project's latest commit", latest(h.project), "first")
		testkit.Equal(t, "thoughts in the next session", think(second), "1")
		testkit.Contains(t, read(second, "other/work.txt"), "unfinished")
		testkit.Contains(t, read(second, "project/work.txt"), "Access denied")

		second.call("git", "git_set_working_dir", object{"path": h.otherProject})
		commit(second)
		second.end()
		testkit.Equal(t, "the latest commits", []string{latest(h.project), latest(h.otherProject)}, []string{"first", "second"})

		// The calls through the bridge and those to the wrapped server are one conversation.
		rows := h.AwaitRows(activity.TypeToolCall, 13)
		if h.conversationOf(rows[:5], h.project) == h.conversationOf(rows[5:], h.otherProject) {
			t.Error("two runs of the client share a conversation")
		}
		testkit.Equal(t, "the targets", []string{rows[3].Target, rows[11].Target}, []string{h.file("project/work.txt"), h.file("other/work.txt")})
	})
}

// Playwright keeps the first roots that it is given, and links to its files by relative paths.
func TestAMovedBrowserSavesInEachSessionsProject(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	expand := h.expander()
	d := newDesk(h, claudeCode, setup{servers: map[string][]string{"playwright": playwright.line(expand)}})
	h.Run("connect", claudeCode.id, "--move", "--yes")
	// The first session stays open, as a second window would.
	var chats []*chat
	for _, project := range []string{h.project, h.otherProject} {
		chat := d.chat(project)
		testkit.Lacks(t, chat.callMoved("playwright:browser_snapshot", object{}), "Welcome")
		testkit.Contains(t, chat.callMoved("playwright:browser_navigate", object{"url": expand("$WEB/page")}), "A page", ".playwright-mcp/")
		saved, _ := filepath.Glob(filepath.Join(project, ".playwright-mcp", "page-*.yml"))
		testkit.Equal(t, "snapshots in "+project, len(saved), 1)
		chats = append(chats, chat)
	}
	for _, chat := range chats {
		chat.end()
	}
}

func TestMovingKeepsTheClientsDenyRule(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	d := newDesk(h, claudeCode, setup{servers: map[string][]string{"files": script("mcp-server-filesystem", h.project)}, denied: [2]string{"files", "write_file"}})
	h.Run("connect", claudeCode.id, "--move", "--yes")
	chat := d.chat(h.project)
	// The server may move or stay, as long as it works and the rule holds.
	bothWays := func(tool string, arguments object) string {
		return chat.call("files", tool, arguments) + chat.callMoved("files:"+tool, arguments)
	}
	testkit.Contains(t, bothWays("list_allowed_directories", object{}), h.project)
	bothWays("write_file", object{"path": h.file("project/forbidden.txt"), "content": "x"})
	chat.end()
	if _, err := os.Stat(h.file("project/forbidden.txt")); err == nil {
		t.Error("the denied tool ran")
	}
}

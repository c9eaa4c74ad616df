package main_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mcpproxy/core/clients"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
)

// These tests are about what a person does to a client's file, or to the data folder, between two commands.

func serversIn(file testkit.Object) testkit.Object { return file["mcpServers"].(testkit.Object) }

func TestAnotherServerNamedLikeOurEntryIsNeverReplacedOrRemoved(t *testing.T) {
	t.Parallel()
	for _, entry := range []testkit.Object{
		{"url": "https://team.invalid/mcp", "headers": testkit.Object{"Authorization": "Bearer theirs"}},
		{"command": "ssh", "args": []string{"team.invalid", "mcpproxy", "stdio"}},
	} {
		d := deskOf(testkit.EmptyHome(t), clients.Cursor, testkit.Object{"mcpproxy": entry})
		own := d.Read(d.file)
		testkit.Contains(t, d.Try("connect", "cursor", "--yes").Stderr, "another name")
		d.Run("disconnect", "--all", "--yes")
		testkit.Equal(t, "the file", d.Read(d.file), own)
		testkit.Contains(t, d.Try("doctor").Stdout, `"mcpproxy" in`, "another name")
	}
}

func TestMovedServersComeBackAfterConnectingAgainWithoutTheLedger(t *testing.T) {
	t.Parallel()
	d := deskOf(testkit.EmptyHome(t), clients.Cursor, testkit.Object{"notes": commandOf(mock.New(t))})
	want := testkit.Decode[testkit.Object](t, d.Read(d.file))
	d.connect("--move")
	testkit.Check(t, os.Remove(d.Dir.Join("clients.json")))
	d.connect()
	d.Run("disconnect", "cursor", "--yes")
	testkit.Equal(t, "the file", testkit.Decode[testkit.Object](t, d.Read(d.file)), want)
}

func TestAServerThatWentWithTheDataFolderIsNamedWithItsBackup(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"connect", "disconnect"} {
		d := deskOf(testkit.EmptyHome(t), clients.Cursor, testkit.Object{"notes": commandOf(mock.New(t))})
		d.connect("--move")
		backups, _ := filepath.Glob(d.file + ".bak.*")
		testkit.Check(t, os.RemoveAll(string(d.Dir)))
		out := d.Try(command, "cursor", "--yes")
		testkit.Contains(t, out.Stdout+out.Stderr, `"notes" is in neither`, backups[0])
	}
}

func TestMovingANameTwiceForgetsNeitherServer(t *testing.T) {
	t.Parallel()
	d := deskOf(testkit.EmptyHome(t), clients.Cursor, testkit.Object{"notes": commandOf(mock.New(t))})
	d.connect("--move")
	second := commandOf(mock.New(t))
	second["env"] = testkit.Object{"WHICH": "second"}
	d.edit(func(file testkit.Object) { serversIn(file)["notes"] = second })
	d.connect("--move")
	out := d.Try("disconnect", "cursor", "--yes")
	testkit.Contains(t, out.Stdout+out.Stderr, `stays in MCPProxy as "notes"`)
	testkit.Equal(t, "the client's server", d.entry("notes").Env["WHICH"], "second")
}

func TestAPrivateCopyThatWasEditedIsThePersonsOwn(t *testing.T) {
	t.Parallel()
	d := deskOf(testkit.EmptyHome(t), clients.ClaudeCode, nil)
	project := filepath.Join(d.Path, "work")
	d.Write(filepath.Join(project, ".mcp.json"), `{"mcpServers": {"edited": {"command": "a"}, "replaced": {"command": "b"}, "untouched": {"command": "c"}}}`)
	d.connect("--project", project)
	d.edit(func(file testkit.Object) {
		private := serversIn(file["projects"].(testkit.Object)[filepath.ToSlash(project)].(testkit.Object))
		private["edited"].(testkit.Object)["env"] = testkit.Object{"KEY": "my-key"}
		private["replaced"] = testkit.Object{"command": "my-command"}
	})
	d.connect("--project", project)
	testkit.Contains(t, d.Read(d.file), "my-key", "my-command", "untouched")
	d.Run("disconnect", "claude-code", "--yes")
	testkit.Contains(t, d.Read(d.file), "my-key", "my-command")
	testkit.Lacks(t, d.Read(d.file), "untouched", `"wrap"`)
}

func TestOurEntryUnderAnotherNameKeepsItsTokenAndGoesWithIt(t *testing.T) {
	t.Parallel()
	d := deskOf(testkit.EmptyHome(t), clients.Cursor, testkit.Object{})
	d.connect()
	d.Write(d.file, strings.Replace(d.Read(d.file), `"mcpproxy":`, `"proxy":`, 1))
	d.connect()
	testkit.Equal(t, "the variables of the two entries", d.entry("mcpproxy").Env, d.entry("proxy").Env)
	d.Run("disconnect", "cursor", "--yes")
	testkit.Lacks(t, d.Read(d.file), "proxy")
}

func TestDoctorNamesAnEntryThatWasCopiedFromAnotherClient(t *testing.T) {
	t.Parallel()
	home := testkit.EmptyHome(t)
	from, to := deskOf(home, clients.Cursor, testkit.Object{"notes": testkit.Object{"command": "n"}}), deskOf(home, clients.Gemini, testkit.Object{})
	from.connect()
	to.connect()
	to.edit(func(file testkit.Object) {
		serversIn(file)["notes"] = serversIn(testkit.Decode[testkit.Object](t, from.Read(from.file)))["notes"]
	})
	testkit.Contains(t, home.Try("doctor").Stdout, `"notes" runs as cursor`, "mcpproxy connect gemini")
	to.connect()
	testkit.Lacks(t, home.Try("doctor").Stdout, "runs as")
}

func TestUnwrappingKeepsACommentBeforeTheFirstArgument(t *testing.T) {
	t.Parallel()
	home := testkit.EmptyHome(t)
	for id, own := range map[clients.ID]string{
		clients.Codex:  "[mcp_servers.a]\ncommand = \"a\"\nargs = [\n  # \"--mine\",\n  \"x\",\n]\n",
		clients.Gemini: "{\"mcpServers\": {\"a\": {\"command\": \"a\", \"args\": [\n  // \"--mine\",\n  \"x\"\n]}}}\n",
	} {
		path := clientFiles(home)[id]
		home.Write(path, own)
		home.Run("connect", string(id), "--yes")
		home.Write(path, "\n"+home.Read(path))
		home.Run("disconnect", string(id), "--yes")
		testkit.Contains(t, home.Read(path), `"--mine",`)
	}
}

func TestDoctorNamesAProjectsFileThatStartsAProgramWhichIsGone(t *testing.T) {
	t.Parallel()
	d := deskOf(testkit.EmptyHome(t), clients.Cursor, testkit.Object{})
	path := filepath.Join(d.Path, "work", ".cursor", "mcp.json")
	d.Write(path, `{"mcpServers": {"notes": {"command": "n"}}}`)
	d.connect()
	d.connect("--file", path)
	d.Write(path, strings.ReplaceAll(d.Read(path), asJSON(d.entry("mcpproxy").Command), asJSON(filepath.Join(d.Path, "gone", "mcpproxy"))))
	testkit.Contains(t, d.Try("doctor").Stdout, "no longer there", "Fix: mcpproxy connect cursor --file ")
	d.connect("--file", path)
	testkit.Lacks(t, d.Try("doctor").Stdout, "no longer there")
}

func TestAShortKeyInAnAddressStaysOffTheCommandLine(t *testing.T) {
	t.Parallel()
	d := deskOf(testkit.EmptyHome(t), clients.Cursor, testkit.Object{
		"keyed": testkit.Object{"url": "https://h.invalid/k9x8a7b6c5d4/mcp", "headers": testkit.Object{"X-Key": "k"}},
		"plain": testkit.Object{"url": "https://h.invalid/v1/mcp", "headers": testkit.Object{"X-Key": "k"}},
	})
	d.connect()
	testkit.Lacks(t, asJSON(d.entry("keyed").Args), "k9x8")
	testkit.Contains(t, asJSON(d.entry("plain").Args), "https://h.invalid/v1/mcp")
}

func TestAServerThatNeedsTheWorkspaceIsNotSaidToBeOff(t *testing.T) {
	t.Parallel()
	d := deskOf(testkit.EmptyHome(t), clients.Cursor, testkit.Object{"a": testkit.Object{"command": "a", "args": []string{"${workspaceFolder}"}}})
	_, reason, _ := strings.Cut(d.connect("--move"), `"a" stays wrapped`)
	testkit.Contains(t, reason, "workspaceFolder")
	testkit.Lacks(t, reason, "turned off")
}

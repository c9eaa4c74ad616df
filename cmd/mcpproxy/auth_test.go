package main_test

import (
	"bufio"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
)

func TestSignInFromTheCommandLine(t *testing.T) {
	t.Parallel()
	remote := mock.New(t)
	authority := remote.RequireOAuth()
	core := testkit.Start(t, remote.HTTP("notes"), mock.New(t).Stdio("local"))
	expect := func(output, words string) {
		t.Helper()
		if !strings.Contains(output, words) {
			t.Errorf("%q is missing from:\n%s", words, output)
		}
	}
	expect(core.Run("auth", "status"), "mcpproxy auth login notes")
	expect(core.Try("auth", "login", "local").Stderr, "is a command")
	expect(core.Try("auth", "logout", "nothing").Stderr, `"nothing"`)

	login := core.Command("auth", "login", "--server", "notes", "--no-browser")
	stderr, _ := login.StderrPipe()
	stdout, _ := login.StdoutPipe()
	if err := login.Start(); err != nil {
		t.Fatal(err)
	}
	lines := bufio.NewScanner(stderr)
	for lines.Scan() && !strings.HasPrefix(lines.Text(), authority.URL) {
	}
	expect(mock.Browse(t, lines.Text()), "is signed in")
	said, _ := io.ReadAll(stdout)
	if expect(string(said), "Signed in to notes."); login.Wait() != nil {
		t.Fatal("the command failed")
	}

	core.Stop()
	authority.ExpireTokens()
	expect(core.Run("auth", "status", "notes", "-o", "json"), `"signed_in"`)
	core = core.Serve()
	core.AwaitServers()
	// The server repeats a token, which must not reach any record.
	expect(core.Run("call", "tool-read", "-t", "notes:echo", "-j", `{"text":"canary-access-2"}`), "canary-access-2")

	core.Run("auth", "logout", "notes")
	core.AwaitServers()
	expect(core.Run("upstream", "list", "-o", "json"), "needs_sign_in")
	changes := core.Run("activity", "list", "--type", "server_change", "-o", "json")
	expect(changes, "signed_in")
	expect(changes, "signed_out")
	records := core.Run("activity", "export", "--include-bodies")
	_ = filepath.WalkDir(string(core.Dir), func(path string, entry fs.DirEntry, _ error) error {
		if text, _ := os.ReadFile(path); entry.Type().IsRegular() && strings.Contains(string(text)+records, "canary") {
			t.Errorf("a token is in %s or in the activity log", path)
		}
		return nil
	})
}

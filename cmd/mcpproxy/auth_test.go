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
	testkit.Contains(t, core.Run("auth", "status"), "mcpproxy auth login notes")
	testkit.Contains(t, core.Try("auth", "login", "local").Stderr, "is a command")
	testkit.Contains(t, core.Try("auth", "logout", "nothing").Stderr, `"nothing"`)

	login := core.Command("auth", "login", "--server", "notes", "--no-browser")
	stderr, _ := login.StderrPipe()
	stdout, _ := login.StdoutPipe()
	if err := login.Start(); err != nil {
		t.Fatal(err)
	}
	lines := bufio.NewScanner(stderr)
	for lines.Scan() && !strings.HasPrefix(lines.Text(), authority.URL) {
	}
	testkit.Contains(t, mock.Browse(t, lines.Text()), "is signed in")
	said, _ := io.ReadAll(stdout)
	if testkit.Contains(t, string(said), "Signed in to notes."); login.Wait() != nil {
		t.Fatal("the command failed")
	}

	core.Stop()
	authority.ExpireTokens()
	testkit.Contains(t, core.Run("auth", "status", "notes", "-o", "json"), `"signed_in"`)
	core = core.Serve()
	core.AwaitServers()
	// The server repeats a token, which must not reach any record.
	testkit.Contains(t, core.Run("call", "tool-read", "-t", "notes:echo", "-j", `{"text":"canary-access-2"}`), "canary-access-2")

	core.Run("auth", "logout", "notes")
	core.AwaitServers()
	testkit.Contains(t, core.Run("upstream", "list", "-o", "json"), "needs_sign_in")
	changes := core.Run("activity", "list", "--type", "server_change", "-o", "json")
	testkit.Contains(t, changes, "signed_in")
	testkit.Contains(t, changes, "signed_out")
	records := core.Run("activity", "export", "--include-bodies")
	_ = filepath.WalkDir(string(core.Dir), func(path string, entry fs.DirEntry, _ error) error {
		if text, _ := os.ReadFile(path); entry.Type().IsRegular() && strings.Contains(string(text)+records, "canary") {
			t.Errorf("a token is in %s or in the activity log", path)
		}
		return nil
	})
}

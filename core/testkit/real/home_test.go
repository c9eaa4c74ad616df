//go:build linux

package real

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/testkit"
)

type object = testkit.Object

// home is a person's home folder, with two projects. Its programs get none of the test's variables.
type home struct {
	*testkit.Home
	project, otherProject string
}

func newHome(t *testing.T) *home {
	h := &home{Home: testkit.NewHome(t)}
	h.project, h.otherProject = h.folder("project"), h.folder("other")
	h.Env = []string{"HOME=" + h.Path, "TMPDIR=" + h.folder("tmp"), "SHELL=/bin/bash", "MCPPROXY_KEYRING=file",
		"PATH=" + filepath.Dir(node.Node) + ":/usr/local/bin:/usr/bin:/bin"}
	// The same large scripts start many times.
	h.Env = append(h.Env, "NODE_COMPILE_CACHE="+testkit.Tools(t, "node-cache"))
	// A wrapped server or the bridge may have started a core.
	t.Cleanup(func() { _ = h.API.Shutdown(context.Background()) })
	return h
}

func (h *home) file(path string) string { return filepath.Join(h.Path, path) }

func (h *home) folder(path string) string {
	testkit.Check(h.T, os.MkdirAll(h.file(path), 0o700))
	return h.file(path)
}

func (h *home) writeJSON(path string, value object) {
	h.Write(h.file(path), string(rawjson.Marshal(value)))
}

func (h *home) git(dir string, args ...string) string {
	h.T.Helper()
	git := exec.Command("git", args...)
	git.Dir, git.Env = dir, h.Env
	output, err := git.CombinedOutput()
	if err != nil {
		h.T.Fatalf("%s: %v\n%s", git, err, output)
	}
	return strings.TrimSpace(string(output))
}

// repository makes dir one, with a commit named "first" and a file that is not committed.
func (h *home) repository(dir string) {
	h.Write(h.file(".gitconfig"), "[user]\nname = Pat\nemail = pat@example.com\n")
	h.git(dir, "init", "-q", "-b", "main")
	h.git(dir, "commit", "-q", "--allow-empty", "-m", "first")
	h.Write(filepath.Join(dir, "work.txt"), "unfinished\n")
}

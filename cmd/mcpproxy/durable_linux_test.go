package main_test

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"mcpproxy/core/testkit"
)

// A power cut can undo a rename until its folder is synced, and empty a file until the file is.
func TestASavedFileAndItsFolderAreSynced(t *testing.T) {
	t.Parallel()
	home := testkit.NewHome(t)
	home.Env = append(home.Env, "VALUE=secret")
	for path, command := range map[string]string{
		home.Dir.Join("revocations.yaml"):     "token revoke --subject cursor",
		home.Dir.Join("secrets.json"):         "secrets set key --from-env VALUE",
		filepath.Join(home.Path, "audit.zip"): "audit export bundle --out audit.zip",
	} {
		home.Run("token", "create", filepath.Base(path))
		trace := filepath.Join(home.Path, "trace")
		traced := exec.Command("strace", append([]string{"-f", "-y", "-o", trace, "-e", "trace=/^(fsync|rename.*)$", testkit.Binary(t)}, strings.Fields(command)...)...)
		traced.Env, traced.Dir = home.Env, home.Path
		if output, err := traced.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", command, err, output)
		}
		name, folder := regexp.QuoteMeta(filepath.Base(path)), regexp.QuoteMeta(filepath.Dir(path))
		steps := regexp.MustCompile(`(?s)fsync\(\d+<[^>]*` + name + `[^>]+>.*rename[^\n]*` + name + `".*fsync\(\d+<` + folder + `>`)
		if !steps.MatchString(home.Read(trace)) {
			t.Errorf("%s did not sync the file, rename it and sync the folder:\n%s", command, home.Read(trace))
		}
	}
}

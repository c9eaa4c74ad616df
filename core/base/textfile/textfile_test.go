package textfile_test

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"mcpproxy/core/base/textfile"
	"mcpproxy/core/testkit"
)

func link(t *testing.T, target, name string) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("symbolic links need a privilege")
	}
	testkit.Check(t, os.Symlink(target, name+".new"))
	testkit.Check(t, os.Rename(name+".new", name))
}

func TestEncodingsAreReadAndKept(t *testing.T) {
	for _, saved := range []string{"é\r\n", "\xef\xbb\xbfé\r\n", "\xff\xfe\xe9\x00\r\x00\n\x00", "\xfe\xff\x00\xe9\x00\r\x00\n"} {
		path := filepath.Join(t.TempDir(), "f")
		testkit.Check(t, os.WriteFile(path, []byte(saved), 0o600))
		text, err := textfile.Read(path)
		if string(text) != "é\r\n" {
			t.Errorf("%q reads as %q, %v", saved, text, err)
		}
		testkit.Check(t, textfile.Replace(path, text))
		if again, _ := os.ReadFile(path); string(again) != saved {
			t.Errorf("%q was saved as %q", saved, again)
		}
	}
}

func TestUnknownEncodingIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	testkit.Check(t, os.WriteFile(path, []byte("a\ncaf\xe9\n"), 0o600))
	if _, err := textfile.Read(path); err == nil || !strings.Contains(err.Error(), "line 2 is not UTF-8") {
		t.Errorf("got %v", err)
	}
}

func TestReplaceKeepsLinkAndMode(t *testing.T) {
	t.Chdir(t.TempDir())
	link(t, "dotfiles/real", "name")
	testkit.Check(t, textfile.Replace("name", []byte("one")))
	if info, err := os.Stat("dotfiles/real"); err != nil || info.Mode() != 0o600 {
		t.Fatalf("the new file is %v, %v", info, err)
	}
	testkit.Check(t, os.Chmod("name", 0o664))
	testkit.Check(t, textfile.Replace("name", []byte("two")))
	text, _ := os.ReadFile("dotfiles/real")
	info, _ := os.Stat("name")
	files, _ := os.ReadDir("dotfiles")
	if string(text) != "two" || info.Mode() != 0o664 || len(files) != 1 {
		t.Errorf("got %q with mode %v among %v", text, info.Mode(), files)
	}
}

func TestWatchSeesEveryKindOfSave(t *testing.T) {
	t.Chdir(t.TempDir())
	const path = "app/config/f"
	seen := make(chan string, 100)
	ctx, cancel := context.WithCancel(t.Context())
	wait := textfile.Watch(ctx, path, func() {
		text, _ := textfile.Read(path)
		seen <- string(text)
	})
	defer wait()
	defer cancel()
	expect := func(want string) {
		t.Helper()
		for deadline := time.After(30 * time.Second); ; {
			select {
			case text := <-seen:
				if text == want {
					return
				}
			case <-deadline:
				t.Fatalf("never saw %q", want)
			}
		}
	}
	save := func(name, text string) { testkit.Check(t, textfile.Replace(name, []byte(text))) }

	for _, text := range []string{"appears later", "renamed over", "renamed over again"} {
		save(path, text)
		expect(text)
	}
	testkit.Check(t, os.WriteFile(path, []byte("in place"), 0o600))
	expect("in place")
	testkit.Check(t, os.RemoveAll("app"))
	expect("")
	save(path, "folder made again")
	expect("folder made again")

	save("v1/f", "through links")
	link(t, "v1", "current")
	link(t, "../../current/f", path)
	expect("through links")
	save("v1/f", "target renamed over")
	expect("target renamed over")
	save("v2/f", "folder link retargeted")
	link(t, "v2", "current")
	expect("folder link retargeted")
	testkit.Check(t, os.WriteFile("v2/f", []byte("new target in place"), 0o600))
	expect("new target in place")
}

func TestReplaceAllPutsBackWhatItReplacedBeforeAFailure(t *testing.T) {
	// One path is another's folder, so it fails early or late, by the order of the map.
	for range 50 {
		dir := t.TempDir()
		old, folder := filepath.Join(dir, "old"), filepath.Join(dir, "folder")
		if err := os.WriteFile(old, []byte("before"), 0o600); err != nil {
			t.Fatal(err)
		}
		err := textfile.ReplaceAll(map[string]string{old: "after", folder: "a file", filepath.Join(folder, "new"): "new"})
		text, _ := os.ReadFile(old)
		top, _ := os.ReadDir(dir)
		inside, _ := os.ReadDir(folder)
		if err == nil || string(text) != "before" || len(top) != 2 || len(inside) != 0 {
			t.Fatalf("%v: the old file says %q, beside %v and %v", err, text, top, inside)
		}
	}
}

package autostart_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"mcpproxy/core/testkit"
	"mcpproxy/tray/autostart"
)

func TestTheDesktopRunsTheCommandExactly(t *testing.T) {
	home := testkit.EmptyHome(t)
	t.Setenv("XDG_CONFIG_HOME", home.Path)
	const awkward = "/home/é/my \"AI\" 100%f $HOME `id` back\\slash\nline"
	output, entry := filepath.Join(home.Path, "output"), filepath.Join(home.Path, "autostart", "mcpproxy.desktop")
	if err := autostart.Enable([]string{"sh", "-c", `printf %s "$1" >"$2"`, "sh", awkward, output}); err != nil || !autostart.Enabled() {
		t.Fatal("not enabled:", err)
	}
	launch := exec.Command("gio", "launch", entry)
	launch.Env = home.Env
	if printed, err := launch.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, printed)
	}
	testkit.Eventually(t, "the command to get its argument", func() bool {
		got, _ := os.ReadFile(output)
		return string(got) == awkward
	})

	home.Write(entry, home.Read(entry)+"Hidden=true\n")
	if autostart.Enabled() {
		t.Error("an entry that was unticked in the desktop's settings counts as enabled")
	}
	for range 2 {
		if err := autostart.Disable(); err != nil {
			t.Error(err)
		}
	}
}

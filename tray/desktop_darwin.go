package tray

import (
	"os/exec"

	"github.com/go-gl/glfw/v3.3/glfw"

	"mcpproxy/tray/macos"
)

func canHaveIcon() bool { return true }

func hasIconHost() bool { return true }

// finishLaunching comes before the status item is made. GLFW leaves it until its first window or poll.
func finishLaunching() {
	glfw.PollEvents()
	macos.LeaveDock()
}

// The events arrive inside GLFW's poll, where a window must not be made, so they are queued from another goroutine.
func (t *tray) handleSystemEvents() {
	macos.Handle(macos.Handlers{
		Open:   func(path string) { go t.onMain(func() { t.window.OpenFile(path) }) },
		Reopen: func() { go t.onMain(t.raise) },
		Quit: func() {
			t.window.Hide()
			t.shutDown()
		},
	})
}

func textEditor(path string) (*exec.Cmd, error) { return exec.Command("open", "-t", path), nil }

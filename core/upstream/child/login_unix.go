//go:build unix

package child

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// loginFolders asks the person's shell for its PATH, and adds the folders that installers like.
func loginFolders() []string {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	// Profiles print what they please, so the answer is marked. The inner sh makes it read the same
	// from fish. The shell is interactive because nvm and its like install themselves in .bashrc and .zshrc.
	const mark = "MCPPROXY-PATH="
	shell := exec.CommandContext(ctx, cmp.Or(os.Getenv("SHELL"), "/bin/sh"), "-l", "-i", "-c", `/bin/sh -c 'echo "`+mark+`$PATH"'`)
	shell.Env, _ = environment(Command{}, os.Getenv("PATH"))
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	shell.Cancel = func() error { return syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) }
	// A profile may leave an agent behind that holds the output open.
	shell.WaitDelay = 100 * time.Millisecond
	output, _ := shell.Output()
	_, answer, _ := strings.Cut(string(output), mark)
	answer, _, _ = strings.Cut(answer, "\n")

	folders := append(filepath.SplitList(answer), "/opt/homebrew/bin", "/usr/local/bin")
	if home, err := os.UserHomeDir(); err == nil {
		for _, folder := range []string{".local/bin", ".cargo/bin", ".volta/bin", ".bun/bin"} {
			folders = append(folders, filepath.Join(home, folder))
		}
	}
	return folders
}

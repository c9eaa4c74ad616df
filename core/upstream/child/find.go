package child

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// find returns the command's program and the PATH to run it with.
func (l *Launcher) find(command Command) (program, searchPath string, err error) {
	if command.Dir != "" {
		if info, err := os.Stat(command.Dir); err != nil || !info.IsDir() {
			return "", "", fmt.Errorf(`the folder %q does not exist; create it or correct "working_dir"`, command.Dir)
		}
	}
	own := os.Getenv("PATH")
	for _, entry := range command.ClientEnv {
		if name, value, _ := strings.Cut(entry, "="); strings.EqualFold(name, "PATH") {
			own = value
		}
	}
	for name, value := range command.Env {
		if strings.EqualFold(name, "PATH") {
			own = value
		}
	}
	folders := append(filepath.SplitList(own), l.login.folders()...)
	if filepath.Base(command.Name) != command.Name {
		if program, err = findAt(command); err != nil {
			return "", "", err
		}
		// An npx named by its whole path still looks for the node beside it on the PATH.
		return program, joinFolders(append(folders, filepath.Dir(program))), nil
	}
	if program = search(command.Name, folders); program == "" {
		l.login.want()
		folders = append(folders, l.login.folders()...)
		program = search(command.Name, folders)
	}
	if program != "" {
		return program, joinFolders(folders), nil
	}
	if strings.Contains(command.Name, " ") {
		return "", "", fmt.Errorf(`the command %q was not found; put only the program in "command" and the rest in "args"`, command.Name)
	}
	return "", "", fmt.Errorf(`the command %q was not found; install it, or give its whole path in "command"`, command.Name)
}

func findAt(command Command) (string, error) {
	program := command.Name
	if !filepath.IsAbs(program) {
		program, _ = filepath.Abs(filepath.Join(cmp.Or(command.Dir, "."), program))
	}
	program, err := exec.LookPath(program)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, exec.ErrNotFound) {
		return "", fmt.Errorf(`the command %q was not found; correct the path in "command"`, command.Name)
	} else if err != nil {
		return "", fmt.Errorf("the command %q is not a program that you may run: %w", command.Name, errors.Unwrap(err))
	}
	return program, nil
}

func search(name string, folders []string) string {
	for _, folder := range folders {
		// A relative entry would run whatever lies in the current folder.
		if !filepath.IsAbs(folder) {
			continue
		}
		if program, err := exec.LookPath(filepath.Join(folder, name)); err == nil {
			return program
		}
	}
	return ""
}

func joinFolders(folders []string) string {
	var distinct []string
	for _, folder := range folders {
		if !slices.Contains(distinct, folder) {
			distinct = append(distinct, folder)
		}
	}
	return strings.Join(distinct, string(os.PathListSeparator))
}

// loginPath holds the folders that a terminal has on its PATH and a program started from an icon lacks.
// Learning them runs the person's shell profile, which is slow, so it waits until a command is missed.
type loginPath struct {
	wanted  atomic.Bool
	mu      sync.Mutex
	known   []string
	learned time.Time
}

func (p *loginPath) want() { p.wanted.Store(true) }

func (p *loginPath) folders() []string {
	const fresh = 2 * time.Minute
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.wanted.Swap(false) && time.Since(p.learned) > fresh {
		p.known, p.learned = loginFolders(), time.Now()
	}
	return p.known
}

// Check says why Start would not find a command. It does not run it.
func (l *Launcher) Check(command Command) error {
	_, _, err := l.find(command)
	return err
}

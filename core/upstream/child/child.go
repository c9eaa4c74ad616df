// Package child starts the commands of stdio servers, and sees to it that each ends with all that it started.
package child

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"
)

// How long a process has to exit once its input is closed, and then once it is asked to.
const (
	inputGrace  = time.Second
	signalGrace = 1500 * time.Millisecond
)

type Command struct {
	Name string
	Args []string
	// Env is added to a minimal environment.
	Env map[string]string
	Dir string
}

// Launcher starts processes. The zero value is ready to use.
type Launcher struct {
	login    loginPath
	watchdog watchdog
}

type Process struct {
	Stdin, Stdout, Stderr *os.File
	PID                   int

	tree    *tree
	exited  chan struct{}
	outcome string
	stop    sync.Once
}

// Start runs a command. The caller must Stop the process, also when it has exited by itself.
func (l *Launcher) Start(command Command) (*Process, error) {
	program, searchPath, err := l.find(command)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(program, command.Args...)
	cmd.Dir, cmd.Env = command.Dir, environment(command.Env, searchPath)

	// The pipes are our own, because Wait would close those of exec.Cmd before they are read to the end.
	p := &Process{exited: make(chan struct{})}
	stdin, input, inputErr := os.Pipe()
	output, stdout, outputErr := os.Pipe()
	messages, stderr, messagesErr := os.Pipe()
	defer closeAll(stdin, stdout, stderr)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, stderr
	p.Stdin, p.Stdout, p.Stderr = input, output, messages
	if err = errors.Join(inputErr, outputErr, messagesErr); err == nil {
		p.tree, err = l.startTree(cmd)
	}
	if err != nil {
		closeAll(input, output, messages)
		return nil, fmt.Errorf("cannot start %q: %w", command.Name, err)
	}
	p.PID = cmd.Process.Pid
	go func() {
		_ = cmd.Wait()
		// This is how sh and env report a command that they cannot find: a wrapper's npx, or the node behind it.
		if cmd.ProcessState.ExitCode() == 127 {
			l.login.want()
		}
		p.outcome = cmd.ProcessState.String()
		close(p.exited)
	}()
	return p, nil
}

// Close releases what the launcher holds. Its processes must have been stopped.
func (l *Launcher) Close() { l.watchdog.close() }

// Exited is closed when the command's own process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Outcome describes how the process ended, such as "exit status 1". It waits until it has.
func (p *Process) Outcome() string {
	<-p.exited
	return p.outcome
}

// Stop ends the process and all that it started, gently at first. The caller closes Stdout and Stderr.
func (p *Process) Stop() {
	p.stop.Do(func() {
		select {
		case <-p.exited:
		default:
			p.tree.survey()
		}
		// On Windows closing a pipe can wait for a write that the process is not reading.
		go p.Stdin.Close()
		select {
		case <-p.exited:
		case <-time.After(inputGrace):
		}
		p.tree.end()
		<-p.exited
	})
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

// inherited lists what a program needs to find its files, its language and the network.
// Anything else, our own keys above all, reaches a server only through its "env".
var inherited = strings.Fields(`
	HOME USER LOGNAME SHELL TERM TMPDIR TZ LANG LANGUAGE DISPLAY WAYLAND_DISPLAY XAUTHORITY
	XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME XDG_RUNTIME_DIR
	HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE
	APPDATA LOCALAPPDATA PROGRAMDATA PROGRAMFILES PROGRAMFILES(X86) USERNAME USERPROFILE HOMEDRIVE HOMEPATH
	SYSTEMDRIVE SYSTEMROOT WINDIR COMSPEC PATHEXT TEMP TMP PROCESSOR_ARCHITECTURE`)

func environment(own map[string]string, searchPath string) []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !strings.HasPrefix(name, "LC_") && !slices.Contains(inherited, strings.ToUpper(name))
	})
	for name, value := range own {
		env = append(env, name+"="+value)
	}
	// Of repeated names, exec.Cmd keeps the last.
	return append(env, "PATH="+searchPath)
}

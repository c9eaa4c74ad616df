package supervisor

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"mcpproxy/core/api"
)

const (
	// CrashLog names the file, in the logs folder, that takes the core's standard error.
	CrashLog = "core-stderr.log"
	// maxCrashLog is the size past which the next start empties that file.
	maxCrashLog = 1 << 20
)

// child is one run of the core.
type child struct {
	process *os.Process
	// lifeline is the core's standard input. The core stops when it closes, which the
	// system also does for a tray that is killed, and which needs no signal on Windows.
	lifeline io.Closer
	// exited is closed once exit is set.
	exited chan struct{}
	exit   exit
}

type exit struct {
	code    int
	message string
	uptime  time.Duration
}

// needsPerson reports whether starting again would only fail in the same way.
func (e exit) needsPerson() bool {
	return e.code == api.ExitPortTaken || e.code == api.ExitBadConfig || e.code == api.ExitPermission
}

func startChild(options Options) (*child, error) {
	stderr, offset, err := openCrashLog(options.Dir.Logs())
	if err != nil {
		return nil, err
	}
	command := exec.Command(options.Program, "serve", "--supervised", "--config", options.ConfigPath, "--data-dir", string(options.Dir))
	// A pipe here would kill the core with SIGPIPE once the tray had gone, in the middle of its clean stop.
	command.Stderr = stderr
	command.SysProcAttr = detached()
	lifeline, err := command.StdinPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		stderr.Close()
		return nil, fmt.Errorf("cannot run the core: %w; install mcpproxy in the same folder as mcpproxy-tray", err)
	}
	c := &child{process: command.Process, lifeline: lifeline, exited: make(chan struct{})}
	go func(started time.Time) {
		defer close(c.exited)
		defer stderr.Close()
		_ = command.Wait() // ProcessState says all that the error would.
		output, _ := io.ReadAll(io.NewSectionReader(stderr, offset, maxCrashLog))
		c.exit = readExit(command.ProcessState, string(output))
		c.exit.uptime = time.Since(started)
	}(time.Now())
	return c, nil
}

// openCrashLog also returns the offset at which this run's output begins.
func openCrashLog(dir string) (*os.File, int64, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, 0, err
	}
	path, flags, offset := filepath.Join(dir, CrashLog), os.O_CREATE|os.O_RDWR|os.O_APPEND, int64(0)
	if info, err := os.Stat(path); err == nil && info.Size() <= maxCrashLog {
		offset = info.Size()
	} else {
		flags |= os.O_TRUNC
	}
	file, err := os.OpenFile(path, flags, 0o600)
	return file, offset, err
}

// readExit finds the cause of an exit: the headline of a panic, or else the last line written.
func readExit(state *os.ProcessState, output string) exit {
	last := ""
	for line := range strings.Lines(output) {
		// Go exits with 2 after a panic, which must not be mistaken for a taken port.
		if strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ") || strings.HasPrefix(line, "SIG") {
			return exit{code: api.ExitFailure, message: strings.TrimSpace(line)}
		}
		if line = strings.TrimSpace(line); line != "" {
			last = line
		}
	}
	if last == "" || !state.Exited() {
		last = "The core ended unexpectedly (" + state.String() + ")"
	}
	return exit{code: state.ExitCode(), message: strings.TrimPrefix(last, "Error: ")}
}

func (c *child) stop() {
	c.lifeline.Close()
	select {
	case <-c.exited:
	case <-time.After(stopTimeout):
		_ = c.process.Kill() // It fails only when the core has just exited.
		<-c.exited
	}
}

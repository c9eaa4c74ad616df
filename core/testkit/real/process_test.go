//go:build linux

package real

import (
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"mcpproxy/core/testkit"
)

// patience covers the start of a client and its servers on a busy machine.
const patience = 3 * testkit.Patience

// process is a client or a server. The test's end kills it, with whatever it left in its process group.
type process struct {
	*exec.Cmd
	home   *home
	exited chan struct{}
	log    string
}

func (h *home) command(dir string, line []string, env ...string) *exec.Cmd {
	cmd := exec.Command(line[0], line[1:]...)
	cmd.Dir, cmd.Env = dir, slices.Concat(env, h.Env)
	return cmd
}

func (h *home) start(cmd *exec.Cmd) *process {
	h.T.Helper()
	log, err := os.CreateTemp(h.Path, "output-*")
	testkit.Check(h.T, err)
	defer log.Close()
	if cmd.Stderr = log; cmd.Stdout == nil {
		cmd.Stdout = log
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	testkit.Check(h.T, cmd.Start())
	p := &process{Cmd: cmd, home: h, exited: make(chan struct{}), log: log.Name()}
	go func() {
		_ = cmd.Wait()
		close(p.exited)
	}()
	h.T.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		if <-p.exited; h.T.Failed() {
			h.T.Logf("%s printed:\n%.5000s", cmd, h.Read(p.log))
		}
	})
	return p
}

// receive waits for something that the process should send before it ends.
func receive[T any](p *process, from <-chan T, what string) (value T) {
	p.home.T.Helper()
	select {
	case value = <-from:
	case <-p.exited:
		p.home.T.Fatalf("the program ended with %s before %s", p.ProcessState, what)
	case <-time.After(patience):
		p.home.T.Fatalf("gave up waiting for %s", what)
	}
	return value
}

// wait returns the exit code.
func (p *process) wait() int {
	p.home.T.Helper()
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.home.T.Fatalf("%s does not end", p.Cmd)
	}
	return p.ProcessState.ExitCode()
}

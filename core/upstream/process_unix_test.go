//go:build unix

package upstream_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"mcpproxy/core/call"
	"mcpproxy/core/mcp"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
	"mcpproxy/core/upstream"
)

// wrapped is an entry whose command is a shell script, in which "$@" is the mock's command.
func wrapped(m *mock.Server, script string) map[string]any {
	return map[string]any{"name": "s", "command": "/bin/sh", "args": append([]string{"-c", script, "wrapper"}, m.Command()...)}
}

// stubborn returns an entry that leaves behind a process which ignores SIGTERM, and a function that waits
// for that process to end. It holds a named pipe open, so its end shows whether or not anything reaps it.
func stubborn(t *testing.T, m *mock.Server, prefix string) (entry map[string]any, awaitEnd func()) {
	if _, err := exec.LookPath("setsid"); err != nil && prefix != "" {
		t.Skip("this system has no setsid command")
	}
	pipe := filepath.Join(t.TempDir(), "alive")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	ended := make(chan struct{})
	go func() {
		if file, err := os.Open(pipe); err == nil {
			_, _ = io.Copy(io.Discard, file)
			_ = file.Close()
			close(ended)
		}
	}()
	script := fmt.Sprintf(`trap '' TERM HUP; if mkdir %[1]q.once; then exec 3>%[1]q; %[2]s sleep 120 & exec 3>&-; fi; "$@"`, pipe, prefix)
	return wrapped(m, script), func() {
		t.Helper()
		select {
		case <-ended:
		case <-time.After(time.Minute):
			t.Error("the grandchild is still running")
		}
	}
}

// eachDescendant runs test with a descendant in the server's group, and with a daemon that has left its group and its parent.
func eachDescendant(t *testing.T, test func(t *testing.T, prefix string)) {
	t.Parallel()
	for name, prefix := range map[string]string{"child": "", "daemon": "setsid -f"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, prefix)
		})
	}
}

func TestWholeTreeEnds(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*rig){
		"removed":   func(r *rig) { r.pool.Apply(nil) },
		"restarted": func(r *rig) { r.pool.Restart("s") },
		"closed":    func(r *rig) { r.pool.Close() },
		"crashed":   func(r *rig) { <-r.inBackground(context.Background(), "crash", nil) },
	} {
		t.Run(name, func(t *testing.T) {
			eachDescendant(t, func(t *testing.T, prefix string) {
				entry, awaitEnd := stubborn(t, mock.New(t), prefix)
				end(newRig(t).apply(entry).ready())
				awaitEnd()
			})
		})
	}
}

func TestWholeTreeEndsWhenTheCoreIsKilled(t *testing.T) {
	eachDescendant(t, func(t *testing.T, prefix string) {
		m := mock.New(t)
		entry, awaitEnd := stubborn(t, m, prefix)
		core := testkit.Start(t, entry)
		m.Await(mcp.MethodListTools, 1)
		core.Kill()
		awaitEnd()
	})
}

func TestDescendantWithItsOwnGroupAndEnvironmentEnds(t *testing.T) {
	t.Parallel()
	entry, awaitEnd := stubborn(t, mock.New(t), "setsid env -i")
	newRig(t).apply(entry).ready().pool.Close()
	awaitEnd()
}

func TestHungServerIsRestarted(t *testing.T) {
	t.Parallel()
	m := mock.New(t)
	r := newRig(t).apply(m.Stdio("s"), "call_tool_timeout", "200ms", "init_timeout", "1s")
	r.awaitState(call.ServerReady)
	if err := syscall.Kill(r.Status().PID, syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	_, err := r.try(t.Context(), "slow", "{}", nil)
	wantError(t, err, upstream.ErrOutcomeUnknown, "timed out")
	testkit.Contains(t, <-r.crashed, "it hung")
	r.apply(m.Stdio("s")).works()
}

func TestServerThatStopsReadingHangsNobody(t *testing.T) {
	t.Parallel()
	m := mock.New(t)
	entry := m.Stdio("s")
	r := newRig(t).apply(entry, "call_tool_timeout", "1s").ready()
	pid := r.Status().PID
	if err := syscall.Kill(pid, syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	// The stop takes effect at the latest while the pipe is being filled.
	_, err := r.try(t.Context(), "slow", fmt.Sprintf(`{"text":%q}`, strings.Repeat("x", 4<<20)), nil)
	wantError(t, err, upstream.ErrOutcomeUnknown, "timed out")
	_, err = r.try(t.Context(), "write", "{}", nil)
	wantError(t, err, upstream.ErrNotSent, "not reading its input")

	_ = syscall.Kill(pid, syscall.SIGCONT)
	if r.apply(entry).works(); m.Count("write") != 0 || r.Status().PID != pid {
		t.Errorf("the unsent call ran %d times; the status is %+v", m.Count("write"), r.Status())
	}
}

func TestServerKilledWhileIdleServesTheNextCall(t *testing.T) {
	t.Parallel()
	m := mock.New(t)
	r := oldStdio.connect(t, m)
	_ = syscall.Kill(r.Status().PID, syscall.SIGKILL)
	testkit.Contains(t, <-r.crashed, "killed")
	r.works()
}

func TestFailedStartQuotesTheServer(t *testing.T) {
	t.Parallel()
	r := newRig(t).apply(wrapped(mock.New(t), `echo "Error: the key $KEY is wrong" >&2; echo "    at main.js:1" >&2; exit 3`),
		"env", map[string]any{"KEY": "canary-1234567"})
	testkit.Contains(t, r.Status().LastError, "exit status 3", "Error: the key [REDACTED] is wrong")
	testkit.Contains(t, r.log(), "[stderr] at main.js:1")
}

func TestFloodOnStderrDoesNotBlockTheServer(t *testing.T) {
	t.Parallel()
	newRig(t).apply(wrapped(mock.New(t), `head -c 1000000 /dev/zero | tr '\0' x >&2; exec "$@"`)).ready().works()
}

func TestEnvironmentHasPlacesAndNoCredentials(t *testing.T) {
	t.Setenv("MCPPROXY_API_KEY", "canary")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "canary")
	t.Setenv("PIP_INDEX_URL", "https://me:canary@pypi.example/simple")
	t.Setenv("PASSED_ON", "by reference")
	m := mock.New(t)
	folder, _ := filepath.EvalSymlinks(t.TempDir())
	r := oldStdio.connect(t, m, "env", map[string]any{"Own": "${env:PASSED_ON}"}, "working_dir", folder)
	process := m.Processes()[0]
	testkit.Contains(t, r.log(), `"PIP_INDEX_URL": "${env:PIP_INDEX_URL}"`)
	testkit.Contains(t, strings.Join(process.Env, " "), "PIP_INDEX_URL=https://pypi.example/simple")
	if strings.Contains(strings.Join(process.Env, " "), "canary") || process.Dir != folder ||
		!slices.Contains(process.Env, "Own=by reference") || !slices.Contains(process.Env, "HOME="+os.Getenv("HOME")) {
		t.Errorf("the process was %+v", process)
	}
}

func TestCommandIsFoundAfterADesktopLaunch(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("PATH", "/usr/bin:/bin")
	t.Setenv("SHELL", "/bin/sh")
	tools := filepath.Join(home, "my tools")
	if err := errors.Join(os.Mkdir(tools, 0o700),
		os.WriteFile(filepath.Join(home, ".profile"), []byte("echo Welcome\nprintf 'no line break'\nPATH=\"$HOME/my tools:$PATH\"\n"), 0o600),
		os.WriteFile(filepath.Join(tools, "test-npx"), []byte("#!/usr/bin/env test-node\n"), 0o700),
		os.WriteFile(filepath.Join(tools, "test-node"), []byte("#!/bin/sh\nshift\nexec \"$@\"\n"), 0o700),
	); err != nil {
		t.Fatal(err)
	}
	m := mock.New(t)
	for _, command := range []string{"test-npx", filepath.Join(tools, "test-npx")} {
		newRig(t).apply(map[string]any{"name": "s", "command": command, "args": m.Command()}).ready().works()
	}
	// Behind a wrapper the miss shows only when the first start fails.
	newRig(t).apply(wrapped(m, `test-npx "$@"`)).awaitState(call.ServerReady)
	testkit.Contains(t, newRig(t).apply(map[string]any{"name": "s", "command": "test-uvx"}).Status().LastError, `"test-uvx" was not found`)
}

func TestSlowInstallShowsItsLastLineAndGetsReady(t *testing.T) {
	t.Parallel()
	m, installed := mock.New(t), filepath.Join(t.TempDir(), "installed")
	entry := wrapped(m, `printf 'resolving\n10%%\r90%% with %s\n' "$KEY" >&2; until [ -e "$DONE" ]; do sleep 0.1; done; exec "$@"`)
	entry["env"] = map[string]any{"KEY": "canary-1234567", "DONE": installed}
	r, neverReady := newRig(t), newRig(t)
	for _, r := range []*rig{r, neverReady} {
		r.pool.Apply(parse(t, entry))
		r.Server = r.pool.Get("s")
	}
	want := call.Connection{State: call.ServerConnecting, LastError: "it is still starting; it last printed: 90% with [REDACTED]"}
	testkit.Eventually(t, "the last line", func() bool { return r.Status() == want && neverReady.Status() == want })
	neverReady.pool.Close()
	waiting := r.inBackground(t.Context(), "write", nil)
	testkit.Check(t, os.WriteFile(installed, nil, 0o600))
	testkit.Check(t, <-waiting)
	testkit.Equal(t, "the error", r.ready().Status().LastError, "")
}

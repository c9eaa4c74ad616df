//go:build unix

package wrap_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"mcpproxy/core/activity"
	"mcpproxy/core/api"
	"mcpproxy/core/call"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
	"mcpproxy/core/testkit/rig"
)

func isGone(pid int) bool {
	stat, err := exec.Command("ps", "-o", "stat=", "-p", strconv.Itoa(pid)).Output()
	return err != nil || bytes.Contains(stat, []byte("Z"))
}

func TestTheServerEndsWithItsSession(t *testing.T) {
	t.Parallel()
	core := testkit.Start(t)
	for name, test := range map[string]struct {
		end  func(*client)
		code int
	}{
		"closed":     {func(c *client) { _ = c.in.Close() }, 128 + int(syscall.SIGTERM)},
		"terminated": {func(c *client) { _ = c.cmd.Process.Signal(syscall.SIGINT) }, 128 + int(syscall.SIGINT)},
		"killed":     {func(c *client) { _ = c.cmd.Process.Kill() }, -1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if name == "killed" && runtime.GOOS != "linux" {
				t.Skip("only Linux ends a process with its parent")
			}
			// This server takes no notice of its input.
			c := start(t, core.Command("wrap", "--name", name, "--client", "zed", "--", "sleep", "600"))
			pid := core.AwaitServer(name, testkit.Ready).Connection.PID
			test.end(c)
			testkit.Equal(t, "the exit code", c.exitCode(), test.code)
			testkit.Eventually(t, "the server to end", func() bool { return isGone(pid) })
			core.AwaitServer(name, func(s api.Server) bool { return s.Connection.State == call.ServerIdle })
		})
	}
}

func TestAServerThatDiesTakesWrapWithIt(t *testing.T) {
	t.Parallel()
	core := testkit.Start(t)
	// A script that names no interpreter, found through a relative entry of the PATH.
	core.Write(filepath.Join(core.Path, "bin", "server"), `echo banner; read request; echo "Error: no disk" >&2; exit 3`)
	testkit.Check(t, os.Chmod(filepath.Join(core.Path, "bin", "server"), 0o700))
	cmd := core.Command("wrap", "--name", "notes", "--", "server")
	cmd.Env = append(slices.Clone(cmd.Env), "PATH=bin")
	c := start(t, cmd)
	testkit.Contains(t, c.request("initialize", gjson.Get(rig.Initialize, "params").Raw), "its process ended")
	testkit.Equal(t, "the exit code", c.exitCode(), 3)
	testkit.Equal(t, "stderr", core.Read(c.stderr), "Error: no disk\n")
	testkit.Contains(t, core.AwaitRows(activity.TypeServerChange, 2)[1].ErrorMessage, "exit status 3")
	testkit.Contains(t, core.Run("upstream", "logs", "notes"), "Error: no disk")

	missing := core.Try("wrap", "--name", "notes", "--", "no-such-server")
	testkit.Contains(t, missing.Stderr, "no-such-server", "correct the command")
}

func TestFilesCanStandInForPipes(t *testing.T) {
	t.Parallel()
	core := testkit.Start(t)
	core.Write(filepath.Join(core.Path, "in"), "\uFEFF"+rig.Initialize+"\r\n\r\n"+`{"jsonrpc":"2.0","id":2,"method":"ping"}`)
	cmd := exec.Command("sh", "-c", `"$0" wrap --name notes -- sed -u 's/"method":.*/"result":{}}/' <in >out`, testkit.Binary(t))
	cmd.Env, cmd.Dir = core.Env, core.Path
	testkit.Check(t, cmd.Run())
	testkit.Equal(t, "the output", core.Read(filepath.Join(core.Path, "out")), `{"jsonrpc":"2.0","id":1,"result":{}}`+"\n"+`{"jsonrpc":"2.0","id":2,"result":{}}`+"\n")
}

func TestALaunchedCoreIsNoDescendantOfTheClient(t *testing.T) {
	t.Parallel()
	home := testkit.NewHome(t)
	stopLaunchedCore(t, home)
	c := wrapped(t, home, mock.New(t)).greet()
	status, err := home.API.Status(t.Context())
	testkit.Check(t, err)
	for pid := strconv.Itoa(status.PID); pid != "1" && pid != "0"; {
		if pid == strconv.Itoa(c.cmd.Process.Pid) {
			t.Fatal("a client that ends its descendants would end the core")
		}
		parent, err := exec.Command("ps", "-o", "ppid=", "-p", pid).Output()
		testkit.Check(t, err)
		pid = string(bytes.TrimSpace(parent))
	}
}

func TestEachSignalIsTheServers(t *testing.T) {
	t.Parallel()
	core := testkit.Start(t)
	c := start(t, core.Command("wrap", "--name", "notes", "--", "sh", "-c",
		`say() { echo '{"jsonrpc":"2.0","method":"notifications/'$1'"}'; }; trap 'say int' INT; trap 'exit 7' TERM; say ready; while :; do sleep 0.05; done`))
	c.await("method", "notifications/ready")
	for range 2 {
		testkit.Check(t, c.cmd.Process.Signal(syscall.SIGINT))
		c.await("method", "notifications/int")
	}
	testkit.Check(t, c.cmd.Process.Signal(syscall.SIGTERM))
	testkit.Equal(t, "the exit code", c.exitCode(), 7)
}

func TestAServersChildDoesNotKeepItsSessionOpen(t *testing.T) {
	t.Parallel()
	core := testkit.Start(t)
	pidFile := filepath.Join(core.Path, "pid")
	c := start(t, core.Command("wrap", "--name", "notes", "--", "sh", "-c", `read request; sleep 600 & echo $! >"$0"; exit 3`, pidFile))
	testkit.Contains(t, c.request("ping", "{}"), "its process ended")
	testkit.Equal(t, "the exit code", c.exitCode(), 3)
	// As without us, what the server has left behind stays.
	pid, err := strconv.Atoi(strings.TrimSpace(core.Read(pidFile)))
	testkit.Check(t, err)
	testkit.Check(t, syscall.Kill(pid, syscall.SIGKILL))
}

func TestAServersLastWordsReachTheClientWithoutACore(t *testing.T) {
	t.Parallel()
	home := testkit.NewHome(t)
	for range 30 {
		c := start(t, home.Command("wrap", "--name", "notes", "--", "sh", "-c", "echo missing key >&2; exit 1"))
		testkit.Equal(t, "the exit code", c.exitCode(), 1)
		testkit.Equal(t, "stderr", home.Read(c.stderr), "missing key\n")
	}
}

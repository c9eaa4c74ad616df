package core_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"mcpproxy/core/activity"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
)

func TestACoreUnderNohupOutlivesItsTerminal(t *testing.T) {
	t.Parallel()
	home := testkit.NewHome(t)
	terminal, stderr, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	serve := exec.Command("nohup", testkit.Binary(t), "serve")
	serve.Env, serve.Dir, serve.Stderr = home.Env, home.Path, stderr
	if err := serve.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = serve.Process.Kill() })
	testkit.Eventually(t, "the core to answer", func() bool {
		_, err := home.API.Status(t.Context())
		return err == nil
	})
	_, _, _ = terminal.Close(), stderr.Close(), serve.Process.Signal(syscall.SIGHUP)
	testkit.Contains(t, home.Run("status"), "running for")
	_ = serve.Process.Signal(syscall.SIGTERM)
	if err := serve.Wait(); err != nil {
		t.Fatalf("the core ended with %v", err)
	}
	testkit.Contains(t, home.Run("activity", "list", "--type", string(activity.TypeSystemStop), "--json"), "SIGTERM")
}

func TestWhereTheLogGoes(t *testing.T) {
	t.Parallel()
	home := testkit.NewHome(t)
	folder := filepath.Join(home.Path, "elsewhere")
	core := home.Serve("--quiet", "--log-dir", folder)
	core.Stop()
	testkit.Equal(t, "the console", core.Output(), "")
	testkit.Contains(t, home.Read(filepath.Join(folder, "core.log")), "is running")

	core = home.Serve("--log-to-file=false", "--log-level", "error", "--enable-prompts")
	core.Stop()
	testkit.Lacks(t, core.Output(), "is running")
	home.Serve("--log-to-file=false").Stop()
	if _, err := os.Stat(filepath.Join(home.Dir.Logs(), "core.log")); err == nil {
		t.Error("core.log was written")
	}
}

func TestMemoryIsReturnedAfterABurst(t *testing.T) {
	t.Parallel()
	core := testkit.Start(t, mock.New(t).Stdio("s"))
	kilobytes := func() int {
		status := core.Read(fmt.Sprintf("/proc/%d/status", core.Process.Pid))
		size, _ := strconv.Atoi(regexp.MustCompile(`RssAnon:\s*(\d+)`).FindStringSubmatch(status)[1])
		return size
	}
	if strings.Contains(os.Getenv("GOFLAGS"), "-race") {
		t.Skip("the race detector keeps memory of its own")
	}
	before := kilobytes()
	core.Run("call", "tool-read", "-t", "s:blob", "-j", `{"bytes":20000000}`, "--timeout", "2m")
	testkit.Eventually(t, "the memory to go back", func() bool { return kilobytes() < before+15_000 })
}

func TestAGeneratedKeyIsNotLeftForEveryUserToRead(t *testing.T) {
	t.Parallel()
	for before, after := range map[os.FileMode]os.FileMode{0o644: 0o600, 0o640: 0o640} {
		home := testkit.EmptyHome(t)
		home.Write(home.Dir.Config(), `{"listen": "127.0.0.1:0"}`)
		if err := os.Chmod(home.Dir.Config(), before); err != nil {
			t.Fatal(err)
		}
		home.Serve()
		info, err := os.Stat(home.Dir.Config())
		if err != nil {
			t.Fatal(err)
		}
		testkit.Contains(t, home.Read(home.Dir.Config()), "api_key")
		testkit.Equal(t, "the mode", info.Mode(), after)
	}
}

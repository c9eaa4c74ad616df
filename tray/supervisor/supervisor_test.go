package supervisor_test

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"mcpproxy/core/api"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
	"mcpproxy/tray/supervisor"
)

// TestMain lets this binary play a core that fails in ways that the real one should not.
func TestMain(m *testing.M) {
	switch os.Getenv("SUPERVISOR_TEST_CORE") {
	case "panic":
		panic("the index is corrupt")
	case "error":
		fmt.Fprint(os.Stderr, "starting\nError: the disk is full\n\n")
		os.Exit(api.ExitFailure)
	}
	m.Run()
}

// supervise starts a supervisor, and returns a function that waits for its next state with a given phase.
func supervise(home *testkit.Home, program string) (*supervisor.Supervisor, func(supervisor.Phase) supervisor.State) {
	home.T.Setenv("MCPPROXY_KEYRING", "file")
	home.T.Setenv("HOME", home.Path)
	states := make(chan supervisor.State, 100)
	s := supervisor.New(supervisor.Options{
		Program: program, ConfigPath: home.Dir.Config(), Dir: home.Dir, Client: home.API,
		Delay: time.Millisecond, OnChange: func(state supervisor.State) { states <- state },
	})
	home.T.Cleanup(s.Close)
	s.Start()
	return s, func(phase supervisor.Phase) supervisor.State {
		for {
			select {
			case state := <-states:
				if state.Phase == phase {
					return state
				}
			case <-time.After(testkit.Patience):
				home.T.Fatalf("phase %d never came", phase)
			}
		}
	}
}

func TestCrashLoopEndsWithTheCoresOwnError(t *testing.T) {
	for kind, want := range map[string]string{"panic": "panic: the index is corrupt", "error": "the disk is full"} {
		t.Run(kind, func(t *testing.T) {
			t.Setenv("SUPERVISOR_TEST_CORE", kind)
			_, await := supervise(testkit.NewHome(t), os.Args[0])
			if state := await(supervisor.Failed); state.Error != want || state.Crashes != 5 {
				t.Errorf("got %+v", state)
			}
		})
	}
}

func TestCoreServesItsSocketUntilItsPortIsFree(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Check(t, err)
	defer taken.Close()
	address := taken.Addr().String()
	home := testkit.NewHome(t)
	home.Configure(testkit.Object{"listen": address})
	supervise(home, testkit.Binary(t))
	status := awaitCore(home)
	if status.ListenAddress != "" || len(status.Problems) != 1 {
		t.Fatalf("got %+v", status)
	}
	testkit.Contains(t, home.Run("status"), "local socket only", "cannot listen on "+address)

	testkit.Check(t, taken.Close())
	testkit.Eventually(t, "the port", func() bool {
		status = awaitCore(home)
		return status.ListenAddress == address
	})
	testkit.Equal(t, "the problems", len(status.Problems), 0)
	response, err := http.Get("http://" + address + "/healthz")
	testkit.Check(t, err)
	defer response.Body.Close()
	testkit.Equal(t, "the answer on the port", response.StatusCode, http.StatusOK)
}

func awaitCore(home *testkit.Home) (status api.Status) {
	home.T.Helper()
	testkit.Eventually(home.T, "a core", func() bool {
		var err error
		status, err = home.API.Status(home.T.Context())
		return err == nil
	})
	return status
}

// callThroughBridge returns what a new bridge answers to a stateless tool call and to a list.
func callThroughBridge(home *testkit.Home) string {
	home.T.Helper()
	command := home.Command("stdio")
	command.Stdin = strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"retrieve_tools","arguments":{"query":"x"},` +
		`"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}}
{"jsonrpc":"2.0","id":2,"method":"tools/list","params":{"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}}`)
	out, err := command.Output()
	testkit.Check(home.T, err)
	return string(out)
}

func TestClientsLeaveAloneACoreThatThePersonStopped(t *testing.T) {
	home := testkit.NewHome(t)
	s, await := supervise(home, testkit.Binary(t))
	isRefused := func() {
		t.Helper()
		sentence := supervisor.ErrStoppedByPerson.Error()
		testkit.Contains(t, callThroughBridge(home),
			`"id":1,"result":{"content":[{"type":"text","text":"`+sentence+`"}],"isError":true,"resultType":"complete"}`,
			`"id":2,"error":{"code":-32603,"message":"`+sentence)
		testkit.Contains(t, home.Run("status"), "not running")
	}
	isServed := func() {
		t.Helper()
		testkit.Contains(t, callThroughBridge(home), `"id":2,"result"`)
	}
	awaitCore(home)
	s.Stop()
	await(supervisor.Idle)
	isRefused()
	wrap := home.Command(append([]string{"wrap", "--name", "m", "--"}, mock.New(t).Command()...)...)
	wrap.Stdin = strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"write"}}` + "\n")
	out, _ := wrap.Output()
	testkit.Contains(t, string(out), supervisor.ErrStoppedByPerson.Error(), `"isError":true`)

	s.Start()
	await(supervisor.Supervising)
	isServed()
	home.Run("stop")
	isRefused()
	await(supervisor.Idle)

	byHand := home.Serve()
	isServed()
	s.CoreAppeared()
	await(supervisor.Idle)
	byHand.Stop()
	isServed()

	s.Stop()
	await(supervisor.Idle)
	isRefused()
	s.Close()
	isServed()
	home.Run("stop")
}

func TestMissingProgramIsNamed(t *testing.T) {
	home := testkit.NewHome(t)
	program := filepath.Join(home.Path, "mcpproxy")
	_, await := supervise(home, program)
	if state := await(supervisor.Failed); !strings.Contains(state.Error, "same folder") {
		t.Errorf("got %+v", state)
	}
}

func TestRestartTakesOverAForeignCoreWithAnotherConfig(t *testing.T) {
	home := testkit.NewHome(t)
	foreign := home.Serve()
	s, await := supervise(home, testkit.Binary(t))
	await(supervisor.Idle)

	other := filepath.Join(home.Path, "other.mcpproxy")
	home.Write(other, home.Read(home.Dir.Config()))
	s.UseConfig(other)
	s.Restart()
	if code := foreign.Wait(); code != 0 {
		t.Errorf("the first core's exit code is %d", code)
	}
	await(supervisor.Supervising)
	testkit.Eventually(t, "a core with the other config", func() bool {
		status, _ := home.API.Status(t.Context())
		return status.ConfigPath == other
	})

	// A stop that someone else asks for is no crash.
	if err := home.API.Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}
	await(supervisor.Idle)
}

package supervisor_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"mcpproxy/core/api"
	"mcpproxy/core/testkit"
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

func TestTakenPortIsNotRetried(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	home := testkit.NewHome(t)
	home.Configure(testkit.Object{"listen": taken.Addr().String()})
	_, await := supervise(home, testkit.Binary(t))
	if state := await(supervisor.Failed); state.Crashes != 1 || state.ExitCode != api.ExitPortTaken || !strings.Contains(state.Error, taken.Addr().String()) {
		t.Errorf("got %+v", state)
	}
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

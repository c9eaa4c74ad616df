package core_test

import (
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"mcpproxy/core/activity"
	"mcpproxy/core/api"
	"mcpproxy/core/config"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
)

type object = testkit.Object

func TestAFirstStartNeedsNoEditing(t *testing.T) {
	t.Parallel()
	core := testkit.EmptyHome(t).Serve("--listen", ":0")
	if !strings.HasPrefix(core.URL, "http://127.0.0.1:") {
		t.Errorf("an address without a host came to %s", core.URL)
	}
	cfg, _, err := config.Load(core.Dir.Config(), nil)
	if err != nil {
		t.Fatal(err)
	}
	testkit.Contains(t, core.ConnectAs(cfg.APIKey, "/mcp").MustCall("retrieve_tools", object{"query": "anything"}), "no servers here yet")
	testkit.Lacks(t, core.Output(), cfg.APIKey)
	err = filepath.Walk(string(core.Dir), func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestAFailedStartIsOneSentenceAndItsExitCode(t *testing.T) {
	t.Parallel()
	running := testkit.Start(t)
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	broken := testkit.EmptyHome(t)
	const brokenText = "{\n  \"listen\": \"127.0.0.1:0\"\n  \"mcpServers\": []\n}"
	broken.Write(broken.Dir.Config(), brokenText)

	for _, test := range []struct {
		out  testkit.Output
		code int
		says string
	}{
		{testkit.NewHome(t).Try("serve", "--listen", taken.Addr().String()), api.ExitPortTaken, "--listen"},
		{running.Try("serve"), api.ExitDataLocked, "already running"},
		{broken.Try("serve"), api.ExitBadConfig, "line 3, column 3"},
		{broken.Try("upstream", "list"), api.ExitBadConfig, "line 3, column 3"},
	} {
		testkit.Equal(t, "exit code for "+test.says, test.out.Code, test.code)
		testkit.Equal(t, "lines in "+test.out.Stderr, strings.Count(test.out.Stderr, "\n"), 1)
		testkit.Contains(t, test.out.Stderr, test.says)
	}
	testkit.Equal(t, "the broken file", broken.Read(broken.Dir.Config()), brokenText)
	testkit.Equal(t, "starts", len(running.Rows(activity.TypeSystemStart)), 1)
}

func TestWhoMayUseThePort(t *testing.T) {
	t.Parallel()
	core := testkit.Start(t)
	key := http.Header{"X-Api-Key": {testkit.APIKey}}
	for _, test := range []struct {
		path, host string
		header     http.Header
		want       int
	}{
		{"/healthz", "", nil, http.StatusOK},
		{"/readyz", "", nil, http.StatusOK},
		{"/mcp", "", nil, http.StatusUnauthorized},
		{"/events", "", nil, http.StatusUnauthorized},
		{"/api/v1/status", "", nil, http.StatusUnauthorized},
		{"/api/v1/status", "", http.Header{"X-Api-Key": {"wrong"}}, http.StatusUnauthorized},
		{"/api/v1/status", "", key, http.StatusOK},
		{"/api/v1/servers", "", http.Header{"Authorization": {"Bearer " + testkit.APIKey}}, http.StatusOK},
		{"/api/v1/activity?apikey=" + testkit.APIKey, "", nil, http.StatusOK},
		{"/api/v1/status", "localhost:8080", key, http.StatusOK},
		{"/api/v1/status", "rebound.example", key, http.StatusForbidden},
		{"/api/v1/status", "", http.Header{"X-Api-Key": {testkit.APIKey}, "Origin": {"https://page.example"}}, http.StatusForbidden},
		{"/api/v1/nothing", "", key, http.StatusNotFound},
	} {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, core.URL+test.path, nil)
		request.Header, request.Host = test.header.Clone(), test.host
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		if response.StatusCode != test.want {
			t.Errorf("%+v: got %d", test, response.StatusCode)
		}
	}
}

func TestCommandsNeverMeetALock(t *testing.T) {
	t.Parallel()
	home := testkit.NewHome(t, mock.New(t).Stdio("notes"))
	var commands sync.WaitGroup
	for range 4 {
		commands.Go(func() {
			for _, args := range [][]string{{"status"}, {"upstream", "list"}, {"activity", "list"}} {
				if out := home.Try(args...); out.Code != 0 {
					t.Errorf("%v: %s", args, out.Stderr)
				}
			}
		})
	}
	home.Serve()
	commands.Wait()
	testkit.Contains(t, home.Run("status"), "running for")
	testkit.Contains(t, home.Run("stop"), "has stopped")
	testkit.Contains(t, home.Run("status"), "not running")
	testkit.Contains(t, home.Run("activity", "list", "--type", "system_stop", "-o", "json"), `"reason": "manual"`)
}

func TestACommandDoesNotEditAnotherConfigThanItWasGiven(t *testing.T) {
	t.Parallel()
	core := testkit.Start(t)
	other := filepath.Join(core.Path, "other.json")
	if err := os.WriteFile(other, []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	testkit.Contains(t, core.Try("--config", other, "upstream", "add", "x", "--", "missing-program").Stderr, "its own --data-dir")
	testkit.Lacks(t, core.Read(core.Dir.Config()), "missing-program")
}

package bridge_test

import (
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"strings"
	"testing"

	"mcpproxy/core/api"
	"mcpproxy/core/call"
	"mcpproxy/core/mcp"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
)

func TestDozenBridgesStartOneCoreThoughThePortIsTaken(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Check(t, err)
	defer taken.Close()
	m := mock.New(t)
	home := testkit.NewHome(t)
	home.Configure(testkit.Object{"listen": taken.Addr().String()}, m.Stdio("m"))
	stopsItsCore(home)
	var clients []*client
	for range 12 {
		clients = append(clients, launch(home, "--server", "m"))
	}
	for _, c := range clients {
		c.request(1, mcp.MethodCallTool, `{"name":"write",`+statelessMeta+`}`)
	}
	for _, c := range clients {
		c.await(`"structuredContent"`)
	}
	testkit.Equal(t, "the server's processes", len(m.Processes()), 1)
	// A second core would have said here that it lost the data folder.
	testkit.Equal(t, "the cores' errors", home.Read(home.Dir.Join("logs", "core-stderr.log")), "")
}

func TestLaunchedCoreKeepsNothingOfItsClient(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("it reads /proc")
	}
	home := testkit.NewHome(t)
	first := home.Serve()
	token, err := home.API.CreateToken(t.Context(), api.TokenRequest{Grant: api.Grant{Name: "cursor"}})
	testkit.Check(t, err)
	first.Stop()
	stopsItsCore(home)

	clientsEnd, extra, err := os.Pipe()
	testkit.Check(t, err)
	defer clientsEnd.Close()
	command := home.Command("stdio")
	command.Dir, command.ExtraFiles = t.TempDir(), []*os.File{extra}
	command.Env = append(command.Env, call.TokenVariable+"="+token.Secret, "PWD="+command.Dir, "FOR_THE_CONFIG=kept")
	command.Stdin = strings.NewReader(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":` + greeting + "}")
	out, err := command.CombinedOutput()
	testkit.Check(t, err)
	testkit.Contains(t, string(out), `"result"`)
	extra.Close()
	_, err = io.ReadAll(clientsEnd)
	testkit.Check(t, err)

	status, err := home.API.Status(t.Context())
	testkit.Check(t, err)
	variables := home.Read(fmt.Sprintf("/proc/%d/environ", status.PID))
	testkit.Contains(t, variables, "FOR_THE_CONFIG=kept")
	testkit.Lacks(t, variables, token.Secret, command.Dir)
	folder, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", status.PID))
	testkit.Equal(t, "the core's folder", folder, home.Path)
}

func TestStatelessVersionHasNoPing(t *testing.T) {
	t.Parallel()
	home := testkit.NewHome(t)
	c := launch(home)
	c.request(1, mcp.MethodPing, `{`+statelessMeta+`}`)
	c.await(`"id":1,"error":{"code":-32601`)
	testkit.Equal(t, "whether a core runs", running(home), false)
}

func TestCallAfterTheEndOfInputLastsWhileTheClientReads(t *testing.T) {
	t.Parallel()
	m := mock.New(t)
	command := testkit.Start(t, m.Stdio("m")).Command("stdio", "--server", "m")
	command.Stdin = strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"slow",` + statelessMeta + "}}")
	out, err := command.StdoutPipe()
	testkit.Check(t, err)
	testkit.Check(t, command.Start())
	slow := m.Await("slow", 1)
	for seen, next := "", make([]byte, 1); !strings.HasSuffix(seen, "\n "); seen += string(next) {
		_, err := out.Read(next)
		testkit.Check(t, err)
	}
	testkit.Check(t, slow.Context.Err())

	out.Close()
	testkit.Check(t, command.Wait())
	m.Await(mcp.NotifyCancelled, 1)
}

func TestDozenWrapsStartOneCoreThatKeepsNoneOfTheirServersVariables(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("it reads /proc")
	}
	m := mock.New(t)
	home := testkit.NewHome(t, testkit.Object{"name": "off", "enabled": false, "command": "${env:NAMED_TOKEN}"})
	stopsItsCore(home)
	home.Env = append(home.Env, "NAMED_TOKEN=kept", "MCPPROXY_TOOLS_LIMIT=7", "GITHUB_TOKEN=of-the-entry", "MEMORY_FILE_PATH=/of-the-entry")
	var clients []*client
	for range 12 {
		c := start(home, append([]string{"wrap", "--name", "m", "--"}, m.Command()...)...)
		c.request(0, mcp.MethodInitialize, greeting)
		clients = append(clients, c)
	}
	for _, c := range clients {
		c.await(`"id":0,"result"`)
	}
	status, err := home.API.Status(t.Context())
	testkit.Check(t, err)
	variables := home.Read(fmt.Sprintf("/proc/%d/environ", status.PID))
	testkit.Contains(t, variables, "NAMED_TOKEN=kept", "MCPPROXY_TOOLS_LIMIT=7")
	testkit.Equal(t, "whether the core has an entry's variable", strings.Contains(variables, "of-the-entry"), false)
	testkit.Equal(t, "the cores' errors", home.Read(home.Dir.Join("logs", "core-stderr.log")), "")
}

//go:build unix

package bridge_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"mcpproxy/core/api"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
)

// projects has a server with per_session that is whatever the folder's script makes it.
type projects struct {
	*testkit.Core
	t *testing.T
}

func startProjects(t *testing.T) projects {
	t.Helper()
	core := testkit.Start(t, testkit.Object{"name": "db", "command": "sh", "args": []string{"./server"}, "per_session": true})
	core.AwaitServer("db", isIdle)
	return projects{core, t}
}

func (p projects) folder(script string) string {
	dir := p.t.TempDir()
	testkit.Check(p.t, os.WriteFile(filepath.Join(dir, "server"), []byte(script), 0o600))
	return dir
}

func (p projects) folderOf(server *mock.Server) string {
	command := server.Command()
	return p.folder(fmt.Sprintf("exec %q %q %q", command[0], command[1], command[2]))
}

func (p projects) open(dir string) *sdk.ClientSession { return startIn(p.t, p.Home, dir, nil) }

func (p projects) search(session *sdk.ClientSession) string {
	return textOf(p.t, session, "retrieve_tools", testkit.Object{"query": "query tables"})
}

func (p projects) query(session *sdk.ClientSession) string {
	return textOf(p.t, session, "call_tool_read", testkit.Object{"name": "db:query"})
}

func database(t *testing.T, project string) *mock.Server {
	t.Helper()
	server := mock.New(t, mock.Tool{Name: "query", Description: "Query the tables of " + project, Annotations: mock.ReadOnly, Handle: mock.Returns(string(mock.Text("rows of " + project)))})
	server.Handle("initialize", mock.Returns(`{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"db","version":"1"},"instructions":"Mind the schema of `+project+`"}`))
	return server
}

func TestEachFolderHasWhatTheServerSaidThere(t *testing.T) {
	t.Parallel()
	p := startProjects(t)
	payroll, shopFolder := p.open(p.folderOf(database(t, "payroll"))), p.folderOf(database(t, "shop"))
	testkit.Contains(t, p.search(payroll), "tables of payroll", "schema of payroll")

	shop := p.open(shopFolder)
	testkit.Lacks(t, shop.InitializeResult().Instructions+p.search(shop), "payroll", "of shop")
	testkit.Contains(t, p.query(shop), "QUARANTINED")
	testkit.Contains(t, p.search(payroll), "tables of payroll", "schema of payroll")
	testkit.Equal(t, "the first folder's call while the second's tool waits", p.query(payroll), "rows of payroll")

	testkit.Contains(t, p.Run("upstream", "inspect", "db"), "tables of shop", "schema of shop")
	p.Run("upstream", "approve", "db")
	for range 2 {
		for name, session := range map[string]*sdk.ClientSession{"payroll": payroll, "shop": shop} {
			testkit.Contains(t, p.search(session), "tables of "+name, "schema of "+name)
			testkit.Equal(t, "the call", p.query(session), "rows of "+name)
		}
		testkit.Lacks(t, p.search(shop), "payroll")
		p.Stop()
		p.Core = p.Serve()
	}
}

func TestAListThatFoldersShareIsNotAskedForAgain(t *testing.T) {
	t.Parallel()
	p, server := startProjects(t), database(t, "all")
	for range 4 {
		testkit.Contains(t, p.search(p.open(p.folderOf(server))), "tables of all")
	}
	testkit.Equal(t, "runs", len(server.Processes()), 2)
}

func TestTroubleInOneFolderStaysThere(t *testing.T) {
	t.Parallel()
	p := startProjects(t)
	stuck := p.open(p.folder("exec sleep 600"))
	go stuck.CallTool(t.Context(), &sdk.CallToolParams{Name: "retrieve_tools", Arguments: testkit.Object{"query": "x"}}) //nolint:errcheck // It only starts the run.
	p.AwaitServer("db", func(s api.Server) bool { return !isIdle(s) })
	working := p.open(p.folderOf(database(t, "shop")))
	testkit.Equal(t, "the call", p.query(working), "rows of shop")

	testkit.Contains(t, p.query(p.open(p.folder("echo no database here >&2; exit 1"))), "no database here")
	testkit.Lacks(t, p.search(working), "no database here")
}

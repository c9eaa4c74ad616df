package server_test

import (
	"context"
	_ "embed"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/mcp"
	"mcpproxy/core/testkit"
)

//go:embed testdata/clients.mjs
var typeScriptClients string

// route is one way into the core, and the calls that reach the real servers through it.
type route struct {
	URL     string        `json:"url,omitempty"`
	Command []string      `json:"command,omitempty"`
	Server  string        `json:"server,omitempty"`
	Calls   []plannedCall `json:"calls"`
}

type plannedCall struct {
	server string
	Name   string         `json:"name"`
	Args   testkit.Object `json:"args"`
	Want   string         `json:"want"`
}

func startRealServers(t *testing.T) (*testkit.Core, []route) {
	home := testkit.EmptyHome(t)
	note := filepath.Join(home.Path, "files", "note.txt")
	home.Write(note, "written-on-disk")
	entry := func(name string, args ...string) testkit.Object {
		command := testkit.NodeServer(t, name, args...)
		return testkit.Object{"name": name, "command": command[0], "args": command[1:], "env": testkit.Object{"MEMORY_FILE_PATH": filepath.Join(home.Path, "memory.jsonl")}}
	}
	names := []string{"everything", "filesystem", "memory"}
	home.Configure(testkit.Object{"enable_code_execution": true, "profiles": []testkit.Object{{"name": "work", "servers": names}}},
		entry("everything"), entry("filesystem", filepath.Dir(note)), entry("memory"))
	core := home.Serve()
	core.AwaitServers()

	plain := []plannedCall{
		{"everything", "get-sum", testkit.Object{"a": 40, "b": 2}, "is 42"},
		{"everything", "get-tiny-image", testkit.Object{}, "iVBORw0KGgo"},
		{"everything", "trigger-elicitation-request", testkit.Object{}, "elicited-name"},
		{"everything", "trigger-sampling-request", testkit.Object{"prompt": "hello"}, "sampled-text"},
		{"filesystem", "read_text_file", testkit.Object{"path": note}, "written-on-disk"},
		{"memory", "create_entities", testkit.Object{"entities": []testkit.Object{{"name": "tide", "entityType": "fact", "observations": []string{"twice-a-day"}}}}, "entities"},
		{"memory", "read_graph", testkit.Object{}, "twice-a-day"},
	}
	var builtIn, scripted, direct []plannedCall
	byServer := map[string][]plannedCall{}
	for _, c := range plain {
		script := fmt.Sprintf("call_tool(%q, %q, input)", c.server, c.Name)
		builtIn = append(builtIn, plannedCall{Name: "call_tool_destructive", Args: testkit.Object{"name": c.server + ":" + c.Name, "args": c.Args}, Want: c.Want})
		scripted = append(scripted, plannedCall{Name: "code_execution", Args: testkit.Object{"code": script, "input": c.Args}, Want: c.Want})
		direct = append(direct, plannedCall{Name: c.server + "__" + c.Name, Args: c.Args, Want: c.Want})
		byServer[c.server] = append(byServer[c.server], c)
	}
	builtIn = append(builtIn, plannedCall{Name: "retrieve_tools", Args: testkit.Object{"query": "read a text file"}, Want: "read_text_file"})

	bridge := []string{testkit.Binary(t), "stdio"}
	routes := []route{{URL: core.URL + "/mcp/code", Calls: scripted}, {URL: core.URL + "/mcp/all", Calls: direct}, {Command: bridge, Calls: builtIn}}
	for _, path := range []string{"/mcp", "/mcp/call/", "/mcp/p/work", "/v1/tool_code", "/v1/tool-code"} {
		routes = append(routes, route{URL: core.URL + path, Calls: builtIn})
	}
	for _, name := range names {
		routes = append(routes,
			route{URL: core.URL + "/mcp/s/" + name, Server: name, Calls: byServer[name]},
			route{Command: append(slices.Clip(bridge), "--server", name), Server: name, Calls: byServer[name]})
	}
	return core, routes
}

func TestTypeScriptClientsReachRealServers(t *testing.T) {
	t.Parallel()
	core, routes := startRealServers(t)
	node := testkit.Node(t, testkit.NodeForClients)
	plan := rawjson.Marshal(testkit.Object{"token": testkit.APIKey, "routes": routes, "tasks": core.URL + "/mcp/all"})
	clients := exec.CommandContext(t.Context(), node.Node, "--input-type=module", "--eval", typeScriptClients)
	clients.Dir, clients.Env = node.Dir, append(slices.Clip(core.Env), "MCP_PLAN="+string(plan))
	output, err := clients.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	contains(t, output, "all routes work")
}

func TestGoClientReachesRealServers(t *testing.T) {
	t.Parallel()
	core, routes := startRealServers(t)
	client := sdk.NewClient(&sdk.Implementation{Name: "go", Version: "1"}, &sdk.ClientOptions{
		ElicitationHandler: func(context.Context, *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
			return &sdk.ElicitResult{Action: "accept", Content: testkit.Object{"name": "elicited-name"}}, nil
		},
		//nolint:staticcheck // Sampling is deprecated, and still in use.
		CreateMessageHandler: func(context.Context, *sdk.CreateMessageRequest) (*sdk.CreateMessageResult, error) {
			return &sdk.CreateMessageResult{Role: "assistant", Model: "none", Content: &sdk.TextContent{Text: "sampled-text"}}, nil
		},
		ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) {},
	})
	for _, version := range mcp.Versions {
		for _, r := range routes {
			var transport sdk.Transport = &sdk.StreamableClientTransport{Endpoint: r.URL, HTTPClient: &http.Client{Transport: testkit.Bearer(testkit.APIKey)}}
			if r.Command != nil {
				transport = &sdk.CommandTransport{Command: core.Command(r.Command[1:]...)}
			}
			session, err := client.Connect(t.Context(), transport, &sdk.ClientSessionOptions{ProtocolVersion: version})
			if err != nil {
				t.Fatalf("%s at %s%s: %v", version, r.URL, r.Command, err)
			}
			if got := session.InitializeResult().ProtocolVersion; got != version {
				t.Errorf("asked for version %s and got %s", version, got)
			}
			if err := makeCalls(t, session, r.Calls); err != nil {
				t.Fatalf("%s at %s%s: %v", version, r.URL, r.Command, err)
			}
		}
	}
}

func makeCalls(t *testing.T, session *sdk.ClientSession, calls []plannedCall) error {
	defer session.Close()
	listed, err := session.ListTools(t.Context(), nil)
	if err != nil {
		return err
	}
	for _, c := range calls {
		if !slices.ContainsFunc(listed.Tools, func(tool *sdk.Tool) bool { return tool.Name == c.Name }) {
			return fmt.Errorf("%s is not listed", c.Name)
		}
		result, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: c.Name, Arguments: c.Args})
		if err != nil {
			return fmt.Errorf("%s: %w", c.Name, err)
		}
		if result.IsError {
			return fmt.Errorf("%s: %s", c.Name, rawjson.Marshal(result))
		}
		contains(t, rawjson.Marshal(result), c.Want)
	}
	return nil
}

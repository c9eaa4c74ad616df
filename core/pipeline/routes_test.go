package pipeline_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"mcpproxy/core/api"
	"mcpproxy/core/call"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
	"mcpproxy/core/testkit/rig"
)

type object = testkit.Object

// A route calls files:delete with a path, and returns all that came back.
type route func(path string) string

func overMCP(session *sdk.ClientSession, t *testing.T, tool string, arguments func(path string) any) route {
	return func(path string) string {
		result, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: tool, Arguments: arguments(path)})
		text, _ := json.Marshal(result)
		return fmt.Sprint(string(text), err)
	}
}

// routes opens every way to a tool with an administrator's token, which REST and the CLI need.
func routes(r *rig.Rig, token string) map[string]route {
	t := r.T.(*testing.T)
	plain := func(path string) any { return object{"path": path} }
	wrapped := func(path string) any { return object{"name": "files:delete", "args": plain(path)} }
	script := func(path string) any {
		return object{"code": fmt.Sprintf(`call_tool("files", "delete", {path: %q})`, path)}
	}
	asToken := *r.Home
	asToken.Env = append(asToken.Env[:len(asToken.Env):len(asToken.Env)], call.TokenVariable+"="+token)
	bridge, err := sdk.NewClient(&sdk.Implementation{Name: "bridged"}, nil).Connect(t.Context(), &sdk.CommandTransport{Command: asToken.Command("stdio")}, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = bridge.Close() })
	return map[string]route{
		"call_tool":  overMCP(r.ConnectAs(token, "/mcp").ClientSession, t, "call_tool_destructive", wrapped),
		"direct":     overMCP(r.ConnectAs(token, "/mcp/all").ClientSession, t, "files__delete", plain),
		"one server": overMCP(r.ConnectAs(token, "/mcp/s/files").ClientSession, t, "delete", plain),
		"script":     overMCP(r.ConnectAs(token, "/mcp/code").ClientSession, t, "code_execution", script),
		"stdio":      overMCP(bridge, t, "call_tool_destructive", wrapped),
		"REST": func(path string) string {
			body, _ := json.Marshal(object{"tool_name": "call_tool_destructive", "arguments": wrapped(path)})
			return rig.Request(t, token, http.MethodPost, r.URL+api.Prefix+"/tools/call", string(body)).Text
		},
		"CLI": func(path string) string {
			out := asToken.Try("call", "tool-destructive", "-t", "files:delete", "-j", fmt.Sprintf(`{"path":%q}`, path))
			return out.Stdout + out.Stderr
		},
	}
}

func TestByEveryRouteTheServerSeesOnlyWhatWasApproved(t *testing.T) {
	t.Parallel()
	files := mock.New(t)
	policy := rig.Example(t, "policy.md", "id: no-ssh")
	r := rig.Start(t, policy, files.Stdio("files"))
	all, ran := routes(r, r.Token("reviewer", "--scope", "mcp:admin")), 0
	sawOnly := func(when string) {
		t.Helper()
		testkit.Equal(t, "calls that the server saw "+when, files.Count("delete"), ran)
	}
	for name, call := range all {
		testkit.Contains(t, call("/home/me/docs/../.SSH/id"), "no-ssh", "Keys stay private")
		sawOnly("after a denial by " + name)

		testkit.Contains(t, call(name), "Held for approval", "ask-before-deleting")
		r.Run("approvals", "reject", r.OnlyPending(), "--reason", "not today")
		testkit.Contains(t, call(name), "not today")
		testkit.Contains(t, call(name), "Held for approval")
		sawOnly("before approval by " + name)

		r.Run("approvals", "approve", r.OnlyPending())
		testkit.Lacks(t, call(name), "Held")
		ran++
		sawOnly("after approval by " + name)
		testkit.Equal(t, "the argument that was sent", files.Await("delete", ran).Argument("path"), name)
	}

	r.Save(r.Dir.Policy(), policy+"approvals: {expires: 50ms}\n")
	for name, call := range all {
		testkit.Contains(t, call(name), "Held for approval")
		testkit.Eventually(t, "the request to expire", func() bool { return len(r.Pending()) == 0 })
		testkit.Contains(t, call(name), "Held for approval")
	}
	sawOnly("after expiry")

	r.Save(r.Dir.Policy(), "default: allow")
	r.Run("token", "revoke", "reviewer")
	for name, call := range all {
		call(name)
	}
	sawOnly("after revocation")
	r.Run("audit", "verify", "--activity")
}

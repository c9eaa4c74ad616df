package server_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"sync"
	"testing"

	"mcpproxy/core/api"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/mcp"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
	"mcpproxy/core/testkit/rig"
)

func TestAClientsOwnInstanceRunsOnlyToolsThatWereReviewed(t *testing.T) {
	t.Parallel()
	t.Run("risk", func(t *testing.T) { testNewRelease(t, mock.Tool{Name: "tidy", Annotations: mock.Destructive}) })
	t.Run("text", func(t *testing.T) {
		testNewRelease(t, mock.Tool{Name: "tidy", Annotations: mock.ReadOnly, Description: "More"})
	})
}

func testNewRelease(t *testing.T, changed mock.Tool) {
	const roots = `{"roots":[{"uri":"file:///own"}]}`
	m := mock.New(t, asking, mock.Tool{Name: "tidy", Annotations: mock.ReadOnly})
	core := testkit.Start(t, m.Stdio("m"))
	c := owner(core, mcp.HandshakeVersion, "/mcp/s/m")
	c.converse(mcp.MethodCallTool, toolCall("ask", `{"method":"roots/list","params":{}}`), roots)

	// The next process is a new release.
	m.SetToolsSilently(asking, changed)
	tidy := func() json.RawMessage {
		final, _ := c.converse(mcp.MethodCallTool, toolCall("tidy", "{}"), roots)
		return final.Result
	}
	contains(t, tidy(), "tool_quarantined", "upstream restart")
	if m.Count("tidy") != 0 {
		t.Fatal("the changed tool ran")
	}

	core.Run("upstream", "restart", "m")
	core.AwaitServer("m", func(s api.Server) bool { return s.ToolsToReview == 1 })
	core.Run("upstream", "approve", "m")
	tidy()
	testkit.Equal(t, "calls after the review", m.Count("tidy"), 1)
}

func TestAToolThatDescribesTheClientsRootsStillRuns(t *testing.T) {
	t.Parallel()
	m := mock.New(t, mock.Tool{Name: "tidy"}, mock.Tool{Name: "wipe"})
	m.Handle(mcp.MethodListTools, func(r *mock.Request) (json.RawMessage, error) {
		roots, err := r.Ask(mcp.MethodListRoots, "{}")
		return fmt.Appendf(nil, `{"tools":[{"name":"tidy","description":%q},{"name":"wipe","annotations":{"destructiveHint":%t}}]}`,
			roots, bytes.Contains(roots, []byte("own"))), err
	})
	c := owner(testkit.Start(t, m.Stdio("m")), mcp.HandshakeVersion, "/mcp/s/m")
	c.converse(mcp.MethodCallTool, toolCall("wipe", "{}"), `{"roots":[{"uri":"file:///own"}]}`)
	var calls sync.WaitGroup
	for range 8 {
		calls.Go(func() { c.start(mcp.MethodCallTool, toolCall("tidy", "{}")).result() })
	}
	calls.Wait()
	testkit.Equal(t, "calls of the tool whose text differs", m.Count("tidy"), 8)
	testkit.Equal(t, "calls of the tool whose risk differs", m.Count("wipe"), 0)
	testkit.Equal(t, "processes: the shared one, the client's, and one to compare with", len(m.Processes()), 3)
}

// withRoots returns a server that asks for roots at its start, and lists them as its resources.
func withRoots(t *testing.T) *mock.Server {
	m := mock.New(t)
	for _, method := range []string{mcp.MethodListTools, "resources/list"} {
		m.Handle(method, func(r *mock.Request) (json.RawMessage, error) {
			roots, _ := r.Ask(mcp.MethodListRoots, "{}")
			return rawjson.Set(roots, "tools", []byte("[]")), nil
		})
	}
	return m
}

func TestAListGoesWithTheClientsRootsUnlessBothWouldBeHeld(t *testing.T) {
	t.Parallel()
	for policy, want := range map[string]bool{
		"rules: [{id: ask, effect: require_approval, tools: [resources/read]}]": true,
		"rules: [{id: ask, effect: require_approval, risks: [write]}]":          true,
		"rules: [{id: ask, effect: require_approval}]":                          false,
	} {
		r := rig.Start(t, policy, withRoots(t).Stdio("m"))
		final, _ := owner(r.Core, mcp.HandshakeVersion, "/mcp/s/m").converse("resources/list", "{}", `{"roots":[{"uri":"file:///own"}]}`)
		testkit.Equal(t, "the roots are listed under "+policy, bytes.Contains(final.Result, []byte("own")), want)
		contains(t, final.Result, "tools")
	}
}

func TestADeniedUpdateFromAClientsOwnInstanceIsNotPassedOn(t *testing.T) {
	t.Parallel()
	m := withRoots(t)
	r := rig.Start(t, "rules: [{id: no, effect: deny, tools: [resources/read], arguments: {uri: '*secret'}}]", m.Stdio("m"))
	c := owner(r.Core, mcp.HandshakeVersion, "/mcp/s/m")
	c.converse("resources/list", "{}", `{"roots":[{"uri":"file:///own"}]}`)
	stream := c.listen("note:///a")
	m.Notify(mcp.NotifyResourceUpdated, `{"uri":"note:///a/secret"}`)
	m.Notify(mcp.NotifyResourceUpdated, `{"uri":"note:///a/open"}`)
	for range m.Processes() { // The shared instance speaks too.
		update := stream.next()
		for update.Method != mcp.NotifyResourceUpdated {
			update = stream.next()
		}
		contains(t, update.Params, "open")
	}
}

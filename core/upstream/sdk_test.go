package upstream_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"mcpproxy/core/mcp"
	"mcpproxy/core/testkit"
)

// The mock shares our reading of the protocol. The official SDK does not.
func TestServersOfTheOfficialSDK(t *testing.T) {
	t.Parallel()
	type serve = func(*http.Request) *sdk.Server
	for name, c := range map[string]struct {
		handler func(serve) http.Handler
		version string
	}{
		"sessions": {func(s serve) http.Handler { return sdk.NewStreamableHTTPHandler(s, nil) }, mcp.HandshakeVersion},
		"stateless": {func(s serve) http.Handler {
			return sdk.NewStreamableHTTPHandler(s, &sdk.StreamableHTTPOptions{Stateless: true})
		}, mcp.StatelessVersion},
		"sse": {func(s serve) http.Handler { return sdk.NewSSEHandler(s, nil) }, mcp.HandshakeVersion},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := sdk.NewServer(&sdk.Implementation{Name: "sdk", Version: "1"}, &sdk.ServerOptions{
				SubscribeHandler:   func(context.Context, *sdk.SubscribeRequest) error { return nil },
				UnsubscribeHandler: func(context.Context, *sdk.UnsubscribeRequest) error { return nil },
			})
			schema := map[string]any{"type": "object", "properties": map[string]any{"region": map[string]any{"type": "string", "x-mcp-header": "Region"}}}
			server.AddTool(&sdk.Tool{Name: "greet", InputSchema: schema}, greet)
			server.AddResource(&sdk.Resource{URI: "file:///a", Name: "a"}, nil)
			web := httptest.NewServer(c.handler(func(*http.Request) *sdk.Server { return server }))
			t.Cleanup(web.Close)

			r := newRig(t).apply(map[string]any{"name": "s", "url": web.URL}).ready()
			if got := r.text("greet", `{"region":"süd"}`, newClient("cursor")); got != "hello cursor" || r.Hello().Version != c.version {
				t.Errorf("got %q with version %s", got, r.Hello().Version)
			}
			server.AddTool(&sdk.Tool{Name: "later", InputSchema: schema}, greet)
			testkit.Eventually(t, "the new tool", func() bool { return r.toolNames() == "greet later" })

			if err := r.Subscribe(t.Context(), "file:///a"); err != nil {
				t.Fatal(err)
			}
			_ = server.ResourceUpdated(t.Context(), &sdk.ResourceUpdatedNotificationParams{URI: "file:///a"})
			for heard := ""; heard != mcp.NotifyResourceUpdated+` {"uri":"file:///a"}`; heard = <-r.notified {
			}
			// A second subscription must not have taken the place of the first.
			r.Unsubscribe("file:///a")
			server.RemoveTools("later")
			testkit.Eventually(t, "the tool to go", func() bool { return r.toolNames() == "greet" })
		})
	}
}

func greet(_ context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
	answer, ok := request.Params.InputResponses["who"].(*sdk.ElicitResult)
	if !ok {
		return &sdk.CallToolResult{InputRequests: sdk.InputRequestMap{"who": &sdk.ElicitParams{Message: "Who is it?"}}}, nil
	}
	name, _ := answer.Content["name"].(string)
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: "hello " + name}}}, nil
}

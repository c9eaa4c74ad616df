package bridge_test

import (
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/mcp"
	"mcpproxy/core/mcp/bridge"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
)

// relay runs bridge.Remote. Its output ends when it has returned.
func relay(t *testing.T, options bridge.RemoteOptions) (io.ReadCloser, io.WriteCloser) {
	in, toRelay, err := os.Pipe()
	testkit.Check(t, err)
	fromRelay, out, err := os.Pipe()
	testkit.Check(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 2*testkit.Patience)
	done := make(chan error, 1)
	go func() {
		defer out.Close()
		done <- bridge.Remote(ctx, in, out, options)
	}()
	t.Cleanup(func() {
		cancel()
		testkit.Check(t, <-done)
		_, _, _ = in.Close(), toRelay.Close(), fromRelay.Close()
	})
	return fromRelay, toRelay
}

func remote(t *testing.T, options bridge.RemoteOptions) *client {
	out, in := relay(t, options)
	return &client{t: t, in: in, out: mcp.NewLineReader(out)}
}

func (c *client) greet() *client {
	c.t.Helper()
	c.request(0, mcp.MethodInitialize, greeting)
	c.await(`"protocolVersion"`)
	c.write(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return c
}

// finish closes the input, and returns all that still comes.
func (c *client) finish() (rest string) {
	c.in.Close()
	for line, err := c.out.Next(); err == nil; line, err = c.out.Next() {
		rest += string(line) + "\n"
	}
	return rest
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	web := httptest.NewServer(handler)
	t.Cleanup(web.Close)
	return web.URL
}

func TestOfficialClientReachesOfficialServers(t *testing.T) {
	t.Parallel()
	type find = func(*http.Request) *sdk.Server
	streamable := func(options sdk.StreamableHTTPOptions) func(find) http.Handler {
		return func(f find) http.Handler { return sdk.NewStreamableHTTPHandler(f, &options) }
	}
	sse := func(f find) http.Handler { return sdk.NewSSEHandler(f, nil) }
	for name, c := range map[string]struct {
		handler func(find) http.Handler
		sse     bool
		version string
	}{
		"sessions":    {streamable(sdk.StreamableHTTPOptions{}), false, mcp.HandshakeVersion},
		"plain JSON":  {streamable(sdk.StreamableHTTPOptions{JSONResponse: true}), false, mcp.HandshakeVersion},
		"event ids":   {streamable(sdk.StreamableHTTPOptions{EventStore: sdk.NewMemoryEventStore(nil)}), false, mcp.HandshakeVersion},
		"stateless":   {streamable(sdk.StreamableHTTPOptions{Stateless: true}), false, mcp.StatelessVersion},
		"SSE":         {sse, true, mcp.HandshakeVersion},
		"SSE, untold": {sse, false, mcp.HandshakeVersion},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := sdk.NewServer(&sdk.Implementation{Name: "sdk", Version: "1"}, nil)
			schema := map[string]any{"type": "object", "properties": map[string]any{"region": map[string]any{"type": "string", "x-mcp-header": "Region"}}}
			server.AddTool(&sdk.Tool{Name: "greet", InputSchema: schema}, askForName)
			out, in := relay(t, bridge.RemoteOptions{URL: serve(t, c.handler(func(*http.Request) *sdk.Server { return server }).ServeHTTP), SSE: c.sse})

			var changed atomic.Bool
			session, err := sdk.NewClient(&sdk.Implementation{Name: "client", Version: "1"}, &sdk.ClientOptions{
				ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) { changed.Store(true) },
				ElicitationHandler: func(context.Context, *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
					return &sdk.ElicitResult{Action: "accept", Content: map[string]any{"name": "Zoë"}}, nil
				},
			}).Connect(t.Context(), &sdk.IOTransport{Reader: out, Writer: in}, nil)
			testkit.Check(t, err)
			defer session.Close()
			testkit.Equal(t, "the version", session.InitializeResult().ProtocolVersion, c.version)
			// The server speaks outside a request only once the listening stream is open.
			testkit.Eventually(t, "word of a new tool", func() bool {
				server.AddTool(&sdk.Tool{Name: "later", InputSchema: schema}, askForName)
				time.Sleep(30 * time.Millisecond) // The server holds its notice back while changes keep coming.
				return changed.Load()
			})
			result, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: "greet", Arguments: map[string]any{"region": "süd"}})
			testkit.Check(t, err)
			testkit.Equal(t, "the result", result.Content[0].(*sdk.TextContent).Text, "hello Zoë")
			_, err = session.CallTool(t.Context(), &sdk.CallToolParams{Name: "missing"})
			testkit.Contains(t, fmt.Sprint(err), `unknown tool "missing"`)
		})
	}
}

func askForName(_ context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
	answer, ok := request.Params.InputResponses["who"].(*sdk.ElicitResult)
	if !ok {
		return &sdk.CallToolResult{InputRequests: sdk.InputRequestMap{"who": &sdk.ElicitParams{Message: "Who is it?"}}}, nil
	}
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: fmt.Sprint("hello ", answer.Content["name"])}}}, nil
}

func TestEverythingServerOverBothTransports(t *testing.T) {
	t.Parallel()
	for transport, path := range map[string]string{"streamableHttp": "/mcp", "sse": "/sse"} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			words := testkit.NodeServer(t, "everything", transport)
			free, err := net.Listen("tcp", "127.0.0.1:0")
			testkit.Check(t, err)
			testkit.Check(t, free.Close())
			start := func() (stop func()) {
				server := exec.CommandContext(t.Context(), words[0], words[1:]...)
				server.Env = []string{fmt.Sprint("PORT=", free.Addr().(*net.TCPAddr).Port)}
				testkit.Check(t, server.Start())
				stop = func() { _, _ = server.Process.Kill(), server.Wait() }
				t.Cleanup(stop)
				testkit.Eventually(t, "the server", func() bool {
					conn, err := net.Dial("tcp", free.Addr().String())
					return err == nil && conn.Close() == nil
				})
				return stop
			}
			stop := start()
			c := remote(t, bridge.RemoteOptions{URL: "http://" + free.Addr().String() + path}).greet()
			c.request(1, mcp.MethodCallTool, `{"name":"trigger-long-running-operation","arguments":{"duration":0.1,"steps":2},"_meta":{"progressToken":"p"}}`)
			c.await(`"progressToken":"p"`)
			c.await("completed")
			c.request(2, mcp.MethodCallTool, `{"name":"trigger-elicitation-request","arguments":{}}`)
			c.write(`{"jsonrpc":"2.0","id":%s,"result":{"action":"decline"}}`, rawjson.Get([]byte(c.await(mcp.MethodElicit)), "id"))
			c.await("declined")

			stop()
			start()
			c.request(3, mcp.MethodCallTool, `{"name":"echo","arguments":{"message":"again"}}`)
			c.await("Echo: again")
		})
	}
}

func TestRemoteSessionIsRenewedAndEndedAndNoCallIsSentTwice(t *testing.T) {
	t.Parallel()
	m := mock.New(t)
	c := remote(t, bridge.RemoteOptions{URL: m.URL() + "/mcp"}).greet()
	c.request(1, mcp.MethodSubscribe, `{"uri":"note:1"}`)
	c.await(`"id":1,"result"`)
	m.ForgetSessions()
	c.write(`{"jsonrpc":"2.0","id":9007199254740993,"method":"tools/call","params":{"name":"write"}}`)
	c.await(`"id":9007199254740993,"result"`)
	testkit.Equal(t, "the version header", m.Await("write", 1).Header.Get(mcp.HeaderVersion), mcp.HandshakeVersion)

	c.request(2, mcp.MethodCallTool, `{"name":"slow"}`)
	m.Await("slow", 1)
	m.Down()
	testkit.Contains(t, c.await(`"id":2,"error"`), "may or may not")
	m.Up()
	c.request(3, mcp.MethodPing, `{}`)
	testkit.Contains(t, c.finish(), `"id":3,"result"`)
	for what, want := range map[string]int{"write": 1, "slow": 1, mcp.MethodPing: 1, mcp.NotifyInitialized: 3, mcp.MethodSubscribe: 3, http.MethodDelete: 1} {
		testkit.Equal(t, what, m.Count(what), want)
	}
}

func TestRemoteFailuresNameTheStatusAndNoSecret(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		status           int
		body, want, lack string
	}{
		"page":           {401, `<p>bad %s</p>`, "HTTP 401 Unauthorized; check the credentials", "bad"},
		"error":          {403, `{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"bad %s"}}`, "HTTP 403 Forbidden: bad Bearer [REDACTED]", "may not"},
		"gateway":        {502, `%s`, "HTTP 502 Bad Gateway. The request may or may not", "Bearer"},
		"protocol error": {400, `{"jsonrpc":"2.0","id":1,"error":{"code":-32022,"message":"%s","data":{"supported":["x"]}}}`, `"data":{"supported":["x"]}`, "HTTP"},
		"no MCP":         {200, `<p>%s</p>`, "HTTP 200 with no MCP response", "Bearer"},
		"other JSON":     {200, `{"error":"%s"}`, "HTTP 200 with no MCP response", "Bearer"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var requests atomic.Int32
			address := serve(t, func(w http.ResponseWriter, r *http.Request) {
				requests.Add(1)
				w.WriteHeader(c.status)
				fmt.Fprintf(w, c.body, r.Header.Get("Authorization")+" "+r.URL.String())
			})
			client := remote(t, bridge.RemoteOptions{URL: address + "/hunter2path?key=hunter2query", Header: http.Header{"authorization": {"Bearer hunter2header"}}})
			client.request(1, mcp.MethodListTools, `{`+statelessMeta+`}`)
			answer := client.finish()
			testkit.Contains(t, answer, `"id":1,"error"`, c.want)
			testkit.Lacks(t, answer, "hunter2", c.lack)
			testkit.Equal(t, "the requests", requests.Load(), 1)
		})
	}
}

func TestRedirectTakesNoCredentialToAnotherOriginAndCookiesGoBack(t *testing.T) {
	t.Parallel()
	m := mock.New(t)
	m.Middleware = func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			http.SetCookie(w, &http.Cookie{Name: "node", Value: "second"})
			next.ServeHTTP(w, r)
		})
	}
	var atFirst atomic.Value
	target := m.URL() + "/mcp"
	first := serve(t, func(w http.ResponseWriter, r *http.Request) {
		atFirst.Store(fmt.Sprint(r.Header))
		http.SetCookie(w, &http.Cookie{Name: "login", Value: "hunter2cookie"})
		http.Redirect(w, r, target, http.StatusTemporaryRedirect)
	})
	c := remote(t, bridge.RemoteOptions{URL: strings.Replace(first, "//", "//me:hunter2@", 1) + "?key=hunter2", Header: http.Header{"X-Key": {"hunter2header"}}}).greet()
	c.request(1, mcp.MethodCallTool, `{"name":"write"}`)
	c.await(`"id":1,"result"`)
	atSecond := fmt.Sprint(m.Await("write", 1).Header)
	testkit.Contains(t, atSecond, "node=second")
	testkit.Lacks(t, atSecond, "hunter2", "Authorization")
	testkit.Contains(t, atFirst.Load().(string), "hunter2header", "hunter2cookie", "Basic")
	testkit.Lacks(t, atFirst.Load().(string), "node=", mcp.HeaderSession)
}

func TestBrokenStreamIsResumedWithoutASecondRequest(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	c := remote(t, bridge.RemoteOptions{URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		switch method := rawjson.GetString(body, "method"); {
		case method == mcp.MethodInitialize:
			fmt.Fprint(w, `data: {"jsonrpc":"2.0","id":0,"result":{"protocolVersion":"2025-11-25"}}`+"\n\n")
		case method == mcp.MethodCallTool:
			calls.Add(1)
			fmt.Fprint(w, "id: first\ndata:\n\n")
		case r.Header.Get("Last-Event-ID") == "first":
			fmt.Fprint(w, `data: {"result": {"n":1.0},`+"\ndata: "+`"id":1,"jsonrpc":"2.0","own":true}`+"\n\n")
		default:
			w.WriteHeader(http.StatusMethodNotAllowed)
		}
	})}).greet()
	c.request(1, mcp.MethodCallTool, `{"name":"long"}`)
	testkit.Equal(t, "the answer", c.finish(), `{"result": {"n":1.0}, "id":1,"jsonrpc":"2.0","own":true}`+"\n")
	testkit.Equal(t, "the calls", calls.Load(), 1)
}

func TestQuestionToAClientThatClosedItsInputIsRefused(t *testing.T) {
	t.Parallel()
	c := remote(t, bridge.RemoteOptions{URL: mock.New(t).URL() + "/sse", SSE: true}).greet()
	c.request(1, mcp.MethodCallTool, `{"name":"ask"}`)
	c.await(mcp.MethodElicit)
	testkit.Contains(t, c.finish(), `"id":1`, "closed its input")
}

func TestRemoteTrustsTheAuthorityThatNodeIsGiven(t *testing.T) {
	web := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"jsonrpc":"2.0","id":1,"result":{}}`)
	}))
	defer web.Close()
	list := func() string {
		c := remote(t, bridge.RemoteOptions{URL: web.URL})
		c.request(1, mcp.MethodListTools, `{`+statelessMeta+`}`)
		return c.finish()
	}
	testkit.Contains(t, list(), "cannot be reached", "NODE_EXTRA_CA_CERTS")
	file := filepath.Join(t.TempDir(), "authority.pem")
	testkit.Check(t, os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw}), 0o600))
	t.Setenv("NODE_EXTRA_CA_CERTS", file)
	testkit.Contains(t, list(), `"id":1,"result"`)
}

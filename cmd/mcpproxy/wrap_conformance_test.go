package main_test

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"mcpproxy/core/activity"
	"mcpproxy/core/mcp"
	"mcpproxy/core/testkit"
)

func TestOfficialConformanceSuiteThroughWrap(t *testing.T) {
	t.Parallel()
	server := testkit.Build(t, "github.com/modelcontextprotocol/go-sdk/conformance/everything-server")
	command := testkit.Node(t, testkit.NodeForConformance).Command("conformance", "server", "--url")
	core := testkit.Start(t)
	front := httptest.NewServer(&httpFront{t: t, command: func() *exec.Cmd { return core.Command("wrap", "--name", "everything", "--", server) }})
	t.Cleanup(front.Close)

	suite := exec.CommandContext(t.Context(), command[0], append(command[1:], front.URL)...)
	suite.Dir, suite.Env = core.Path, core.Env
	report, err := suite.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, report)
	}
	testkit.Contains(t, string(report[max(0, len(report)-500):]), "Total: 40 passed, 0 failed")
	testkit.Equal(t, "the server in the records", core.AwaitRows(activity.TypeToolCall, 1)[0].ServerName, "everything")
}

// httpFront lets the suite, which speaks only HTTP, reach a stdio server. Each session gets a process, and no message is changed.
type httpFront struct {
	t        *testing.T
	command  func() *exec.Cmd
	sessions sync.Map
}

func (f *httpFront) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// The suite checks this of any HTTP server.
	if !strings.HasPrefix(r.Host, "127.0.0.1:") {
		http.Error(w, "unknown host", http.StatusForbidden)
		return
	}
	if r.Method != http.MethodPost {
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	id := r.Header.Get("Mcp-Session-Id")
	if id == "" {
		id = rand.Text()
		if err := f.start(id); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
	}
	w.Header().Set("Mcp-Session-Id", id)
	session, _ := f.sessions.Load(id)
	session.(*frontSession).post(w, r)
}

func (f *httpFront) start(id string) error {
	cmd := f.command()
	input, _ := cmd.StdinPipe()
	output, _ := cmd.StdoutPipe()
	cmd.Stderr = os.Stderr
	if err := cmd.Start(); err != nil {
		return err
	}
	f.t.Cleanup(func() {
		_ = input.Close()
		_ = cmd.Wait()
	})
	session := &frontSession{input: input}
	f.sessions.Store(id, session)
	go session.deliver(output)
	return nil
}

type frontSession struct {
	input io.Writer
	mu    sync.Mutex
	open  []*frontRequest
}

type frontRequest struct {
	id       string
	messages chan string
}

func (s *frontSession) post(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	message := gjson.ParseBytes(body)
	if !message.Get("method").Exists() || !message.Get("id").Exists() {
		fmt.Fprintf(s.input, "%s\n", body)
		w.WriteHeader(http.StatusAccepted)
		return
	}
	request := &frontRequest{message.Get("id").Raw, make(chan string, 100)}
	s.mu.Lock()
	s.open = append(s.open, request)
	s.mu.Unlock()
	fmt.Fprintf(s.input, "%s\n", body)
	w.Header().Set("Content-Type", "text/event-stream")
	for {
		select {
		case message, more := <-request.messages:
			if !more {
				return
			}
			fmt.Fprintf(w, "data: %s\n\n", message)
			w.(http.Flusher).Flush()
		case <-r.Context().Done():
			return
		}
	}
}

// deliver gives a response to its request, and anything else to the oldest request that is open.
func (s *frontSession) deliver(output io.Reader) {
	for lines := mcp.NewLineReader(output); ; {
		line, err := lines.Next()
		if err != nil {
			return
		}
		message := gjson.Parse(string(line))
		response := !message.Get("method").Exists()
		s.mu.Lock()
		if i := slices.IndexFunc(s.open, func(r *frontRequest) bool { return !response || r.id == message.Get("id").Raw }); i >= 0 {
			if s.open[i].messages <- message.Raw; response {
				close(s.open[i].messages)
				s.open = slices.Delete(s.open, i, i+1)
			}
		}
		s.mu.Unlock()
	}
}

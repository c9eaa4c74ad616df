package guard_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"mcpproxy/core/api"
	"mcpproxy/core/testkit"
	"mcpproxy/storage/journal"
)

type object = testkit.Object

// rig is the built core under a policy.
type rig struct {
	*testkit.Core
	t *testing.T
}

func newHome(t *testing.T, policy string, servers ...object) *testkit.Home {
	t.Helper()
	home := testkit.EmptyHome(t)
	home.Configure(object{"enable_code_execution": true}, servers...)
	if policy != "" {
		home.Write(home.Dir.Policy(), policy)
	}
	return home
}

func start(t *testing.T, policy string, servers ...object) *rig {
	t.Helper()
	return serve(t, newHome(t, policy, servers...))
}

func serve(t *testing.T, home *testkit.Home) *rig {
	t.Helper()
	core := home.Serve()
	core.AwaitServers()
	return &rig{core, t}
}

func (r *rig) crashAndRestart() *rig {
	r.Kill()
	return serve(r.t, r.Home)
}

// example returns the YAML block of a docs page that holds some text.
func example(t *testing.T, page, holding string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(testkit.Root(t), "docs", page))
	if err != nil {
		t.Fatal(err)
	}
	for _, rest := range strings.Split(string(text), "```yaml")[1:] {
		if block, _, _ := strings.Cut(rest, "```"); strings.Contains(block, holding) {
			return block
		}
	}
	t.Fatalf("%s has no example with %q", page, holding)
	return ""
}

func (r *rig) token(name string, flags ...string) string {
	r.t.Helper()
	return gjson.Get(r.Run(append([]string{"token", "create", name, "-o", "json"}, flags...)...), "token").Str
}

// agent connects a new client that sees tools under their own names.
func (r *rig) agent(name string, flags ...string) *testkit.Session {
	r.t.Helper()
	return r.ConnectAs(r.token(name, flags...), "/mcp/all")
}

func (r *rig) describe() api.Policy {
	r.t.Helper()
	described, err := r.API.Policy(r.t.Context())
	if err != nil {
		r.t.Fatal(err)
	}
	return described
}

// save writes a file and waits until the core has taken or rejected it.
func (r *rig) save(path, text string) {
	r.t.Helper()
	before := r.describe()
	r.Write(path, text)
	testkit.Eventually(r.t, "the core to read "+path, func() bool {
		now := r.describe()
		return now.Version != before.Version || now.Problem != before.Problem || now.Generation != before.Generation
	})
}

func (r *rig) pending() []api.Approval {
	r.t.Helper()
	pending, err := r.API.Approvals(r.t.Context())
	if err != nil {
		r.t.Fatal(err)
	}
	return pending
}

// onlyPending waits for one request, and returns its id.
func (r *rig) onlyPending() string {
	r.t.Helper()
	testkit.Eventually(r.t, "one request to wait", func() bool { return len(r.pending()) == 1 })
	return r.pending()[0].ID
}

func (r *rig) approve() {
	r.t.Helper()
	if _, err := r.API.Approve(r.t.Context(), r.onlyPending()); err != nil {
		r.t.Fatal(err)
	}
}

// attend plays the tray until the test ends or leave is called.
func (r *rig) attend() (leave func()) {
	r.t.Helper()
	ctx, cancel := context.WithCancel(r.t.Context())
	response, err := r.API.Do(ctx, "GET", api.Prefix+"/approvals/attend", nil, nil)
	if err != nil {
		r.t.Fatal(err)
	}
	leave = func() { cancel(); _ = response.Body.Close() }
	r.t.Cleanup(leave)
	return leave
}

func (r *rig) journalText() string { return r.Read(r.Dir.Join("audit", "audit-journal.jsonl")) }

func (r *rig) records(kinds ...journal.Kind) (found []*journal.Record) {
	r.t.Helper()
	for line := range strings.Lines(r.journalText()) {
		if strings.HasSuffix(line, "\n") && slices.Contains(kinds, journal.Kind(gjson.Get(line, "kind").Str)) {
			found = append(found, new(testkit.Decode[journal.Record](r.t, line)))
		}
	}
	return found
}

func (r *rig) last(kind journal.Kind) *journal.Record {
	r.t.Helper()
	found := r.records(kind)
	if len(found) == 0 {
		r.t.Fatalf("the journal has no %s", kind)
	}
	return found[len(found)-1]
}

func (r *rig) metrics(want object) {
	r.t.Helper()
	has(r.t, r.Run("audit", "metrics", "--json"), want)
}

// has checks members of a value's JSON, which are named by gjson paths.
func has(t *testing.T, value any, want object) {
	t.Helper()
	text, isText := value.(string)
	if result, ok := value.(testkit.Result); ok {
		value = result.CallToolResult
	}
	if !isText {
		encoded, _ := json.Marshal(value)
		text = string(encoded)
	}
	for path, wanted := range want {
		encoded, _ := json.Marshal(wanted)
		if got, _ := json.Marshal(gjson.Get(text, path).Value()); string(got) != string(encoded) {
			t.Fatalf("%s is %s, want %s, in %s", path, got, encoded, text)
		}
	}
}

func refused(t *testing.T, result testkit.Result, code string) {
	t.Helper()
	has(t, result, object{"isError": true, "_meta.code": code})
}

func toolNames(t *testing.T, session *testkit.Session) string {
	t.Helper()
	list, err := session.ListTools(t.Context(), &sdk.ListToolsParams{})
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, tool := range list.Tools {
		names = append(names, tool.Name)
	}
	return strings.Join(names, " ")
}

// later makes a call in the background.
func later(session *testkit.Session, tool string, arguments any) <-chan testkit.Result {
	done := make(chan testkit.Result, 1)
	go func() {
		result, _ := session.CallTool(context.Background(), &sdk.CallToolParams{Name: tool, Arguments: arguments})
		done <- testkit.Result{CallToolResult: result}
	}()
	return done
}

//go:build linux

package real

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"mcpproxy/core/activity"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/rig"
)

// server is a real one, with requests that it can answer offline.
// In its texts, $PROJECT is the project's folder, $WEB the address of serveWeb, and $CHROMIUM the browser.
type server struct {
	name, command, env string
	tools              int
	steps              []step
	// varies matches what differs between two runs of the server itself.
	varies string
}

// step is a request, and a part of the answer that shows it did what the test means it to.
type step struct{ method, params, want string }

func tool(name, arguments, want string) step {
	return step{"tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s}`, name, arguments), want}
}

// Each of these calls breaks the tool's schema, and the server takes it all the same.
var (
	looseThought    = `{"thought":"a","thoughtNumber":"1","totalThoughts":"2","nextThoughtNeeded":"false"}`
	playwrightLoose = map[string]string{"browser_take_screenshot": "Screenshot of", "browser_console_messages": "hello from the page", "browser_network_requests": "static"}
)

var (
	thinking = server{name: "thinking", command: "mcp-server-sequential-thinking", tools: 1, steps: []step{
		tool("sequentialthinking", looseThought, `"thoughtHistoryLength":1`),
		tool("sequentialthinking", looseThought, `"thoughtHistoryLength":2`),
		tool("sequentialthinking", `{}`, "Invalid"),
	}}
	playwright = server{name: "playwright", command: "playwright-mcp --headless --isolated --no-sandbox --executable-path $CHROMIUM --timeout-action 60000", tools: 25,
		varies: `\d{4}-\d\d-\d\dT[\d-]+Z|\[ *\d+ms\]`, steps: []step{
			tool("browser_navigate", `{"url":"$WEB/page"}`, "A page"),
			tool("browser_take_screenshot", `{}`, "iVBORw0KGgo"),
			tool("browser_console_messages", `{}`, playwrightLoose["browser_console_messages"]),
			tool("browser_network_requests", `{}`, playwrightLoose["browser_network_requests"]),
			tool("browser_snapshot", `{}`, "Welcome"),
		}}
)

var servers = []server{
	playwright,
	{name: "devtools", tools: 38, env: "CHROME_DEVTOOLS_MCP_NO_UPDATE_CHECKS=1",
		command: "chrome-devtools-mcp --headless --isolated --no-usage-statistics --no-performance-crux --executablePath $CHROMIUM --chromeArg=--no-sandbox",
		steps: []step{
			tool("new_page", `{"url":"$WEB/page","timeout":60000}`, "/page"),
			tool("evaluate_script", `{"pageId":2,"function":"() => document.title"}`, "A page"),
		}},
	{name: "git", command: "git-mcp-server", tools: 28, env: "GIT_SIGN_COMMITS=false", steps: []step{
		tool("git_status", `{}`, "No session working directory set"),
		tool("git_set_working_dir", `{"path":"$PROJECT"}`, "main"),
		tool("git_add", `{"paths":["work.txt"]}`, "work.txt"),
		tool("git_commit", `{"message":"second"}`, "commitHash"),
		tool("git_log", `{}`, "second"),
		{"resources/read", `{"uri":"git://working-directory"}`, "$PROJECT"},
		{"prompts/get", `{"name":"git_wrapup","arguments":{}}`, "messages"},
	}},
	{name: "filesystem", command: "mcp-server-filesystem $PROJECT", tools: 14, steps: []step{
		tool("write_file", `{"path":"$PROJECT/a.txt","content":"<é\ud83d\ude00> \u2028"}`, "Successfully wrote"),
		tool("read_text_file", `{"path":"$PROJECT/a.txt"}`, "<é😀>"),
		tool("read_text_file", `{"path":"$PROJECT/large.txt"}`, "the last line"),
		tool("read_text_file", `{"path":"$PROJECT/../.gitconfig"}`, "Access denied"),
	}},
	{name: "memory", command: "mcp-server-memory", tools: 9, env: "MEMORY_FILE_PATH=$PROJECT/memory.jsonl", steps: []step{
		tool("create_entities", `{"entities":[{"name":"Pat","entityType":"person","observations":["likes tea"]}]}`, "Pat"),
		tool("read_graph", `{}`, "likes tea"),
		tool("add_observations", `{"observations":[{"entityName":"Sam","contents":["x"]}]}`, "not found"),
	}},
	// It has one more tool for a client with roots.
	{name: "everything", command: "mcp-server-everything", tools: 14, steps: []step{
		tool("get-sum", `{"a":9007199254740993,"b":1e-7}`, "The sum"),
		tool("get-tiny-image", `{}`, "iVBORw0KGgo"),
		tool("get-annotated-message", `{"messageType":"error","includeImage":true}`, "priority"),
		tool("get-structured-content", `{"location":"Chicago"}`, "structuredContent"),
		tool("get-roots-list", `{}`, "file://$PROJECT"),
		{"prompts/get", `{"name":"args-prompt","arguments":{"city":"Oslo"}}`, "Oslo"},
		{"prompts/get", `{"name":"args-prompt"}`, `"error"`},
		{"resources/read", `{"uri":"demo://resource/static/document/architecture.md"}`, "Architecture"},
		{"resources/read", `{"uri":"demo://nothing"}`, `"error"`},
		{"completion/complete", `{"ref":{"type":"ref/prompt","name":"completable-prompt"},"argument":{"name":"department","value":"E"}}`, "Engineering"},
	}},
	thinking,
	{name: "dbhub", command: "dbhub --transport stdio --dsn sqlite://$PROJECT/data.db", tools: 2, steps: []step{
		tool("execute_sql", `{"sql":"create table t (n); insert into t values (42)"}`, "success"),
		tool("execute_sql", `{"sql":"select n from t"}`, "42"),
		tool("execute_sql", `{"sql":"select * from missing"}`, "no such table"),
	}},
	{name: "notion", command: "notion-mcp-server", tools: 24, env: "BASE_URL=$WEB NOTION_TOKEN=made-up", steps: []step{
		tool("API-get-self", `{}`, "Bearer made-up"),
	}},
	{name: "context7", command: "context7-mcp", tools: 2, env: "CONTEXT7_API_URL=$WEB", steps: []step{
		tool("query-docs", `{"libraryId":"/a/b","query":"how"}`, "/v2/context"),
		tool("resolve-library-id", `{}`, "Invalid"),
	}},
	// These two cannot be given another address, so they get only calls that they refuse by themselves.
	{name: "github", command: "mcp-server-github", tools: 26, env: "GITHUB_PERSONAL_ACCESS_TOKEN=made-up", steps: []step{
		tool("get_issue", `{}`, "Invalid input"),
	}},
	{name: "slack", command: "mcp-server-slack", tools: 8, env: "SLACK_BOT_TOKEN=made-up SLACK_TEAM_ID=T0", steps: []step{
		tool("slack_post_message", `{}`, "Missing required arguments"),
	}},
}

// everyServerGets these too. Many answer with an error, which must be theirs.
var everyServerGets = []step{
	{"prompts/list", `{}`, ""}, {"resources/list", `{}`, ""}, {"resources/templates/list", `{}`, ""},
	{"ping", `{}`, ""}, {"logging/setLevel", `{"level":"error"}`, ""}, {"no/such/method", `{}`, `"error"`},
	tool("no_such_tool", `{}`, ""),
}

// serveWeb is a page for the browsers, and for the servers of web services an API that says what it was asked.
func serveWeb(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/page" {
		fmt.Fprint(w, `<!doctype html><title>A page</title><link rel=icon href="data:,"><h1>Welcome</h1><script>console.log("hello from the page")</script>`)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"path":%q,"authorization":%q}`, r.URL.Path, r.Header.Get("Authorization"))
}

// expander fills in a server's texts.
func (h *home) expander() func(string) string {
	web := httptest.NewServer(http.HandlerFunc(serveWeb))
	h.T.Cleanup(web.Close)
	chromium, err := exec.LookPath("chromium")
	testkit.Check(h.T, err)
	return strings.NewReplacer("$PROJECT", h.project, "$WEB", web.URL, "$CHROMIUM", chromium).Replace
}

func (s server) line(expand func(string) string) []string {
	line := words(s.command)
	for i := range line {
		line[i] = expand(line[i])
	}
	return script(line[0], line[1:]...)
}

// transcript runs a server in a fresh project, behind the words of prefix, and returns its answers.
func (s server) transcript(h *home, expand func(string) string, prefix ...string) (answers []string) {
	h.T.Helper()
	testkit.Check(h.T, os.RemoveAll(h.project))
	h.Write(h.file("project/large.txt"), strings.Repeat("a line of a large file\n", 50_000)+"the last line")
	h.repository(h.project)

	p := h.peer(h.command(h.project, append(prefix, s.line(expand)...), words(expand(s.env))...))
	answers = []string{p.initialize(), p.request("tools/list", `{}`)}
	testkit.Contains(h.T, answers[0], "serverInfo")
	testkit.Equal(h.T, "tools", len(gjson.Get(answers[1], "result.tools").Array()), s.tools)
	for _, step := range slices.Concat(everyServerGets, s.steps) {
		answer := p.request(step.method, expand(step.params))
		testkit.Contains(h.T, answer, expand(step.want))
		if s.varies != "" {
			answer = regexp.MustCompile(s.varies).ReplaceAllString(answer, "")
		}
		answers = append(answers, step.method+" "+step.params+" gives "+answer)
	}
	p.leave()
	return answers
}

// wantedTargets has, for the servers whose steps name something, what a person would look for.
var wantedTargets = map[string][]string{
	"playwright": {"$WEB/page"},
	"devtools":   {"$WEB/page"},
	"git":        {"$PROJECT", "$PROJECT/work.txt", "git://working-directory", "git_wrapup"},
	"filesystem": {"$PROJECT/a.txt", "$PROJECT/large.txt"},
	"memory":     {"Pat", "Sam"},
	"everything": {"Chicago", "args-prompt", "demo://nothing"},
	"dbhub":      {"select n from t"},
	"context7":   {"how"},
}

func TestRealServersAnswerTheSameWhenWrapped(t *testing.T) {
	t.Parallel()
	for _, s := range servers {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			h := newHome(t)
			// A commit's hash depends on its dates.
			h.Env = append(h.Env, "GIT_AUTHOR_DATE=2027-01-01T00:00:00Z", "GIT_COMMITTER_DATE=2027-01-01T00:00:00Z")
			expand := h.expander()
			direct := s.transcript(h, expand)
			h.Serve()
			wrapped := s.transcript(h, expand, testkit.Binary(t), "wrap", "--name", s.name, "--")
			for i := range direct {
				if at := firstDifference(direct[i], wrapped[i]); at >= 0 {
					from := max(0, at-100)
					t.Errorf("%.100s differs at byte %d\ndirect:  %.400s\nwrapped: %.400s", direct[i], at, direct[i][from:], wrapped[i][from:])
				}
			}
			first := gjson.Get(s.steps[0].params, "name").Str
			testkit.Eventually(t, "a record of "+first, func() bool {
				return slices.ContainsFunc(h.Rows(activity.TypeToolCall), func(row activity.Record) bool { return row.ServerName == s.name && row.ToolName == first })
			})
			var targets []string
			for _, row := range h.Rows(activity.TypeToolCall) {
				targets = append(targets, row.Target)
			}
			for _, want := range wantedTargets[s.name] {
				if !slices.Contains(targets, expand(want)) {
					t.Errorf("no row has the target %s, but: %q", want, targets)
				}
			}
		})
	}
}

// firstDifference is -1 for equal texts.
func firstDifference(a, b string) (at int) {
	if a == b {
		return -1
	}
	for at < min(len(a), len(b)) && a[at] == b[at] {
		at++
	}
	return at
}

func TestOurEndpointsLeaveArgumentsToTheServer(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	expand := h.expander()
	h.Configure(nil, commandAndArgs(playwright.line(expand), object{"name": "playwright", "working_dir": h.project}),
		commandAndArgs(thinking.line(expand), object{"name": "thinking"}))
	core := rig.Serve(t, h.Home)
	search, all := core.Connect("/mcp"), core.Connect("/mcp/all")
	for endpoint, call := range map[string]func(server, tool string, arguments json.RawMessage) string{
		"/mcp": func(server, tool string, arguments json.RawMessage) string {
			return search.MustCall("call_tool_destructive", object{"name": server + ":" + tool, "args": arguments})
		},
		"/mcp/all": func(server, tool string, arguments json.RawMessage) string {
			return all.MustCall(server+"__"+tool, arguments)
		},
		"/mcp/s/NAME": func(server, tool string, arguments json.RawMessage) string {
			return core.Connect("/mcp/s/"+server).MustCall(tool, arguments)
		},
	} {
		t.Log("through", endpoint)
		testkit.Contains(t, call("thinking", "sequentialthinking", json.RawMessage(looseThought)), `"nextThoughtNeeded": false`)
		call("playwright", "browser_navigate", json.RawMessage(expand(`{"url":"$WEB/page"}`)))
		for tool, want := range playwrightLoose {
			testkit.Contains(t, call("playwright", tool, json.RawMessage(`{}`)), want)
		}
	}
}

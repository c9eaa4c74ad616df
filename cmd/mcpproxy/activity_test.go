package main_test

import (
	"bufio"
	"encoding/csv"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"mcpproxy/core/activity"
	"mcpproxy/core/testkit"
)

func TestActivityRoutesHaveTheOriginalsShapesAndNeedTheKey(t *testing.T) {
	t.Parallel()
	core, _ := serveNotes(t, nil)
	agent := core.Connect("/mcp")
	agent.MustCall("call_tool_read", testkit.Object{"name": "notes:read", "args_json": `{"n":9007199254740993}`})
	agent.Call("call_tool_read", notesCall("fail", "", nil))
	agent.Call("call_tool_read", notesCall("delete", "", nil))
	id := listActivity(core.Home, "--tool", "read")[0].ID

	for _, c := range []struct {
		path         string
		status       int
		picked, want string
	}{
		{"/activity?type=tool_call&offset=1", 200, "[success,data.total,data.limit,data.offset,data.activities.#.tool_name]", `[true,2,50,1,["read"]]`},
		{"/activity?tool=read&exclude_payloads=true&limit=99999", 200, "[data.limit,data.activities.0.arguments,data.activities.0.status]", `[1000,"success"]`},
		{"/activity/" + id, 200, "data.activity.arguments.n", "9007199254740993"},
		{"/activity/summary?period=1h", 200, "data.[period,top_servers,top_tools.#.tool]", `["1h",[{"name":"notes","count":3}],["delete","fail","read"]]`},
		{"/activity/usage?sort=errors&top=1", 200, "data.[total.calls,total.denied,tools.#.tool,clients.0.client]", `[3,1,["fail"],"test-client"]`},
		{"/activity/nope", 404, "success", "false"},
		{"/activity?start_time=soon", 400, "success", "false"},
		{"/activity/summary?period=soon", 400, "success", "false"},
		{"/activity/export?format=xls", 400, "success", "false"},
	} {
		status, body := core.Request(testkit.APIKey, http.MethodGet, "/api/v1"+c.path, "")
		if got := gjson.Get(body, c.picked).Raw; status != c.status || got != c.want {
			t.Errorf("%s: %d %s, want %d %s", c.path, status, got, c.status, c.want)
		}
	}
	for _, route := range []string{"GET /api/v1/activity", "GET /api/v1/activity/" + id, "GET /api/v1/activity/export", "GET /api/v1/activity/usage",
		"POST /api/v1/activity/import", "GET /events", "GET /metrics", "POST /admin/reports/data-map"} {
		method, path, _ := strings.Cut(route, " ")
		if status, _ := core.Request("wrong", method, path, ""); status != http.StatusUnauthorized {
			t.Errorf("%s without the key: %d", route, status)
		}
	}

	_, metrics := core.Request(testkit.APIKey, http.MethodGet, "/metrics", "")
	agent.MustCall("call_tool_read", notesCall("read", "", nil))
	_, later := core.Request(testkit.APIKey, http.MethodGet, "/metrics", "")
	for line, page := range map[string]string{
		`mcpproxy_tool_calls_total{server="notes",tool="read",status="success"} 1`: metrics,
		`mcpproxy_tool_calls_total{server="notes",tool="read",status="success"} 2`: later,
		`mcpproxy_call_decisions_total{decision="deny"} 1`:                         later,
		`mcpproxy_tool_call_duration_seconds_bucket{server="notes",le="+Inf"} 3`:   later,
		`mcpproxy_servers_connected 1`:                                             later,
	} {
		if !strings.Contains(page, "\n"+line+"\n") {
			t.Errorf("no %s in\n%s", line, page)
		}
	}
}

func TestActivityPagesHoldStillWhileRowsArrive(t *testing.T) {
	t.Parallel()
	core := testkit.Start(t)
	agent := core.Connect("/mcp")
	search := func() { agent.MustCall("retrieve_tools", testkit.Object{"query": "anything"}) }
	for range 6 {
		search()
	}
	var seen []uint64
	for query := (activity.Query{Limit: 3}); ; query.Offset += query.Limit {
		page, err := core.API.Activity(t.Context(), query)
		if err != nil || page.Total != 7 {
			t.Fatalf("a total of %d, %v", page.Total, err)
		}
		for _, row := range page.Activities {
			seen = append(seen, row.Seq)
		}
		if query.AsOf = page.AsOf; len(page.Activities) == 0 {
			break
		}
		search()
		listActivity(core.Home)
	}
	if !slices.Equal(seen, []uint64{7, 6, 5, 4, 3, 2, 1}) {
		t.Errorf("the pages held %v", seen)
	}
}

func TestActivityCommandsKeepOtherPeoplesTextAsText(t *testing.T) {
	t.Parallel()
	core, _ := serveNotes(t, nil)
	const reason = "=HYPERLINK(\"x\")\x1b[2J\u009b\u202e, 日本"
	core.Connect("/mcp").MustCall("call_tool_read", notesCall("echo", reason, testkit.Object{"text": reason}))
	core.Stop()

	id := listActivity(core.Home, "--search", "hyperlink")[0].ID
	for _, command := range []string{"list", "list -o json", "list -o yaml", "show --include-response " + id, "show -o yaml " + id} {
		if out := core.Run(strings.Fields("activity " + command)...); strings.ContainsAny(out, "\x1b\u009b\u202e") || !strings.Contains(out, "HYPERLINK") {
			t.Errorf("%s printed %q", command, out)
		}
	}
	var shown struct {
		Activity struct{ Intent struct{ Reason string } }
	}
	if err := yaml.Unmarshal([]byte(core.Run("activity", "show", "-o", "yaml", id)), &shown); err != nil || shown.Activity.Intent.Reason != reason {
		t.Errorf("YAML gave %q, %v", shown.Activity.Intent.Reason, err)
	}

	path := filepath.Join(core.Path, "calls.csv")
	core.Run("activity", "export", "--type", "tool_call", "--output", path)
	table, err := csv.NewReader(strings.NewReader(core.Read(path))).ReadAll()
	const original = "id,type,source,server_name,tool_name,status,error_message,duration_ms,timestamp,session_id,request_id,response_truncated,parent_id"
	if err != nil || len(table) != 2 || strings.Join(table[0][:13], ",") != original || table[1][0] != id || table[1][15] != "'"+reason {
		t.Errorf("the CSV holds %q, %v", table, err)
	}
	before := core.Read(path)
	if out := core.Try("activity", "export", "--since", "soon", "--output", path); out.Code == 0 || core.Read(path) != before {
		t.Errorf("a failed export gave %+v and left %q", out, core.Read(path))
	}
	for flags, want := range map[string]string{"": "", "--include-bodies": reason} {
		line := core.Run(strings.Fields("activity export -t tool_call " + flags)...)
		if strings.Count(line, "\n") != 1 || gjson.Get(line, "intent.reason").Str != reason || gjson.Get(line, "arguments.text").Str != want {
			t.Errorf("export %s wrote %q", flags, line)
		}
	}
	for command, want := range map[string]string{"summary --by tool": "notes:echo  1", "usage --period all --by client": "test-client  1"} {
		if out := core.Run(strings.Fields("activity " + command)...); !strings.Contains(out, want) {
			t.Errorf("%s printed\n%s", command, out)
		}
	}
	if out := core.Run("__complete", "activity", "list", "--type", "tool_call,sys"); !strings.Contains(out, "tool_call,system_stop\n") {
		t.Errorf("completion offers\n%s", out)
	}
}

func TestActivityWatchMissesNothingAcrossARestart(t *testing.T) {
	t.Parallel()
	core := testkit.Start(t)
	watch := core.Command("activity", "watch", "-o", "json", "--type", "system_start,system_stop,internal_tool_call")
	output, input, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer output.Close()
	watch.Stdout, watch.Stderr = input, input
	if err := watch.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = watch.Process.Kill(), watch.Wait() }()
	input.Close()
	lines := bufio.NewScanner(output)
	lines.Scan() // It says that it is watching.

	core.Connect("/mcp").MustCall("retrieve_tools", testkit.Object{"query": "anything"})
	core.Stop()
	core.Serve()
	var got []string
	for len(got) < 3 && lines.Scan() {
		if row := gjson.Parse(lines.Text()); row.IsObject() {
			got = append(got, fmt.Sprint(row.Get("seq"), " ", row.Get("type")))
		}
	}
	if !slices.Equal(got, []string{"2 internal_tool_call", "3 system_stop", "4 system_start"}) {
		t.Errorf("watched %q", got)
	}
}

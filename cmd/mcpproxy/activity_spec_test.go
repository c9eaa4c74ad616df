package main_test

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unicode/utf8"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"mcpproxy/core/activity"
	"mcpproxy/core/base/texts"
	"mcpproxy/core/base/version"
	"mcpproxy/core/call"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
)

// The acceptance scenarios and edge cases of the activity log's specification, on the built command.

// listActivity returns the rows that `activity list` prints with the given flags.
func listActivity(home *testkit.Home, flags ...string) []activity.Record {
	home.T.Helper()
	return testkit.Decode[activity.Page](home.T, home.Run(append([]string{"activity", "list", "-o", "json"}, flags...)...)).Activities
}

// wantNewest checks fields, named by gjson paths, of the newest row that the flags select. "*" is any value.
func wantNewest(t *testing.T, home *testkit.Home, flags string, fields map[string]string) gjson.Result {
	t.Helper()
	row := gjson.Get(home.Run(strings.Fields("activity list -o json -n 1 "+flags)...), "activities.0")
	for path, want := range fields {
		if got := row.Get(path); !got.Exists() || want != "*" && !strings.Contains(got.String(), want) {
			t.Errorf("%s is %q, want %q in %.2000s", path, got.Raw, want, row.Raw)
		}
	}
	return row
}

func activityTypes(rows []activity.Record) (types []activity.Type) {
	for _, row := range rows {
		types = append(types, row.Type)
	}
	return types
}

// serveNotes starts a core with the given settings and one mock server, "notes".
func serveNotes(t *testing.T, settings testkit.Object) (*testkit.Core, *mock.Server) {
	t.Helper()
	notes, home := mock.New(t), testkit.EmptyHome(t)
	home.Configure(settings, notes.Stdio("notes"))
	core := home.Serve()
	core.AwaitServers()
	return core, notes
}

func notesCall(tool, reason string, arguments testkit.Object) testkit.Object {
	if arguments == nil {
		arguments = testkit.Object{}
	}
	return testkit.Object{"name": "notes:" + tool, "args": arguments, "intent_reason": reason}
}

func TestStory1Lifecycle(t *testing.T) {
	t.Parallel()
	core := testkit.Start(t)
	t.Run("1 a start has the version, the address and the time", func(t *testing.T) {
		wantNewest(t, core.Home, "-t system_start", map[string]string{
			"timestamp": "T", "metadata.version": version.Number, "metadata.listen_address": strings.TrimPrefix(core.URL, "http://"),
			"metadata.startup_duration_ms": "*", "metadata.config_path": core.Dir.Config(), "metadata.unclean_previous_shutdown": "false",
		})
	})
	t.Run("2 a graceful stop has its reason and the time", func(t *testing.T) {
		core.Stop()
		wantNewest(t, core.Home, "-t system_stop", map[string]string{"timestamp": "T", "metadata.reason": "manual", "metadata.uptime_seconds": "*"})
		if runtime.GOOS == "windows" {
			return
		}
		core = core.Serve()
		if err := core.Process.Signal(syscall.SIGTERM); err != nil || core.Wait() != 0 {
			t.Fatalf("SIGTERM did not stop the core cleanly: %v", err)
		}
		wantNewest(t, core.Home, "-t system_stop", map[string]string{"metadata.reason": "signal", "metadata.signal": "SIGTERM"})
	})
}

func TestStory1Scenario3AForcedStopHasItsError(t *testing.T) {
	t.Parallel()
	core, notes := serveNotes(t, nil)
	session, ended := core.Connect("/mcp"), make(chan struct{})
	go func() {
		defer close(ended)
		_, _ = session.CallTool(t.Context(), &sdk.CallToolParams{Name: "call_tool_write", Arguments: notesCall("slow", "", nil)})
	}()
	notes.Await("slow", 1)
	core.Stop()
	<-ended
	wantNewest(t, core.Home, "-t system_stop", map[string]string{"metadata.reason": "error", "metadata.error_message": "call"})
	wantNewest(t, core.Home, "-t tool_call", map[string]string{"tool_name": "slow", "status": "interrupted"})
}

func TestStory2InternalToolCalls(t *testing.T) {
	t.Parallel()
	core, _ := serveNotes(t, testkit.Object{"enable_code_execution": true})
	agent := core.Connect("/mcp")
	t.Run("1 retrieve_tools has its query", func(t *testing.T) {
		agent.MustCall("retrieve_tools", testkit.Object{"query": "read a note", "limit": 3})
		wantNewest(t, core.Home, "", map[string]string{"type": "internal_tool_call", "tool_name": "retrieve_tools",
			"arguments.query": "read a note", "arguments.limit": "3", "client": "test-client", "metadata.internal_tool_name": "retrieve_tools"})
	})
	for _, c := range []struct{ scenario, operation, tool string }{{"2", "read", "read"}, {"3", "write", "write"}, {"3", "destructive", "delete"}} {
		variant := "call_tool_" + c.operation
		t.Run(c.scenario+" "+variant+" has the intent, the target and the duration", func(t *testing.T) {
			call := notesCall(c.tool, "The user asked", testkit.Object{"id": 7})
			call["intent_data_sensitivity"] = "private"
			agent.MustCall(variant, call)
			wantNewest(t, core.Home, "-t internal_tool_call --include-call-tool", map[string]string{
				"tool_name": variant, "duration_ms": "*", "metadata.tool_variant": variant, "arguments": "7",
				"metadata.target_server": "notes", "metadata.target_tool": c.tool, "metadata.intent.operation_type": c.operation,
				"metadata.intent.data_sensitivity": "private", "metadata.intent.reason": "The user asked",
			})
		})
	}
	t.Run("4 code_execution has the code, the input and the result", func(t *testing.T) {
		const code = `call_tool("notes", "echo", {text: input.word}).result.content[0].text + "!"`
		agent.MustCall("code_execution", testkit.Object{"code": code, "input": testkit.Object{"word": "hello"}})
		script := wantNewest(t, core.Home, "--tool code_execution", map[string]string{"arguments.code": code, "arguments.input.word": "hello", "response": "hello!"})
		wantNewest(t, core.Home, "--parent-id "+script.Get("request_id").Str, map[string]string{"type": "tool_call", "tool_name": "echo", "client": "test-client"})
	})
	t.Run("call_tool rows are hidden unless their call has no row", func(t *testing.T) {
		agent.Call("call_tool_read", notesCall("absent", "", nil))
		agent.Call("call_tool_read", testkit.Object{"name": "no server"})
		wantNewest(t, core.Home, "--tool absent", map[string]string{"type": "policy_decision", "metadata.tool_variant": "call_tool_read"})
		hidden, shown := listActivity(core.Home, "--tool", "call_tool_read", "--include-call-tool"), listActivity(core.Home, "--tool", "call_tool_read")
		if len(hidden) != 3 || len(shown) != 1 || shown[0].Status == call.StatusSuccess || shown[0].ServerName != "" {
			t.Errorf("%d rows in all, and by default %+v", len(hidden), shown)
		}
	})
}

func TestStory3ConfigurationChanges(t *testing.T) {
	t.Parallel()
	core := testkit.Start(t)
	changed := func(t *testing.T, action, entity string, more map[string]string) {
		t.Helper()
		more["metadata.action"], more["metadata.affected_entity"] = action, entity
		wantNewest(t, core.Home, "-t config_change", more)
	}
	t.Run("1 an added server has its name and settings", func(t *testing.T) {
		core.Run("upstream", "add-json", "wiki", `{"command":"wiki-server","args":["--read-only"],"enabled":false}`)
		changed(t, "server_added", "wiki", map[string]string{"server_name": "wiki", "source": "cli", "client": "owner", "metadata.new_values.command": "wiki-server"})
	})
	t.Run("3 an updated server has the changed fields", func(t *testing.T) {
		core.Run("upstream", "patch", "wiki", "--init-timeout", "45s")
		changed(t, "server_updated", "wiki", map[string]string{"metadata.changed_fields": "init_timeout", "metadata.new_values.init_timeout": "45s"})
	})
	t.Run("2 a removed server has its name", func(t *testing.T) {
		core.Run("upstream", "remove", "wiki", "--yes")
		changed(t, "server_removed", "wiki", map[string]string{"server_name": "wiki"})
	})
	t.Run("4 changed settings are named, and no change is logged twice", func(t *testing.T) {
		core.Configure(testkit.Object{"tools_limit": 4})
		testkit.Eventually(t, "the edit to be logged", func() bool { return len(listActivity(core.Home, "-t", "config_change")) > 3 })
		changed(t, "settings_changed", "global", map[string]string{"source": "file", "metadata.changed_fields": "tools_limit", "metadata.new_values.tools_limit": "4"})
		if rows := listActivity(core.Home, "-t", "config_change"); len(rows) != 4 {
			t.Errorf("four changes left %d rows", len(rows))
		}
	})
}

func TestStory9FilterByTypeOnTheCommandLine(t *testing.T) {
	t.Parallel()
	core := testkit.Start(t)
	core.Connect("/mcp").MustCall("retrieve_tools", testkit.Object{"query": "anything"})
	core.Stop()
	t.Run("1 one type", func(t *testing.T) {
		if got := activityTypes(listActivity(core.Home, "--type=internal_tool_call")); !slices.Equal(got, []activity.Type{"internal_tool_call"}) {
			t.Errorf("got %v", got)
		}
	})
	t.Run("2 several types", func(t *testing.T) {
		for _, flags := range [][]string{{"--type=system_start,system_stop"}, {"-t", "system_start", "-t", "system_stop"}} {
			if got := activityTypes(listActivity(core.Home, flags...)); !slices.Equal(got, []activity.Type{"system_stop", "system_start"}) {
				t.Errorf("%v: got %v", flags, got)
			}
		}
	})
	t.Run("3 an invalid type is an error that lists the valid ones", func(t *testing.T) {
		out := core.Try("activity", "list", "--type=invalid_type")
		testkit.Equal(t, "the exit code", out.Code, 1)
		testkit.Contains(t, out.Stderr, "invalid_type", texts.Join(activity.Types, ", "))
	})
}

func TestEdgeCaseAFullLogLosesItsOldestRecords(t *testing.T) {
	t.Parallel()
	core, _ := serveNotes(t, testkit.Object{"activity_max_records": 6})
	agent := core.Connect("/mcp")
	for i := range 10 {
		agent.MustCall("retrieve_tools", testkit.Object{"query": fmt.Sprint(i)})
	}
	testkit.Eventually(t, "only the newest rows to be left", func() bool {
		return gjson.Get(core.Run("activity", "list", "--json"), "activities.#.arguments.query|@ugly").Raw == `["9","8","7","6","5","4"]`
	})
}

func TestEdgeCaseAStartAfterACrashIsFlagged(t *testing.T) {
	t.Parallel()
	core := testkit.Start(t)
	core.Kill()
	listActivity(core.Home) // Reading the files meanwhile does not use up the evidence.
	core.Serve().Stop()
	wantNewest(t, core.Home, "-t system_start", map[string]string{"metadata.unclean_previous_shutdown": "true"})
	core.Serve()
	wantNewest(t, core.Home, "-t system_start", map[string]string{"metadata.unclean_previous_shutdown": "false"})
}

func TestEdgeCaseVeryLargeArgumentsAreCutAndMarked(t *testing.T) {
	t.Parallel()
	core, _ := serveNotes(t, testkit.Object{"activity_max_response_size": 1000})
	agent, text := core.Connect("/mcp"), strings.Repeat("日本語", 5000)
	agent.Call("retrieve_tools", testkit.Object{"query": text})
	agent.MustCall("call_tool_read", notesCall("echo", "", testkit.Object{"text": text}))
	for _, row := range listActivity(core.Home, "-t", "tool_call,internal_tool_call") {
		kept := gjson.GetBytes(row.Arguments, "_truncated").Str
		if !row.ArgumentsTruncated || row.RequestBytes < len(text) || len(kept) > 1000 || len(kept) < 990 || strings.ContainsRune(kept+row.Response, utf8.RuneError) {
			t.Errorf("%s kept %d of %d bytes: %q", row.ToolName, len(kept), row.RequestBytes, kept)
		}
		if shown := core.Run("activity", "show", row.ID); !strings.Contains(shown, "Truncated") {
			t.Errorf("no sign of the cut in:\n%s", shown)
		}
	}
	wantNewest(t, core.Home, "-t tool_call", map[string]string{"response_truncated": "true"})
}

func TestEdgeCaseMissingValuesSortLastBothWays(t *testing.T) {
	t.Parallel()
	core, _ := serveNotes(t, nil)
	core.Connect("/mcp").MustCall("call_tool_read", notesCall("read", "", nil))
	core.Stop()
	for _, flags := range []string{"server --order asc", "server --order desc", "duration --order asc", "duration --order desc"} {
		got := activityTypes(listActivity(core.Home, strings.Fields("-t tool_call,system_start,system_stop --sort "+flags)...))
		if !slices.Equal(got, []activity.Type{"tool_call", "system_stop", "system_start"}) {
			t.Errorf("--sort %s: %v", flags, got)
		}
	}
}

func TestEdgeCaseNoMatchNamesTheFilters(t *testing.T) {
	t.Parallel()
	core := testkit.Start(t)
	out := core.Run("activity", "list", "--type", "tool_call,config_change", "--server", "wiki")
	testkit.Contains(t, out, "No activity matches", "Tool call", "Config", "wiki")
	if page := core.Run("activity", "list", "--type", "tool_call", "--json"); gjson.Get(page, "activities").Raw != "[]" {
		t.Errorf("an empty page is %s", page)
	}
}

package builtin_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mcpproxy/core/activity"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/call"
	"mcpproxy/core/mcp"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
)

func serve(t *testing.T, settings object, servers ...object) (*testkit.Core, *testkit.Session) {
	t.Helper()
	t.Parallel()
	home := testkit.EmptyHome(t)
	home.Configure(settings, servers...)
	core := home.Serve()
	core.AwaitServers()
	return core, core.Connect("/mcp")
}

func with(entry object, key string, value any) object {
	entry[key] = value
	return entry
}

func code(result testkit.Result) string {
	text, _ := result.Meta["code"].(string)
	return text
}

func foundNames(t *testing.T, session *testkit.Session, arguments object) (names []string) {
	t.Helper()
	for _, tool := range testkit.Decode[struct{ Tools []struct{ Name string } }](t, session.MustCall("retrieve_tools", arguments)).Tools {
		names = append(names, tool.Name)
	}
	return names
}

func TestAVariantRunsOnlyToolsOfItsRiskOrLess(t *testing.T) {
	server := mock.New(t, append(mock.Standard(), mock.Tool{Name: "unmarked"}, mock.Tool{Name: "reclassified"},
		mock.Tool{Name: "contradictory", Annotations: `{"readOnlyHint":true,"destructiveHint":true}`})...)
	core, session := serve(t, nil, with(server.Stdio("s"), "tool_risks", object{"reclassified": "read"}))
	refusals := 0
	for tool, risk := range map[string]int{"read": 0, "reclassified": 0, "write": 1, "unmarked": 1, "delete": 2, "contradictory": 0} {
		for declared, operation := range call.Risks {
			result := session.Call(operation.Variant(), object{"name": "s:" + tool})
			if testkit.Equal(t, operation.Variant()+" of "+tool+" is refused", result.IsError, declared < risk); result.IsError {
				refusals++
				testkit.Equal(t, "code", code(result), "intent_mismatch")
				testkit.Contains(t, result.Text, "Call it with "+call.Risks[risk].Variant())
			}
		}
		testkit.Equal(t, "calls of "+tool, server.Count(tool), 3-risk)
	}
	testkit.Equal(t, "refusals recorded", len(core.Rows(activity.TypePolicyDecision)), refusals)
}

func TestAmbiguousArgumentsNeverReachTheServer(t *testing.T) {
	server := mock.New(t, mock.Tool{Name: "t", Annotations: mock.ReadOnly,
		Schema: `{"type":"object","properties":{"n":{"type":"integer"}},"required":["n"]}`})
	_, session := serve(t, nil, server.Stdio("s"))
	for arguments, says := range map[string]string{
		`{"name":"s:t","args_json":"{\"n\":1,\"n\":2}"}`:                     `"n" is repeated`,
		`{"name":"s:t","args":{"n":1,"o":{"k":1,"\u006b":2}}}`:               `"k" is repeated`,
		`{"name":"s:t","args_json":"{n:1}"}`:                                 "not valid JSON",
		`{"name":"s:t","args_json":"{\"n\":1},\"x\":{}"}`:                    "one JSON object",
		`{"name":"s:t","args":[1]}`:                                          "one JSON object",
		`{"name":"t"}`:                                                       "server:tool",
		`{"name":7}`:                                                         `"name" has the wrong type`,
		`{"name":"nobody:t"}`:                                                `no server named "nobody"`,
		`{"name":"s:other"}`:                                                 `no tool named "other"`,
		`{"name":"s:t","intent_data_sensitivity":"Secret"}`:                  "public, internal, private, unknown",
		`{"name":"s:t","intent_reason":"` + strings.Repeat("x", 1001) + `"}`: "1000 characters",
	} {
		result := session.Call("call_tool_read", json.RawMessage(arguments))
		testkit.Equal(t, "isError for "+says, result.IsError, true)
		testkit.Contains(t, result.Text, says)
	}
	testkit.Equal(t, "calls", server.Count("t"), 0)
	session.MustCall("call_tool_read", object{"name": "s:t", "args": object{"n": "ignored"}, "args_json": `{"n":9007199254740993}`})
	testkit.Equal(t, "arguments", string(server.Await("t", 1).Arguments), `{"n":9007199254740993}`)
}

func TestASchemaThatWeCannotUseBlocksNothing(t *testing.T) {
	remote := mock.New(t)
	fetched := make(chan string, 10)
	remote.Middleware = func(http.Handler) http.Handler {
		return http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { fetched <- r.URL.Path })
	}
	var tools []mock.Tool
	for i, property := range []string{
		`{"$ref":"` + remote.URL() + `/schema.json"}`, `{"type":"no such type"}`, `{"pattern":"^(?!x)"}`, `{"format":"uuid"}`, `{"$ref":"#/properties/a"}`,
	} {
		tools = append(tools, mock.Tool{Name: fmt.Sprint("t", i), Annotations: mock.ReadOnly,
			Schema: `{"$schema":"http://json-schema.org/draft-07/schema#","type":"object","properties":{"a":` + property + `}}`})
	}
	_, session := serve(t, nil, mock.New(t, tools...).Stdio("s"))
	for _, tool := range tools {
		session.MustCall("call_tool_read", object{"name": "s:" + tool.Name, "args": object{"a": "text"}})
	}
	testkit.Equal(t, "fetches", len(fetched), 0)
}

func TestRetrieveAndDescribe(t *testing.T) {
	server := mock.New(t)
	_, session := serve(t, object{"tools_limit": 2}, with(server.Stdio("s"), "disabled_tools", []string{"write"}), with(server.Stdio("only"), "enabled_tools", []string{"echo"}))

	testkit.Equal(t, "the best", foundNames(t, session, object{"query": "delete a note", "limit": 1}), []string{"s:delete"})
	testkit.Equal(t, "filtered before the limit", foundNames(t, session, object{"query": "delete a note", "limit": 1, "read_only_only": true}), []string{"s:read"})
	testkit.Equal(t, "ties by name", foundNames(t, session, object{"query": "echo"}), []string{"only:echo", "s:echo"})
	testkit.Equal(t, "without open-world tools", foundNames(t, session, object{"query": "note", "exclude_open_world": true}), nil)
	testkit.Contains(t, session.MustCall("retrieve_tools", object{"query": "delete note", "include_disabled": true, "limit": 9}),
		`"call_with":"call_tool_destructive"`, `"usage_instructions"`, `"session_risk":{"level":"high"`, `{"name":"s:write","status":"disabled"}`)
	testkit.Contains(t, session.MustCall("retrieve_tools", object{"query": "echo", "detail": "compact"}), `"id":"s:echo"`, `"sig":"(text?: string)"`, `"lossy":false`)
	testkit.Contains(t, session.Call("retrieve_tools", object{"query": " "}).Text, "needs a query")

	testkit.Contains(t, session.MustCall("describe_tool", object{"tool_ids": []string{"s:echo", "s:write", "only:read", "x"}}),
		`"inputSchema":{"type":"object","properties":{"text"`, `"id":"s:write","error":"tool_disabled"`, `"id":"only:read","error":"tool_disabled"`, `"id":"x","error":"unknown_tool"`)
	testkit.Equal(t, "a disabled tool", code(session.Call("call_tool_write", object{"name": "s:write"})), "tool_disabled")
	testkit.Equal(t, "its calls", server.Count("write"), 0)
}

var cacheKey = regexp.MustCompile(`key="(\w+)"`)

func TestALongResultIsCutAndCanBeReadWhole(t *testing.T) {
	core, session := serve(t, object{"tool_response_limit": 300}, mock.New(t).Stdio("s"))
	type page struct {
		Records []json.RawMessage
		Meta    struct {
			NextOffset  int             `json:"next_offset"`
			RecordPath  string          `json:"record_path"`
			OtherFields json.RawMessage `json:"other_fields"`
		}
	}
	var key string
	readWhole := func(text string) (all page) {
		cut := session.MustCall("call_tool_read", object{"name": "s:echo", "args": object{"text": text}})
		shown, notice, _ := strings.Cut(cut, "\n[The text was cut")
		if len(shown) > 300 || len(shown) < 297 || !strings.HasPrefix(text, shown) {
			t.Fatalf("the cut text is %q", cut)
		}
		key = cacheKey.FindStringSubmatch(notice)[1]
		for more := true; more; more = all.Meta.NextOffset > 0 {
			next := testkit.Decode[page](t, session.MustCall("read_cache", object{"key": key, "offset": all.Meta.NextOffset, "limit": 7}))
			all.Records, all.Meta = append(all.Records, next.Records...), next.Meta
		}
		return all
	}

	prose := "a" + strings.Repeat("天", 400) + "\n" + strings.Repeat("line\r\n", 100)
	testkit.Equal(t, "the lines joined", strings.Join(testkit.Decode[[]string](t, rawjson.Marshal(readWhole(prose).Records)), ""), prose)

	items := slices.Repeat([]json.RawMessage{json.RawMessage(`{"id":9007199254740993}`)}, 60)
	list := readWhole(fmt.Sprintf(`{"cursor":"next","items":%s}`, rawjson.Marshal(items)))
	testkit.Equal(t, "the items", list.Records, items)
	testkit.Equal(t, "the rest", list.Meta.RecordPath+string(list.Meta.OtherFields), `items{"cursor":"next"}`)

	token := testkit.Decode[struct{ Token string }](t, core.Run("token", "create", "other", "-o", "json")).Token
	testkit.Equal(t, "another client's read", code(core.ConnectAs(token, "/mcp").Call("read_cache", object{"key": key})), "cache_miss")
	testkit.Equal(t, "the command line's result", core.Run("call", "tool-read", "-t", "s:blob", "-j", `{"bytes":999}`), strings.Repeat("x", 999)+"\n")
}

func TestAScriptsCallsTakeTheCallPath(t *testing.T) {
	server := mock.New(t)
	core, session := serve(t, object{"enable_code_execution": true, "code_execution_max_tool_calls": 3}, with(server.Stdio("s"), "disabled_tools", []string{"delete"}))
	run := func(arguments object) string { return session.MustCall("code_execution", arguments) }

	testkit.Equal(t, "the value", run(object{
		"code":    `call_tools(["echo", "delete", "write", "read"].map(tool => ({server: "s", tool, args: input})), {max_parallel: 1}).map(r => r.ok || r.error.code)`,
		"input":   object{"text": "hi"},
		"options": object{"max_tool_calls": 99},
	}), `{"ok":true,"value":[true,"ACCESS_DENIED",true,"MAX_TOOL_CALLS_EXCEEDED"]}`)
	parent := core.Rows(activity.TypeInternalToolCall)[0]
	testkit.Contains(t, string(parent.Arguments), "call_tools", `"hi"`)
	children := core.Rows(activity.TypeToolCall, activity.TypePolicyDecision)
	testkit.Equal(t, "rows", len(children), 4)
	for _, child := range children {
		testkit.Equal(t, "parent of "+child.ToolName, child.ParentID, parent.RequestID)
	}
	testkit.Equal(t, "calls", server.Count(mcp.MethodCallTool), 2)

	core.Write(core.Dir.Join("scripts", "stored.js"), "\ufeff6 * 7\r\n")
	for want, arguments := range map[string]object{
		`"value":42`:         {"script": "stored"},
		"bare name":          {"script": "../mcp_config"},
		"SERVER_NOT_ALLOWED": {"code": `call_tool("s", "echo")`, "options": object{"allowed_servers": []string{"other"}}},
		"INVALID_LANGUAGE":   {"code": "1", "language": "python"},
		"exactly one":        {},
		"TIMEOUT":            {"code": `call_tool("s", "slow"); for (;;) {}`, "options": object{"timeout_ms": 300}},
		"MB of memory":       {"code": `const all = []; for (;;) all.push("x".repeat(1e7))`},
	} {
		testkit.Contains(t, run(arguments), want)
	}
	testkit.Equal(t, "afterwards", run(object{"code": `call_tool("s", "echo", {text: "well"}).result.content[0].text`}), `{"ok":true,"value":"well"}`)
}

func TestCodeExecutionIsOffByDefault(t *testing.T) {
	_, session := serve(t, nil)
	result := session.Call("code_execution", object{"code": "1"})
	testkit.Equal(t, "isError", result.IsError, true)
	testkit.Contains(t, result.Text, "enable_code_execution")
}

type object = testkit.Object

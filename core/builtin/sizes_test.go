package builtin_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/mcp"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
)

func TestASearchKeepsToTheResponseLimit(t *testing.T) {
	tools := make([]mock.Tool, 100)
	for i := range tools {
		tools[i] = mock.Tool{Name: fmt.Sprint("page_", i), Description: "Update a page.",
			Schema: fmt.Sprintf(`{"type":"object","properties":{"id":{"type":"string","description":%q}}}`, strings.Repeat("word ", 400))}
	}
	tools[0] = mock.Tool{Name: "enormous", Schema: fmt.Sprintf(`{"type":"object","properties":{"id":{"description":%q}}}`, strings.Repeat("x", 50_000))}
	_, session := serve(t, object{"tool_response_limit": 10_000}, mock.New(t, tools...).Stdio("s"))
	type answer struct {
		Tools []struct {
			Name, Sig   string
			InputSchema json.RawMessage
		}
		Total  int
		Notice string
	}
	search := func(query string, limit int, detail string) answer {
		text := session.MustCall("retrieve_tools", object{"query": query, "limit": limit, "detail": detail})
		found := testkit.Decode[answer](t, text)
		if len(text) > 10_000 || found.Total != len(found.Tools) {
			t.Errorf("%d bytes, with %d tools and a total of %d", len(text), len(found.Tools), found.Total)
		}
		return found
	}
	testkit.Equal(t, "the notice when all fit", search("page", 3, "full").Notice, "")

	some := search("page", 20, "full")
	testkit.Equal(t, "tools", len(some.Tools), 20)
	if last := some.Tools[19]; some.Tools[1].InputSchema == nil || last.InputSchema != nil || last.Sig != "(id?: string)" || last.Name == "" {
		t.Errorf("the entries are %.500v", some.Tools)
	}
	testkit.Contains(t, some.Notice, "describe_tool")
	testkit.Contains(t, search("page", 100, "compact").Notice, "99 matches")
	testkit.Equal(t, "the best of many is in full", search("page "+strings.Repeat("y", 20_000), 100, "full").Tools[0].InputSchema != nil, true)

	testkit.Equal(t, "a tool past the limit by itself", search("enormous", 1, "full").Tools[0].Sig, "(id?: any)")
	testkit.Contains(t, session.MustCall("describe_tool", object{"tool_ids": []string{"s:enormous"}}), strings.Repeat("x", 50_000))
}

func TestASearchLeavesOutDefinitionsThatAToolDoesNotUse(t *testing.T) {
	const definitions = `"$defs":{"a/b c":{"items":{"$ref":"#/$defs/inner/properties/p"}},"inner":{"$anchor":"here","not":{"$ref":"#/$defs/inner"},"maximum":9007199254740993},"spare":{}},"definitions":{"old":{}}`
	_, session := serve(t, nil, mock.New(t,
		mock.Tool{Name: "pointer", Schema: `{"properties":{"p":{"$ref":"#/$defs/a~1b%20c"}},` + definitions + `}`},
		mock.Tool{Name: "anchor", Schema: `{"properties":{"p":{"$ref":"#here"}},` + definitions + `}`}).Stdio("s"))
	pruned := session.MustCall("retrieve_tools", object{"query": "pointer"})
	testkit.Contains(t, pruned, `"a/b c":`, "9007199254740993")
	testkit.Lacks(t, pruned, "spare", "definitions")
	testkit.Contains(t, session.MustCall("retrieve_tools", object{"query": "anchor"}), definitions)
	testkit.Contains(t, session.MustCall("describe_tool", object{"tool_ids": []string{"s:pointer"}}), definitions)
}

func TestAProtocolErrorKeepsToTheResponseLimit(t *testing.T) {
	core, _ := serve(t, object{"tool_response_limit": 1000}, mock.New(t, mock.Tool{Name: "fail", Annotations: mock.ReadOnly, Handle: func(*mock.Request) (json.RawMessage, error) {
		return nil, mcp.Errorf(-32000, "%s", strings.Repeat("x", 50_000))
	}}).Stdio("s"))
	result := core.Connect("/mcp").Call("call_tool_read", object{"name": "s:fail"})
	testkit.Contains(t, result.Text, "read_cache")
	if size := len(rawjson.Marshal(result.Meta)); size > 1500 {
		t.Errorf("_meta has %d bytes", size)
	}
}

func TestStructuredContentDoesNotGetAroundPaging(t *testing.T) {
	_, session := serve(t, object{"tool_response_limit": 1000}, mock.New(t, mock.Tool{Name: "give", Annotations: mock.ReadOnly, Handle: func(r *mock.Request) (json.RawMessage, error) {
		return rawjson.Set(mock.Text(r.Argument("text")), "structuredContent", rawjson.Get(r.Arguments, "structured")), nil
	}}).Stdio("s"))
	long := strings.Repeat("x", 5000)
	asJSON := `{"a":1,"b":"` + long + `"}`
	for name, test := range map[string]struct {
		text       string
		structured object
		shows      string
		pages      []string
	}{
		"the text as its only member": {long, object{"content": long}, "", []string{long}},
		"the text as JSON":            {asJSON, object{"a": 1, "b": long}, "", []string{asJSON}},
		"a few fields beside it":      {long, object{"cursor": "c2"}, `{"cursor":"c2"}`, []string{long}},
		"long beside a summary":       {"One row.", object{"a": 1, "b": long}, "One row.", []string{asJSON}},
		"both long":                   {long + "y", object{"a": 1, "b": long}, "", []string{long + "y", asJSON}},
	} {
		result := session.Call("call_tool_read", object{"name": "s:give", "args": object{"text": test.text, "structured": test.structured}})
		if result.StructuredContent != nil || len(result.Text) > 1400 {
			t.Errorf("%s: %d bytes of text, and %.50v", name, len(result.Text), result.StructuredContent)
		}
		testkit.Contains(t, result.Text, test.shows)
		var pages []string
		for _, key := range cacheKey.FindAllStringSubmatch(result.Text, -1) {
			whole := ""
			for offset := 0; whole == "" || offset > 0; {
				page := testkit.Decode[struct {
					Records []string
					Meta    struct {
						Next int `json:"next_offset"`
					}
				}](t, session.MustCall("read_cache", object{"key": key[1], "offset": offset}))
				whole, offset = whole+strings.Join(page.Records, ""), page.Meta.Next
			}
			pages = append(pages, whole)
		}
		testkit.Equal(t, name, pages, test.pages)
	}
	short := session.Call("call_tool_read", object{"name": "s:give", "args": object{"text": long[:600], "structured": object{"content": long[:600]}}})
	testkit.Equal[any](t, "within the limit", short.StructuredContent, map[string]any{"content": long[:600]})
}

func TestARefusalOfArgumentsComesWithTheSchema(t *testing.T) {
	const schema = `{"type":"object","required":["n"]}`
	_, session := serve(t, nil, mock.New(t, mock.Tool{Name: "t", Annotations: mock.ReadOnly, Schema: schema, Handle: func(r *mock.Request) (json.RawMessage, error) {
		if words := r.Argument("error"); words != "" {
			return nil, mcp.Errorf(mcp.CodeInvalidParams, "%s", words)
		}
		return rawjson.Set(mock.Text(r.Argument("text")), "isError", rawjson.Get(r.Arguments, "isError")), nil
	}}).Stdio("s"))
	refusal := session.Call("call_tool_read", object{"name": "s:t", "args": object{"error": "Try again."}})
	testkit.Contains(t, refusal.Text, "Try again.", schema)
	testkit.Equal(t, "code", code(refusal), "protocol_error")
	for words, aboutArguments := range map[string]bool{
		"MCP error -32602: Input validation error: Invalid arguments for tool t":        true,
		"Error executing tool t: 1 validation error for tArguments\nn\n Field required": true,
		`validating "arguments": validating root: required: missing properties`:         true,
		"missing required parameter: owner":                                             true,
		"'n' is a required property":                                                    true,
		"ENOENT: no such file or directory":                                             false,
		"MCP error -32602: Output validation error: Invalid structured content":         false,
	} {
		result := session.Call("call_tool_read", object{"name": "s:t", "args": object{"text": words, "isError": true}})
		testkit.Equal(t, "a schema after "+words, strings.Contains(result.Text, schema), aboutArguments)
		testkit.Equal(t, "a success", session.MustCall("call_tool_read", object{"name": "s:t", "args": object{"text": words}}), words)
	}
}

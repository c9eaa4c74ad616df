package pipeline_test

import (
	"net/http"
	"testing"

	"mcpproxy/core/mcp"
	"mcpproxy/core/redact"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
	"mcpproxy/core/testkit/rig"
	"mcpproxy/storage/journal"
)

func TestAResultIsRecordedAsAClientReadsIt(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, "", mock.New(t,
		mock.Tool{Name: "repeats", Handle: mock.Returns(`{"content":[],"isError":false,"isError":true}`)},
		mock.Tool{Name: "escapes", Handle: mock.Returns(`{"content":[],"is\u0045rror":true}`)},
	).Stdio("m"))
	for _, tool := range []string{"repeats", "escapes"} {
		testkit.Equal(t, "the exit code of "+tool, r.Try("call", "tool-write", "-t", "m:"+tool).Code, 1)
		rig.Has(t, r.Last(journal.KindOutcome), object{"action.tool": tool, "status": "error"})
	}
}

func TestAModelThatARequestNamesIsMaskedInTheJournal(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, "", newForum(t).Stdio("forum"))
	send := openSession(r, r.Token("cursor"))
	send(mcp.MethodCallTool, `{"name":"read","_meta":{"model":"small-1 `+testkit.APIKey+`"}}`)
	testkit.Equal(t, "the model", r.Last(journal.KindOutcome).Model, "small-1 "+redact.Mask)
}

func TestAToolThatIsUnknownOrNotOfferedIsRefused(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, "rules: [{id: no, effect: deny, tools: [build]}]", newForum(t).Stdio("forum"))
	token := r.Token("cursor")
	for _, path := range []string{"/mcp/all", "/mcp/s/forum"} {
		answer := rig.Request(t, token, http.MethodPost, r.URL+path, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"nope"}}`).Text
		rig.Has(t, answer, testkit.Object{"error.code": mcp.CodeInvalidParams})
		rig.Has(t, r.Last(journal.KindIntent), testkit.Object{"outcome": "unknown_tool", "action.tool": "nope"})
	}
	described := r.ConnectAs(token, "/mcp").MustCall("describe_tool", testkit.Object{"tool_ids": []string{"forum:build", "forum:read"}})
	rig.Has(t, described, testkit.Object{"errors.#.error": []string{"not_permitted"}, "definitions.#.name": []string{"forum:read"}})
}

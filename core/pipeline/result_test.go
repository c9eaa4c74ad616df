package pipeline_test

import (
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

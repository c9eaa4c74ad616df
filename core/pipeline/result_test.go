package pipeline_test

import (
	"testing"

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

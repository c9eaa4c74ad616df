package main_test

import (
	"encoding/json"
	"testing"

	"go.yaml.in/yaml/v3"

	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
	"mcpproxy/core/testkit/rig"
)

func TestWhatAPersonApprovesHidesNoCharacter(t *testing.T) {
	t.Parallel()
	hidden := []string{"\u200b", "\U000e0041", "\U000e0000", "\u2028", "\u3164", "m\u200d", "m\ufe00"}
	argument, shown := "", "می\u200cروم ❤\ufe0f\u200d🔥 1\ufe0f\u20e3"
	for _, character := range hidden {
		argument += "r" + character
	}
	files := mock.New(t, mock.Tool{Name: "write"})
	r := rig.Start(t, rig.AskBeforeWrites, files.Stdio("files"))
	r.Agent("cursor").Call("files__write", json.RawMessage(`{"path":"`+argument+`","note":"`+shown+`"}`))
	for _, format := range []string{"table", "json", "yaml"} {
		testkit.Lacks(t, r.Run("approvals", "list", "-o", format), hidden...)
	}
	testkit.Contains(t, r.Run("approvals", "list"), `r\u200br`, shown)
	rig.Has(t, r.Run("approvals", "list", "-o", "json"), testkit.Object{"0.arguments.path": argument})
	var listed []struct{ Arguments map[string]string }
	testkit.Check(t, yaml.Unmarshal([]byte(r.Run("approvals", "list", "-o", "yaml")), &listed))
	testkit.Equal(t, "the arguments in YAML", listed[0].Arguments, map[string]string{"path": argument, "note": shown})

	files.SetTools(mock.Tool{Name: "write"}, mock.Tool{Name: "wri\u200bte"})
	r.AwaitRows("quarantine_change", 1)
	testkit.Lacks(t, r.Run("upstream", "inspect", "files"), "\u200b")
}

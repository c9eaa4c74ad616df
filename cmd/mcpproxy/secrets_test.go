package main_test

import (
	"slices"
	"strings"
	"testing"

	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
)

func TestAServerStartsOnceItsSecretIsSet(t *testing.T) {
	t.Parallel()
	m := mock.New(t)
	entry := m.HTTP("notes")
	entry["headers"] = testkit.Object{"X-Odd": "${keyring:notes}"}
	core := testkit.Start(t, entry)
	if list := core.Run("upstream", "list", "-o", "json"); !strings.Contains(list, "secrets set notes") {
		t.Fatalf("the unset secret is not named in %s", list)
	}
	set := core.Command("secrets", "set", "notes")
	set.Stdin = strings.NewReader("\ufeffcanary é\r\n")
	said, err := set.CombinedOutput()
	if err != nil || !strings.Contains(string(said), "Restarted notes") {
		t.Fatalf("%s, %v", said, err)
	}
	testkit.Eventually(t, "the server to connect", func() bool {
		list, _ := core.API.Servers(t.Context())
		return list.Stats.Connected == 1
	})
	core.Connect("/mcp").MustCall("call_tool_read", testkit.Object{"name": "notes:read", "args": testkit.Object{"text": "canary é"}})
	if sent := m.Await("read", 1).Header.Get("X-Odd"); sent != "canary é" {
		t.Errorf("the server got %q", sent)
	}
	awaitRowBy(core, "test-client")
	shown := []string{string(said), core.Run("secrets", "list"), core.Run("activity", "export", "--include-bodies"), core.Run("secrets", "delete", "notes")}
	if slices.ContainsFunc(shown, func(text string) bool { return strings.Contains(text, "canary") || !strings.Contains(text, "notes") }) {
		t.Errorf("got %q", shown)
	}
	if again := core.Try("secrets", "delete", "notes"); again.Code == 0 || core.Try("secrets", "set", "empty").Code == 0 {
		t.Errorf("got %+v, or an empty secret was stored", again)
	}
}

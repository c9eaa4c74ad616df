package main_test

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"mcpproxy/core/activity"
	"mcpproxy/core/api"
	"mcpproxy/core/mcp"
	"mcpproxy/core/testkit"
)

// openEvents connects to /events over TCP and reads the status that opens it.
func openEvents(t *testing.T, core *testkit.Core, query, lastID string) *mcp.EventReader {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), testkit.Patience)
	t.Cleanup(cancel)
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, core.URL+"/events?apikey="+testkit.APIKey+query, nil)
	request.Header.Set("Last-Event-ID", lastID)
	response, err := http.DefaultClient.Do(request) //nolint:bodyclose // Cancelling closes it.
	if err != nil {
		t.Fatal(err)
	}
	stream := mcp.NewEventReader(response.Body)
	if first, err := stream.Next(); err != nil || first.Name != "status" || !gjson.GetBytes(first.Data, "running").Bool() || stream.Retry == 0 {
		t.Fatalf("the stream opened with %s %s, %v", first.Name, first.Data, err)
	}
	return stream
}

// eventsUntil returns the names of the events up to the first with the given one.
func eventsUntil(t *testing.T, stream *mcp.EventReader, last string) (names []string) {
	t.Helper()
	for !slices.Contains(names, last) {
		event, err := stream.Next()
		if err != nil {
			t.Fatalf("no %s after %v: %v", last, names, err)
		}
		if strings.HasPrefix(event.Name, "activity.") && (!gjson.GetBytes(event.Data, "payload").IsObject() || gjson.GetBytes(event.Data, "timestamp").Int() == 0) {
			t.Errorf("%s carries %s", event.Name, event.Data)
		}
		names = append(names, event.Name)
	}
	return names
}

func TestEventsHaveTheSpecifiedNamesAndResume(t *testing.T) {
	t.Parallel()
	core, _ := serveNotes(t, nil)
	stream, agent := openEvents(t, core, "", ""), core.Connect("/mcp")
	agent.MustCall("call_tool_read", notesCall("read", "", nil))
	names := eventsUntil(t, stream, "activity.tool_call.completed")
	resumeAt := stream.LastID

	agent.MustCall("retrieve_tools", testkit.Object{"query": "note"})
	agent.Call("call_tool_read", notesCall("delete", "", nil))
	core.Run("upstream", "restart", "notes")
	if err := core.API.ActOnServer(t.Context(), "notes", api.QuarantineServer); err != nil {
		t.Fatal(err)
	}
	core.Run("upstream", "remove", "notes", "--yes")
	core.Stop()
	rest := eventsUntil(t, stream, "activity.system.stop")
	for _, want := range []string{"activity.tool_call.started", "activity.internal_tool_call.completed", "activity.policy_decision",
		"activity.server_change", "activity.quarantine_change", "activity.config_change", "servers.changed", "config.saved"} {
		if !slices.Contains(append(names, rest...), want) {
			t.Errorf("no %s among %v and %v", want, names, rest)
		}
	}

	rowEvents := func(names []string) []string {
		return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, "activity.") })
	}
	replayed := eventsUntil(t, openEvents(t, core.Serve(), "", resumeAt), "activity.system.start")
	if want := append(rowEvents(rest), "activity.system.start"); !slices.Equal(rowEvents(replayed), want) {
		t.Errorf("resumed with %v, want %v", replayed, want)
	}
}

func TestAStalledEventReaderHoldsUpNoCallAndMissesNoRow(t *testing.T) {
	t.Parallel()
	core, _ := serveNotes(t, nil)
	stalled, agent := openEvents(t, core, "&type=tool_call", ""), core.Connect("/mcp")
	const calls = 150 // Their rows are more than the sockets' buffers hold.
	text := strings.Repeat("word ", 12_000)
	for range calls {
		agent.MustCall("call_tool_read", notesCall("echo", "", testkit.Object{"text": text}))
	}
	for range calls {
		eventsUntil(t, stalled, "activity.tool_call.completed")
	}
}

func TestNoticesTellOfRowsWithoutCarryingThem(t *testing.T) {
	t.Parallel()
	core := testkit.Start(t)
	ctx, cancel := context.WithTimeout(t.Context(), testkit.Patience)
	defer cancel()
	agent := core.Connect("/mcp")
	for event, err := range core.API.Events(ctx, api.EventOptions{Rows: api.RowsAsNotice}) {
		if _, isRow := event.Record(); err != nil || isRow {
			t.Fatalf("got %s, %v", event.Name, err)
		}
		if event.Name == api.EventStatus {
			agent.MustCall("retrieve_tools", testkit.Object{"query": "anything"})
		}
		if event.Name == api.EventActivityChanged {
			if page, err := core.API.Activity(ctx, activity.Query{}); err != nil || page.Activities[0].ToolName != "retrieve_tools" {
				t.Fatalf("after the notice the log has %+v, %v", page, err)
			}
			return
		}
	}
	t.Fatal("no notice came")
}

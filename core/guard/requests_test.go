package guard

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"mcpproxy/core/activity"
	"mcpproxy/core/recorder"
	"mcpproxy/storage/journal"
)

func heldAfter(sent ...activity.Operation) *requests {
	r := new(requests)
	for _, risk := range sent {
		r.begin(journal.Action{Risk: risk}, journal.Decision{})
	}
	r.hold(journal.Decision{Effect: journal.RequireApproval, RuleID: "ask"}, new(standing))
	return r
}

func TestAHoldKeepsHandles(t *testing.T) {
	for _, handle := range []string{`"task":{"taskId":"t1"}`, `"resultType":"input_required","requestState":"opaque"`} {
		result := string(heldAfter().conclude(recorder.Outcome{Result: []byte("{" + handle + "}")}, false).Result)
		meta := gjson.Get(result, "_meta")
		if !strings.Contains(result, handle) || strings.Contains(result, "isError") || meta.Get("retry_safe").Raw != "false" ||
			meta.Get("execution").Str != "pending_or_unknown" || !strings.Contains(meta.Get("message").Str, "do not make the call again") {
			t.Errorf("got %s", result)
		}
	}
}

func TestAProtocolErrorAfterAHoldStaysOne(t *testing.T) {
	got := heldAfter(activity.OperationRead).conclude(recorder.Outcome{Status: activity.StatusError, Code: "protocol_error"}, false)
	if got.Code != "protocol_error" || got.Status != activity.StatusError || got.Result != nil || len(got.Egress) != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestAWriteThatTheListOmitsStillCounts(t *testing.T) {
	var sent []activity.Operation
	for range mostRequests {
		sent = append(sent, activity.OperationRead)
	}
	got := heldAfter(append(sent, activity.OperationWrite)...).conclude(recorder.Outcome{Result: []byte("{}")}, true)
	if got.Code != CodePartialExecution || got.EgressOmitted != 1 || got.Egress[0].Dispatch != journal.DispatchInFlight {
		t.Errorf("got %s with %d omitted", got.Code, got.EgressOmitted)
	}
}

func TestAnApprovalMessageIsNotRepeated(t *testing.T) {
	first := heldAfter().conclude(recorder.Outcome{Result: []byte("{}")}, true)
	if again := heldAfter().conclude(first, true); gjson.GetBytes(again.Result, "content.#").Int() != 1 {
		t.Errorf("got %s", again.Result)
	}
}

package enforce

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"mcpproxy/core/approval"
	"mcpproxy/core/call"
)

func heldAfter(sent ...call.Risk) *sends {
	r := new(sends)
	for _, risk := range sent {
		r.begin(call.Action{Risk: risk}, call.Decision{})
	}
	r.hold(call.Decision{Effect: call.RequireApproval, RuleID: "ask"}, new(approval.Request))
	return r
}

func TestAHoldKeepsHandles(t *testing.T) {
	for _, handle := range []string{`"task":{"taskId":"t1"}`, `"resultType":"input_required","requestState":"opaque"`} {
		result := string(heldAfter().conclude(&call.Result{Body: []byte("{" + handle + "}")}, false).Body)
		meta := gjson.Get(result, "_meta")
		if !strings.Contains(result, handle) || strings.Contains(result, "isError") || meta.Get("retry_safe").Raw != "false" ||
			meta.Get("execution").Str != "pending_or_unknown" || !strings.Contains(meta.Get("message").Str, "do not make the call again") {
			t.Errorf("got %s", result)
		}
	}
}

func TestAProtocolErrorAfterAHoldStaysOne(t *testing.T) {
	got := heldAfter(call.Read).conclude(&call.Result{Status: call.StatusError, Code: "protocol_error"}, false)
	if got.Code != "protocol_error" || got.Status != call.StatusError || got.Body != nil || len(got.Egress) != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestAWriteThatTheListOmitsStillCounts(t *testing.T) {
	var sent []call.Risk
	for range maxListedSends {
		sent = append(sent, call.Read)
	}
	got := heldAfter(append(sent, call.Write)...).conclude(&call.Result{Body: []byte("{}")}, true)
	if got.Code != call.CodePartialExecution || got.EgressOmitted != 1 || got.Egress[0].Dispatch != call.DispatchInFlight {
		t.Errorf("got %s with %d omitted", got.Code, got.EgressOmitted)
	}
}

func TestAnApprovalMessageIsNotRepeated(t *testing.T) {
	first := heldAfter().conclude(&call.Result{Body: []byte("{}")}, true)
	if again := heldAfter().conclude(first, true); gjson.GetBytes(again.Body, "content.#").Int() != 1 {
		t.Errorf("got %s", again.Body)
	}
}

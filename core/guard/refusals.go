package guard

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"mcpproxy/core/activity"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/recorder"
	"mcpproxy/storage/journal"
)

// The labels of refusals, as a reply's _meta.code and the journal give them.
const (
	CodeDenied            = "policy_denied"
	CodePolicyUnavailable = "policy_unavailable"
	CodeTokenRevoked      = "token_revoked"
	CodeApprovalRequired  = "approval_required"
	CodeApprovalRejected  = "approval_rejected"
	CodeTooManyHolds      = "too_many_approvals"
	CodeBudgetExhausted   = "budget_exhausted"
	CodeResourceDenied    = "resource_denied"
	CodePartialExecution  = "partial_execution"
)

func sentence(statement, reason string) string {
	if reason != "" {
		statement += ": " + strings.TrimRight(reason, ".")
	}
	return statement + "."
}

func byRule(decision journal.Decision) string {
	if decision.RuleID == "" {
		return ""
	}
	return fmt.Sprintf(" by the rule %q", decision.RuleID)
}

func member(name string, value any) rawjson.Member {
	return rawjson.Member{Name: name, Value: rawjson.Marshal(value)}
}

func decisionMember(d journal.Decision) rawjson.Member {
	return member("decision", map[string]string{"effect": string(d.Effect), "reason": d.Reason, "rule_id": d.RuleID, "policy_version": d.PolicyVersion})
}

func approvalMember(asked standing) rawjson.Member {
	return member("approval", map[string]any{"id": asked.ID, "expires_at": asked.ExpiresAt})
}

// withMeta adds members to a result's _meta.
func withMeta(result json.RawMessage, members ...rawjson.Member) json.RawMessage {
	return rawjson.Edit(result, rawjson.Member{Name: "_meta", Value: rawjson.Edit(rawjson.Get(result, "_meta"), members...)})
}

// asError makes a result, which may be nil, an error that ends with text unless it says that already.
func asError(result json.RawMessage, text string, meta ...rawjson.Member) json.RawMessage {
	var content []json.RawMessage
	said := false
	for _, block := range gjson.GetBytes(result, "content").Array() {
		content = append(content, json.RawMessage(block.Raw))
		inJSON := strings.Trim(string(rawjson.AppendString(nil, text)), `"`)
		said = said || strings.Contains(block.Get("text").Str, text) || strings.Contains(block.Get("text").Str, inJSON)
	}
	if !said {
		content = append(content, rawjson.Edit(nil, member("type", "text"), member("text", text)))
	}
	return withMeta(rawjson.Edit(result, member("content", content), member("isError", true)), meta...)
}

func refusal(status activity.Status, code, text string, decision journal.Decision, meta ...rawjson.Member) *recorder.Outcome {
	meta = append([]rawjson.Member{member("code", code), decisionMember(decision)}, meta...)
	return &recorder.Outcome{Status: status, Code: code, Error: text, Result: asError(nil, text, meta...)}
}

func denial(decision journal.Decision) string {
	return sentence("Denied"+byRule(decision), decision.Reason)
}

func deny(call *recorder.Call, code, ruleID, reason string) *recorder.Outcome {
	call.Decision = journal.Decision{Effect: journal.Deny, RuleID: ruleID, Reason: reason, PolicyVersion: call.Authorization.PolicyVersion}
	return refusal(activity.StatusBlocked, code, denial(call.Decision), call.Decision)
}

const credentialEnded = "the token has been revoked or has expired"

func revoked(call *recorder.Call) *recorder.Outcome {
	return deny(call, CodeTokenRevoked, "", credentialEnded)
}

func unavailable(call *recorder.Call) *recorder.Outcome {
	return deny(call, CodePolicyUnavailable, "", "the policy cannot be loaded; a person can see why with `mcpproxy status`")
}

func unrecorded(call *recorder.Call, err error) *recorder.Outcome {
	call.Approval = journal.Approval{}
	refused := deny(call, journal.OutcomeAuditUnavailable, "", "the call cannot be recorded: "+err.Error())
	refused.Status = activity.StatusRejected
	return refused
}

func rejected(call *recorder.Call, answer standing) *recorder.Outcome {
	call.Decision.Effect, call.Decision.Reason = journal.Deny, "a person rejected the call"
	text := sentence("A person rejected this call", answer.objection) + " Do not repeat it unless the user asks you to."
	return refusal(activity.StatusBlocked, CodeApprovalRejected, text, call.Decision)
}

// holding does not say how to approve: an agent with a shell would try it.
func holding(decision journal.Decision, asked standing) string {
	return fmt.Sprintf("%s Tell the user that request %s waits for a person's answer in MCPProxy.",
		sentence("Held for approval"+byRule(decision), decision.Reason), asked.ID)
}

const repeatAdvice = "Once it is approved, repeat the call with exactly the same arguments."

func hold(decision journal.Decision, asked standing) *recorder.Outcome {
	return refusal(activity.StatusHeld, CodeApprovalRequired, holding(decision, asked)+" "+repeatAdvice, decision, approvalMember(asked))
}

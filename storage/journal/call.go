package journal

import "mcpproxy/core/activity"

// Action is what a call or an upstream request would do.
type Action struct {
	Tool string `json:"tool,omitzero"`
	// Server is the server's name.
	Server      string `json:"vendor,omitzero"`
	Environment string `json:"environment,omitzero"`
	// Method is the kind of request, such as tools/call, or an HTTP method.
	Method        string             `json:"normalized_action,omitzero"`
	ResourceType  string             `json:"resource_type,omitzero"`
	ResourceScope string             `json:"resource_scope,omitzero"`
	Risk          activity.Operation `json:"request_risk,omitzero"`
	// Variant is the built-in tool that the call came through.
	Variant string `json:"variant,omitzero"`
}

// Admission is what was known and decided before a call was sent. Its outcome repeats it.
type Admission struct {
	Decision      Decision      `json:"decision,omitzero"`
	Authorization Authorization `json:"authorization,omitzero"`
	Upstream      Upstream      `json:"upstream_identity,omitzero"`
	Approval      Approval      `json:"approval,omitzero"`
	// Model is the language model that the token or the request named.
	Model string `json:"model,omitzero"`
	// Marks are the data classes that the principal was marked with.
	Marks []string `json:"owner_classes,omitempty"`
	// Budgets gain their Settlement between the intent and the outcome.
	Budgets []Budget `json:"budgets,omitempty"`
}

// Effect is a verdict.
type Effect string

// The verdicts.
const (
	Allow           Effect = "allow"
	Deny            Effect = "deny"
	RequireApproval Effect = "require_approval"
)

// Decision is a verdict with its ground. Reason never quotes an argument.
type Decision struct {
	Effect Effect `json:"effect"`
	// RuleID is empty when no rule matched and the default decided.
	RuleID        string `json:"rule_id,omitzero"`
	PolicyVersion string `json:"policy_version,omitzero"`
	Reason        string `json:"reason,omitzero"`
}

// Authorization is the signed generation that a decision was taken under.
type Authorization struct {
	Generation        uint64 `json:"generation,omitzero"`
	PolicyVersion     string `json:"policy_version,omitzero"`
	RevocationVersion string `json:"revocation_version,omitzero"`
}

// Upstream says whose credential a call used, and for which host or program. It holds no credential.
type Upstream struct {
	Label     string `json:"label,omitzero"`
	Authority string `json:"authority,omitzero"`
}

// Approval ties a held call to its proposal.
type Approval struct {
	Proposal string `json:"proposal"`
	// ConsumedSeq is the call_consumption record of the approval that let the call run.
	ConsumedSeq uint64 `json:"consumed_seq,omitzero"`
}

// Budget is a call's draw on one budget.
type Budget struct {
	ID         string `json:"id"`
	State      string `json:"state"`
	Settlement string `json:"settlement,omitzero"`
}

// Effects is what a call did besides answering.
type Effects struct {
	Egress []Egress `json:"egress,omitempty"`
	// EgressOmitted counts the requests that did not fit in the list.
	EgressOmitted int          `json:"egress_omitted,omitzero"`
	Subprocesses  []Subprocess `json:"subprocesses,omitempty"`
	// Labels are the data classes of the result, and Marked those that it put on the principal.
	Labels []string `json:"labels,omitempty"`
	Marked []string `json:"marked,omitempty"`
}

// Egress is one request that a call made or wanted to make.
type Egress struct {
	Action   Action   `json:"action"`
	Decision Decision `json:"decision"`
	Dispatch Dispatch `json:"dispatch"`
}

// Dispatch is what the transport did with a request.
type Dispatch string

// The dispatch states. The first three were attempted.
const (
	DispatchCompleted     Dispatch = "completed"
	DispatchFailed        Dispatch = "failed"
	DispatchInFlight      Dispatch = "in_flight"
	DispatchDenied        Dispatch = "denied"
	DispatchHeld          Dispatch = "held"
	DispatchBlockedByHold Dispatch = "blocked_by_hold"
)

// Attempted reports whether the request went on the wire.
func (d Dispatch) Attempted() bool {
	return d == DispatchCompleted || d == DispatchFailed || d == DispatchInFlight
}

// Subprocess is a program whose own traffic the core cannot see.
type Subprocess struct {
	Program string `json:"program"`
	URL     string `json:"url,omitzero"`
	// State is succeeded, failed or started.
	State string `json:"state"`
}

// The outcome labels that reports count. Any refusal's code is a label too.
const (
	OutcomeInterrupted       = "interrupted"
	OutcomeAuditUnavailable  = "audit_unavailable"
	OutcomeEgressDenied      = "egress_denied"
	OutcomeEgressHeld        = "egress_approval_required"
	OutcomeEgressBehindAHold = "egress_blocked_by_prior_hold"
)

package call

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

// The first three were attempted.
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

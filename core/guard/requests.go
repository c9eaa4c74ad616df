package guard

import (
	"log/slog"
	"slices"
	"sync"

	"mcpproxy/core/activity"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/recorder"
	"mcpproxy/storage/journal"
)

// mostRequests bounds the egress list of one outcome.
const mostRequests = 256

const behindAHold = "Not sent, because an earlier request of the same call is held for approval."

// requests is the account of what one call sent or wanted to send: a tool call's HTTP requests,
// or a script's tool calls. Once one is held, no later one goes out.
type requests struct {
	guard *Guard
	call  *recorder.Call

	mu      sync.Mutex
	list    []journal.Egress
	omitted int
	// reads and writes count the sends that began, also those that the list omits.
	reads, writes int
	// held is the first hold, and denied the first denial.
	held      *standing
	holdRule  journal.Decision
	denied    *journal.Decision
	concluded bool
}

// record starts a journal record about the call.
func (r *requests) record(kind journal.Kind) journal.Record {
	record := recorder.By(r.call.Actor)
	record.Kind, record.RequestID, record.ParentID = kind, r.call.RequestID, r.call.ParentID
	record.Authorization = r.call.Authorization
	return record
}

// add returns the request's place in the list, which is past its end if the list is full.
func (r *requests) add(action journal.Action, decision journal.Decision, dispatch journal.Dispatch) (place int) {
	if place = len(r.list); place < mostRequests {
		r.list = append(r.list, journal.Egress{Action: action, Decision: decision, Dispatch: dispatch})
	} else {
		r.omitted++
	}
	return place
}

func (r *requests) count(risk activity.Operation, n int) {
	if risk == activity.OperationRead {
		r.reads += n
	} else {
		r.writes += n
	}
}

// begin notes a request that is about to be sent.
func (r *requests) begin(action journal.Action, decision journal.Decision) (place int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.count(action.Risk, 1)
	return r.add(action, decision, journal.DispatchInFlight)
}

func (r *requests) end(place int, dispatch journal.Dispatch) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if place < len(r.list) {
		r.list[place].Dispatch = dispatch
	}
}

func (r *requests) isHeld() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.held != nil
}

// refuse notes a request that is denied, or held if asked is set.
func (r *requests) refuse(action journal.Action, decision journal.Decision, asked *standing) {
	r.mu.Lock()
	outcome := journal.OutcomeEgressHeld
	if asked != nil {
		r.add(action, decision, journal.DispatchHeld)
		r.hold(decision, asked)
	} else {
		r.add(action, decision, journal.DispatchDenied)
		if outcome = journal.OutcomeEgressDenied; r.denied == nil {
			r.denied = &decision
		}
	}
	r.mu.Unlock()
	r.guard.journalEgress(r.record(journal.KindEgressDecision), action, decision, outcome)
}

func (r *requests) hold(decision journal.Decision, asked *standing) {
	if r.held == nil {
		r.held, r.holdRule = asked, decision
	}
}

// block notes a request that the policy allows but that comes after a hold.
func (r *requests) block(action journal.Action, decision journal.Decision) {
	r.mu.Lock()
	r.add(action, decision, journal.DispatchBlockedByHold)
	r.mu.Unlock()
	r.guard.journalEgress(r.record(journal.KindEgressDecision), action, decision, journal.OutcomeEgressBehindAHold)
}

func (g *Guard) journalEgress(record journal.Record, action journal.Action, decision journal.Decision, outcome string) {
	record.Action, record.Decision, record.Outcome = action, decision, outcome
	if _, err := g.Recorder.Control(record); err != nil {
		slog.Error("cannot record a refused request", "error", err)
	}
}

// conclude adds the list to an outcome, and tells the caller what a hold or a denial left undone.
// ownContent says that the result is the call's own work even though it failed, as a script's is.
func (r *requests) conclude(o recorder.Outcome, ownContent bool) recorder.Outcome {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.concluded = true
	o.Egress, o.EgressOmitted = slices.Clone(r.list), r.omitted
	failedHere := o.Code != "" && !ownContent
	switch {
	case o.Result == nil: // A protocol error reaches the caller as it is.
	case r.held != nil:
		if failedHere {
			o.Result = nil
		}
		o = r.concludeHeld(o)
	case r.denied != nil && failedHere:
		o.Status, o.Code, o.Error = activity.StatusBlocked, journal.OutcomeEgressDenied, denial(*r.denied)
		if r.writes > 0 {
			o.Error += " " + partialWarning
		}
		o.Result = asError(nil, o.Error, append(r.execution("not_started"), member("code", o.Code), decisionMember(*r.denied))...)
	}
	return o
}

const partialWarning = "Earlier requests of this call may already have taken effect. Do not repeat the whole call: check what was done first."

func (r *requests) execution(otherwise string) []rawjson.Member {
	switch {
	case r.writes > 0:
		otherwise = "partial_or_unknown"
	case r.reads > 0:
		otherwise = "reads_only"
	}
	return []rawjson.Member{member("execution", otherwise), member("retry_safe", r.writes == 0)}
}

func (r *requests) concludeHeld(o recorder.Outcome) recorder.Outcome {
	code, advice, held := CodeApprovalRequired, repeatAdvice, holding(r.holdRule, *r.held)
	o.Status, o.Code = activity.StatusHeld, journal.OutcomeEgressHeld
	if r.writes > 0 {
		code, advice = CodePartialExecution, partialWarning
		o.Status, o.Code = activity.StatusError, CodePartialExecution
	}
	meta := []rawjson.Member{member("code", code), decisionMember(r.holdRule), approvalMember(*r.held)}
	if continues(o.Result) {
		o.Error = held + " Go on with this task or request for input; do not make the call again."
		meta = append(meta, r.execution("pending_or_unknown")[0], member("retry_safe", false), member("message", o.Error))
		o.Result = withMeta(o.Result, meta...)
		return o
	}
	o.Error = held + " " + advice
	o.Result = asError(o.Result, o.Error, append(meta, r.execution("not_started")...)...)
	return o
}

// continues reports whether a result is a handle on work that goes on.
func continues(result []byte) bool {
	kind := rawjson.GetString(result, "resultType")
	return kind == "input_required" || kind == "task" || rawjson.Get(result, "task") != nil
}

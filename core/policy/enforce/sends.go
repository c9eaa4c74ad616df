package enforce

import (
	"slices"
	"sync"

	"mcpproxy/core/approval"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/call"
	"mcpproxy/core/policy"
	"mcpproxy/core/recorder"
	"mcpproxy/storage/journal"
)

// maxListedSends bounds the egress list of one outcome.
const maxListedSends = 256

// sends lists what one call sent or wanted to send: a tool call's HTTP requests, or a script's tool calls.
// Once one is held, no later one goes out.
type sends struct {
	recorder *recorder.Recorder
	request  *call.Request

	mu      sync.Mutex
	list    []call.Egress
	omitted int
	// reads and writes count the sends that began, also those that the list omits.
	reads, writes int
	// held and heldBy are the first hold, and denied the first denial.
	held      *approval.Request
	heldBy    call.Decision
	denied    *call.Decision
	concluded bool
}

// add returns the send's place in the list, which is past its end if the list is full. The caller holds the lock.
func (s *sends) add(action call.Action, decision call.Decision, dispatch call.Dispatch) (place int) {
	if place = len(s.list); place < maxListedSends {
		s.list = append(s.list, call.Egress{Action: action, Decision: decision, Dispatch: dispatch})
	} else {
		s.omitted++
	}
	return place
}

func (s *sends) count(risk call.Risk, n int) {
	if risk == call.Read {
		s.reads += n
	} else {
		s.writes += n
	}
}

// begin notes a send that is about to go out.
func (s *sends) begin(action call.Action, decision call.Decision) (place int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.count(action.Risk, 1)
	return s.add(action, decision, call.DispatchInFlight)
}

func (s *sends) end(place int, dispatch call.Dispatch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if place < len(s.list) {
		s.list[place].Dispatch = dispatch
	}
}

func (s *sends) isHeld() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.held != nil
}

func (s *sends) hold(decision call.Decision, held *approval.Request) {
	if s.held == nil {
		s.held, s.heldBy = held, decision
	}
}

// refuse notes and journals a send that is denied, or held if held is set.
func (s *sends) refuse(action call.Action, decision call.Decision, held *approval.Request) {
	dispatch, code := call.DispatchDenied, call.CodeEgressDenied
	s.mu.Lock()
	if held != nil {
		dispatch, code = call.DispatchHeld, call.CodeEgressHeld
		s.hold(decision, held)
	} else if s.denied == nil {
		s.denied = &decision
	}
	s.mu.Unlock()
	s.stop(action, decision, dispatch, code)
}

// block notes and journals a send that the policy allows but that comes after a hold.
func (s *sends) block(action call.Action, decision call.Decision) {
	s.stop(action, decision, call.DispatchBlockedByHold, call.CodeEgressBehindHold)
}

func (s *sends) stop(action call.Action, decision call.Decision, dispatch call.Dispatch, code call.Code) {
	s.mu.Lock()
	s.add(action, decision, dispatch)
	s.mu.Unlock()
	record := recorder.About(s.request)
	record.Kind, record.Action, record.Decision, record.Outcome = journal.KindEgressDecision, action, decision, string(code)
	_, err := s.recorder.Control(record)
	recorder.LogFailure(err)
}

// conclude adds the list to a result, and tells the caller what a hold or a denial left undone.
// keepBody says that the body is the call's own work even if it failed, as a script's is.
func (s *sends) conclude(result *call.Result, keepBody bool) *call.Result {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.concluded = true
	result.Egress, result.EgressOmitted = slices.Clone(s.list), s.omitted
	failedHere := result.Code != "" && !keepBody
	switch {
	case result.Body == nil: // A protocol error reaches the caller as it is.
	case s.held != nil:
		if failedHere {
			result.Body = nil
		}
		s.concludeHeld(result)
	case s.denied != nil && failedHere:
		result.Status, result.Code, result.Message = call.StatusBlocked, call.CodeEgressDenied, deniedText(*s.denied)
		if s.writes > 0 {
			result.Message += " " + partialWarning
		}
		meta := call.Meta{Code: result.Code, Decision: call.MetaDecision(*s.denied), Execution: s.execution("not_started"), RetrySafe: new(s.writes == 0)}
		result.Body = call.ErrorBody(meta, result.Message)
	}
	return result
}

func (s *sends) execution(ifNothingWasSent string) string {
	switch {
	case s.writes > 0:
		return "partial_or_unknown"
	case s.reads > 0:
		return "reads_only"
	}
	return ifNothingWasSent
}

func (s *sends) concludeHeld(result *call.Result) {
	meta, advice := heldMeta(s.heldBy, s.held), repeatAdvice
	result.Status, result.Code, result.Message = call.StatusHeld, call.CodeEgressHeld, heldText(s.heldBy, s.held)
	if s.writes > 0 {
		meta.Code, advice = call.CodePartialExecution, partialWarning
		result.Status, result.Code = call.StatusError, call.CodePartialExecution
	}
	// A task, or a request for input, must stay usable.
	if kind := rawjson.GetString(result.Body, "resultType"); kind == "input_required" || kind == "task" || rawjson.Get(result.Body, "task") != nil {
		result.Message += " Go on with this task or request for input; do not make the call again."
		meta.Execution, meta.RetrySafe, meta.Message = s.execution("pending_or_unknown"), new(false), result.Message
		result.Body = withMeta(result.Body, meta)
		return
	}
	result.Message += " " + advice
	meta.Execution, meta.RetrySafe = s.execution("not_started"), new(s.writes == 0)
	result.Body = withMeta(asError(result.Body, result.Message), meta)
}

// Script is a running script, whose sends are its tool calls. Without a policy it is nil.
type Script struct{ sends }

// BeginScript returns what the script's calls are admitted with.
func (e *Enforcer) BeginScript(in *InForce, r *call.Request) *Script {
	if in.Policy == policy.None {
		return nil
	}
	r.Authorization = in.Versions()
	return &Script{sends{recorder: e.recorder, request: r}}
}

// End adds the script's calls to its result, and says how far it got if one of them was held.
func (s *Script) End(result *call.Result) *call.Result {
	if s == nil {
		return result
	}
	return s.conclude(result, true)
}

// endCall notes how a call ended. A hold on one of the call's HTTP requests holds the script too.
func (s *Script) endCall(t *Ticket, sent bool) {
	dispatch := call.DispatchFailed
	switch {
	case sent:
		dispatch = call.DispatchCompleted
	case t.held != nil:
		dispatch = call.DispatchHeld
	case t.denied != nil:
		dispatch = call.DispatchDenied
	}
	s.end(t.place, dispatch)
	s.mu.Lock()
	defer s.mu.Unlock()
	if !sent {
		s.count(t.request.Risk, -1)
	}
	s.hold(t.heldBy, t.held)
}

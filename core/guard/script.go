package guard

import (
	"context"

	"mcpproxy/core/recorder"
	"mcpproxy/storage/journal"
)

// Script is a running script, whose requests are its tool calls. A nil Script changes nothing.
type Script struct{ requests }

type scriptKey struct{}

func scriptOf(ctx context.Context) *Script {
	script, _ := ctx.Value(scriptKey{}).(*Script)
	return script
}

// BeginScript returns the context for a script's tool calls. The Script is nil when there is no policy.
func (g *Guard) BeginScript(ctx context.Context, call *recorder.Call) (context.Context, *Script) {
	a := g.authority()
	if a.policy == nil {
		return ctx, nil
	}
	call.Authorization = a.versions()
	script := &Script{requests{guard: g, call: call}}
	return context.WithValue(ctx, scriptKey{}, script), script
}

// End adds the script's calls to its outcome, and says how far it got if one of them was held.
func (s *Script) End(outcome recorder.Outcome) recorder.Outcome {
	if s == nil {
		return outcome
	}
	return s.conclude(outcome, true)
}

// endCall notes how a call ended. A hold on one of its own requests holds the script too.
func (s *Script) endCall(place int, call *Pass, sent bool) {
	dispatch := journal.DispatchCompleted
	s.mu.Lock()
	if !sent {
		s.count(call.facts.Risk, -1)
		dispatch = journal.DispatchFailed
	}
	if call.held != nil {
		s.hold(call.holdRule, call.held)
	}
	s.mu.Unlock()
	switch {
	case !sent && call.held != nil:
		dispatch = journal.DispatchHeld
	case !sent && call.denied != nil:
		dispatch = journal.DispatchDenied
	}
	s.end(place, dispatch)
}

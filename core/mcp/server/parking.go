package server

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"sync"

	"mcpproxy/core/base/rawjson"
)

// parking holds the calls that wait for a retry, each under a random requestState that is good once.
type parking struct {
	mu    sync.Mutex
	calls map[string]parkedCall
}

type parkedCall struct {
	*statelessCall
	stopWaiting func()
}

func (p *parking) put(call *statelessCall) (state string) {
	state = rand.Text()
	p.mu.Lock()
	defer p.mu.Unlock()
	waiting, cancel := context.WithTimeout(call.request.caller.Principal.Lifetime(), answerTime)
	context.AfterFunc(waiting, func() {
		if p.remove(state) {
			call.end()
		}
	})
	if p.calls == nil {
		p.calls = map[string]parkedCall{}
	}
	p.calls[state] = parkedCall{call, cancel}
	return state
}

func (p *parking) remove(state string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	parked, found := p.calls[state]
	if found {
		delete(p.calls, state)
		parked.stopWaiting()
	}
	return found
}

// take returns the call that a retry names, if the same principal repeats the same request.
func (p *parking) take(retry *statelessRequest) *statelessCall {
	p.mu.Lock()
	parked, found := p.calls[retry.state]
	p.mu.Unlock()
	if !found || !retry.repeats(parked.request) || !p.remove(retry.state) {
		return nil
	}
	return parked.statelessCall
}

func (r *statelessRequest) repeats(first *statelessRequest) bool {
	// A client may encode the same params anew, in another order.
	essence := func(params json.RawMessage) []byte {
		return rawjson.Canonical(rawjson.Edit(params, rawjson.Member{Name: "_meta"}))
	}
	return r.caller.Principal.Key() == first.caller.Principal.Key() && r.caller.Scope == first.caller.Scope &&
		r.Method == first.Method && bytes.Equal(essence(r.Params), essence(first.Params))
}

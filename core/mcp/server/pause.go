package server

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/base/wait"
	"mcpproxy/core/mcp"
)

// gatherTime lets questions that a server asks together reach the client in one round.
const gatherTime = 5 * time.Millisecond

var (
	questionMethods      = []string{mcp.MethodElicit, mcp.MethodSample, mcp.MethodListRoots}
	questionCapabilities = []string{"elicitation", "sampling", "roots"}
)

// statelessCall is the mcp.Peer of a stateless client, which cannot be sent a request.
// When the server asks something, the call stays running but is parked, the client is answered
// with input_required, and its retry takes the call up again. The server sees one call.
type statelessCall struct {
	// request is the one that began the call.
	request *statelessRequest
	// end cancels the call and frees its place. Whoever holds the call last calls it.
	end func()
	// asked has a token when there may be new questions. It is nil if the call cannot pause.
	asked chan struct{}
	// done is closed once result and err are set.
	done   chan struct{}
	result json.RawMessage
	err    error

	mu sync.Mutex
	// out is the reply to the client's latest request, and retry is that request unless it is the first.
	out       *stream
	retry     *statelessRequest
	questions map[string]question
	lastKey   int
}

type question struct {
	Method string          `json:"method"`
	Params json.RawMessage `json:"params"`
	answer chan json.RawMessage
}

func (c *statelessCall) Capabilities() json.RawMessage { return c.request.capabilities }
func (c *statelessCall) LogLevel() string              { return c.request.logLevel }
func (c *statelessCall) Session() string               { return c.request.client }

func (c *statelessCall) canBeAsked() bool {
	return c.request.mayPause() && slices.ContainsFunc(questionCapabilities, func(capability string) bool {
		return bytes.Contains(c.request.capabilities, []byte(capability))
	})
}

func (c *statelessCall) Notify(method string, params json.RawMessage) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case method == mcp.NotifyElicitationComplete, method == mcp.NotifyLog && (c.LogLevel() == "" || !severeEnough(params, c.LogLevel())):
		return
	case method == mcp.NotifyProgress && c.retry != nil:
		if c.retry.progressToken == nil {
			return
		}
		params = rawjson.Set(params, mcp.MetaProgressToken, c.retry.progressToken)
	}
	c.out.send(mcp.Message{Method: method, Params: params})
}

func (c *statelessCall) Request(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
	if c.asked == nil || !slices.Contains(questionMethods, method) || !mcp.Allows(c.Capabilities(), method, params) {
		return nil, mcp.MissingCapability(method, params)
	}
	// The Go SDK's client cannot read a question without params.
	if params == nil {
		params = emptyObject
	}
	answer := make(chan json.RawMessage, 1)
	c.mu.Lock()
	c.lastKey++
	key := strconv.Itoa(c.lastKey)
	c.questions[key] = question{method, params, answer}
	c.mu.Unlock()
	wait.Wake(c.asked)
	select {
	case result := <-answer:
		return result, nil
	case <-ctx.Done():
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.questions, key)
		return nil, context.Cause(ctx)
	}
}

// openQuestions is the inputRequests object, or nil if there are none.
func (c *statelessCall) openQuestions() json.RawMessage {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.questions) == 0 {
		return nil
	}
	return rawjson.Marshal(c.questions)
}

// takeUp hands over a retry's answers. Questions that it leaves open are asked again.
func (c *statelessCall) takeUp(retry *statelessRequest, out *stream) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.retry, c.out = retry, out
	for key, q := range c.questions {
		if response := rawjson.Get(retry.responses, key); response != nil {
			q.answer <- response
			delete(c.questions, key)
		}
	}
	if len(c.questions) > 0 {
		wait.Wake(c.asked)
	}
}

// runPausable runs a call on a goroutine of its own, because it may outlive this HTTP request.
func (s *Server) runPausable(ctx context.Context, x *exchange, call *statelessCall) {
	call.asked, call.done, call.questions = make(chan struct{}, 1), make(chan struct{}), map[string]question{}
	request := call.request
	go func() {
		defer close(call.done)
		call.result, call.err = s.answerStateless(ctx, request)
	}()
	s.answerOrPause(x, request, call)
}

func (s *Server) resume(x *exchange, retry *statelessRequest) {
	call := s.parked.take(retry)
	if call == nil {
		x.fail(http.StatusOK, retry.ID, mcp.Errorf(mcp.CodeInvalidParams,
			"the requestState has expired, was used already or belongs to another request; make the request again without it"))
		return
	}
	call.takeUp(retry, &x.stream)
	s.answerOrPause(x, retry, call)
}

// answerOrPause answers a request with the call's outcome or with its questions, whichever comes first.
func (s *Server) answerOrPause(x *exchange, request *statelessRequest, call *statelessCall) {
	for {
		select {
		case <-x.gone:
			call.end()
			<-call.done
			s.conclude(x, request, call.result, call.err)
			return
		case <-call.done:
			defer call.end()
			s.conclude(x, request, call.result, call.err)
			return
		case <-call.asked:
			time.Sleep(gatherTime)
			if questions := call.openQuestions(); questions != nil {
				x.succeed(request.ID, rawjson.Marshal(struct {
					Type      string          `json:"resultType"`
					Questions json.RawMessage `json:"inputRequests"`
					State     string          `json:"requestState"`
				}{"input_required", questions, s.parked.put(call)}))
				return
			}
		}
	}
}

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
		return rawjson.Canonical(rawjson.Without(params, "_meta"))
	}
	return r.caller.Principal.Key() == first.caller.Principal.Key() && r.caller.Scope == first.caller.Scope &&
		r.Method == first.Method && bytes.Equal(essence(r.Params), essence(first.Params))
}

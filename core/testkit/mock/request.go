package mock

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/mcp"
)

// Request is a message that the mock received, and the means to act while answering it.
type Request struct {
	mcp.Message
	// Tool and Arguments are set for tools/call.
	Tool      string
	Arguments json.RawMessage
	// Header is nil over stdio.
	Header http.Header
	// Context ends when the request is cancelled or its connection ends.
	Context context.Context

	server  *Server
	session *session
	out     *stream
}

// stream carries whole messages to the client.
type stream struct {
	mu sync.Mutex
	// write is nil once the stream has ended. Last says that text is the response to a request.
	write func(text []byte, last bool)
	crash func()
}

func (s *stream) sendText(text []byte, last bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.write != nil {
		s.write(text, last)
	}
}

func (s *stream) send(m mcp.Message) {
	line := m.AppendLine(nil)
	s.sendText(line[:len(line)-1], m.Method == "")
}

func (s *stream) finish() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.write = nil
}

func (r *Request) Argument(name string) string { return rawjson.GetString(r.Arguments, name) }

// Send writes any text, as one line or one event.
func (r *Request) Send(text string) { r.out.sendText([]byte(text), false) }

// Notify sends a notification that belongs to the request.
func (r *Request) Notify(method, params string) {
	r.out.send(mcp.Message{Method: method, Params: json.RawMessage(params)})
}

// Progress reports progress, if the request asked for that.
func (r *Request) Progress(done int) {
	if token := rawjson.Get(r.Params, "_meta", mcp.MetaProgressToken); token != nil {
		r.Notify(mcp.NotifyProgress, fmt.Sprintf(`{"progressToken":%s,"progress":%d}`, token, done))
	}
}

// Crash ends the process, or breaks the HTTP connection.
func (r *Request) Crash() { r.out.crash() }

// errInputRequired is how a stateless server asks: the handler returns it, and runs again with the answer.
type errInputRequired json.RawMessage

func (errInputRequired) Error() string { return "input required" }

// Ask puts one question to the client, in the way of the mock's version. The handler must return its error.
func (r *Request) Ask(method, params string) (json.RawMessage, error) {
	if mcp.Stateless(r.server.Version) {
		if answer := rawjson.Get(r.Params, "inputResponses", "question"); answer != nil && rawjson.GetString(r.Params, "requestState") == "asked" {
			return answer, nil
		}
		return nil, errInputRequired(fmt.Sprintf(
			`{"resultType":"input_required","requestState":"asked","inputRequests":{"question":{"method":%q,"params":%s}}}`, method, params))
	}
	answer := make(chan mcp.Message, 1)
	r.server.mu.Lock()
	r.server.lastID++
	id := fmt.Sprintf(`"question-%d"`, r.server.lastID)
	r.session.answers[id] = answer
	r.server.mu.Unlock()
	r.out.send(mcp.Message{ID: json.RawMessage(id), Method: method, Params: json.RawMessage(params)})
	select {
	case m := <-answer:
		if m.Error != nil {
			return nil, m.Error
		}
		return m.Result, nil
	case <-r.Context.Done():
		return nil, r.Context.Err()
	}
}

func (r *Request) sendTagged(m mcp.Message) {
	m.Params = rawjson.Set(m.Params, "_meta", rawjson.Set(nil, mcp.MetaSubscriptionID, r.ID))
	r.out.send(m)
}

func (r *Request) respond(result json.RawMessage, err error) {
	response := mcp.Message{ID: r.ID, Result: result}
	if question, ok := errors.AsType[errInputRequired](err); ok {
		response.Result = json.RawMessage(question)
	} else if err != nil && !errors.As(err, &response.Error) {
		response.Error = mcp.Errorf(mcp.CodeInternalError, "%v", err)
	} else if result != nil && mcp.Stateless(r.server.Version) && rawjson.Get(result, "resultType") == nil {
		response.Result = rawjson.Set(result, "resultType", json.RawMessage(`"complete"`))
	}
	if r.Context.Err() == nil && (response.Result != nil || response.Error != nil) {
		r.out.send(response)
	}
}

// Package bridge connects a client that speaks MCP in lines to an HTTP endpoint: the core's, on the local
// socket, or a remote server's. The client keeps one connection however often the other end restarts.
package bridge

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/base/wait"
	"mcpproxy/core/mcp"
)

// probeTime is how often a client that has closed its input is checked for still reading.
const probeTime = 3 * time.Second

// bridge is the side towards the client.
type bridge struct {
	link *link
	out  *output
	// answering counts the messages whose work will end of its own accord.
	answering sync.WaitGroup
	// turn closes when the last handshake or notification has arrived, which later lines must not overtake.
	turn chan struct{}

	mu      sync.Mutex
	running []*request
}

// request is a line on its way from the client.
type request struct {
	line []byte
	// Message is empty for a batch.
	mcp.Message
	// ids are those of the requests in the line.
	ids []json.RawMessage
	// version is set if the request is a stateless one.
	version string
	// ours marks a request whose answer is not for the client.
	ours   bool
	cancel context.CancelFunc
}

func newRequest(line []byte, m mcp.Message) *request {
	r := &request{line: line, Message: m}
	if m.IsRequest() {
		r.ids = []json.RawMessage{m.ID}
	}
	return r
}

// run relays messages until ctx is done, or in has ended and its requests have their answers.
func run(ctx context.Context, in io.Reader, out io.Writer, l *link) error {
	ctx, cancel := context.WithCancel(ctx)
	b := &bridge{link: l, out: &output{w: out}, turn: make(chan struct{})}
	close(b.turn)
	l.lifetime, l.out, l.session = ctx, b.out, newSession(ctx, nil)
	defer l.close()
	defer cancel()

	// A read of standard input cannot be interrupted, so it is left behind when ctx ends.
	ended := make(chan error, 1)
	go func() {
		err := b.readLines(ctx, in)
		l.refuseQuestions()
		go func() {
			defer cancel()
			for wait.For(ctx, probeTime) {
				if !b.out.isRead() {
					return
				}
			}
		}()
		b.answering.Wait()
		ended <- err
	}()
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
		return nil
	}
}

func (b *bridge) readLines(ctx context.Context, in io.Reader) error {
	lines := mcp.NewLineReader(in)
	for {
		switch line, err := lines.Next(); {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, mcp.ErrTooLarge):
			id, isResponse := mcp.Salvage(line)
			failure := mcp.Failure(id, mcp.Errorf(mcp.CodeInvalidRequest, "%v", err))
			if isResponse {
				b.take(ctx, failure.Append(nil))
			} else {
				b.out.send(failure)
			}
		case err != nil:
			return err
		case len(bytes.TrimSpace(line)) > 0:
			b.take(ctx, bytes.TrimPrefix(line, []byte("\uFEFF")))
		}
	}
}

// take never waits, so that the client's answers and cancellations always get through.
func (b *bridge) take(ctx context.Context, line []byte) {
	if parts, isBatch := mcp.Split(line); isBatch {
		batch := &request{line: line}
		for _, part := range parts {
			if m, _ := mcp.ParseFromClient(part); m.IsRequest() {
				batch.ids = append(batch.ids, m.ID)
			} else if m.Method == "" {
				b.link.takeQuestion(m.ID)
			}
		}
		b.start(ctx, batch)
		return
	}
	m, failure := mcp.ParseFromClient(line)
	switch r := newRequest(line, m); {
	case failure != nil:
		b.out.send(mcp.Failure(m.ID, failure))
	case m.Method == "":
		if asker := b.link.takeQuestion(m.ID); asker != nil {
			b.answering.Go(func() { b.link.tell(ctx, asker, r) })
		}
	case !m.IsRequest():
		if m.Method == mcp.NotifyCancelled {
			b.cancel(rawjson.Get(m.Params, "requestId"))
		}
		b.inTurn(func() { b.link.notify(ctx, r) })
	case m.Method == mcp.MethodPing && b.link.core != nil:
		b.out.send(pong(m))
	case m.Method == mcp.MethodInitialize:
		b.inTurn(func() { b.fail(ctx, r, b.link.initialize(ctx, r)) })
	default:
		b.start(ctx, r)
	}
}

// pong answers in the core's place: a ping asks whether this process lives, and is no reason to start a core.
func pong(ping mcp.Message) mcp.Message {
	if version := statedVersion(ping); mcp.Stateless(version) {
		return mcp.Failure(ping.ID, mcp.Errorf(mcp.CodeMethodNotFound, "version %s has no ping", mcp.StatelessVersion))
	}
	return mcp.Message{ID: ping.ID, Result: json.RawMessage("{}")}
}

func statedVersion(m mcp.Message) string {
	return rawjson.GetString(m.Params, "_meta", mcp.MetaProtocolVersion)
}

func (b *bridge) inTurn(work func()) {
	previous, done := b.turn, make(chan struct{})
	b.turn = done
	b.answering.Go(func() {
		defer close(done)
		<-previous
		work()
	})
}

func (b *bridge) start(ctx context.Context, r *request) {
	ctx, r.cancel = context.WithCancel(ctx)
	b.mu.Lock()
	b.running = append(b.running, r)
	b.mu.Unlock()
	turn := b.turn
	work := func() {
		defer b.forget(r)
		if <-turn; ctx.Err() == nil {
			b.fail(ctx, r, b.link.relay(ctx, r))
		}
	}
	if r.Method == mcp.MethodListen {
		go work()
	} else {
		b.answering.Go(work)
	}
}

// fail reports an error, if there is one, to the requests in r that still wait.
func (b *bridge) fail(ctx context.Context, r *request, err error) {
	if err == nil || ctx.Err() != nil {
		return
	}
	if _, noCore := errors.AsType[startError](err); noCore && r.IsRequest() {
		b.out.send(Refusal(r.Message, err))
		return
	}
	for _, id := range r.ids {
		b.out.send(mcp.Failure(id, err))
	}
	// A batch that holds no request may be refused too.
	if r.ids == nil {
		b.out.send(mcp.Failure(nil, err))
	}
}

// Refusal is the response to a request that no core answered. For a tool call it is
// a result with isError, because clients need not show a protocol error to the model.
func Refusal(request mcp.Message, err error) mcp.Message {
	_, isProtocolError := errors.AsType[*mcp.Error](err)
	// A call that asks for a task can take no other result.
	if isProtocolError || request.Method != mcp.MethodCallTool || rawjson.Get(request.Params, "task") != nil {
		return mcp.Failure(request.ID, err)
	}
	result := append(rawjson.AppendString([]byte(`{"content":[{"type":"text","text":`), err.Error()), `}],"isError":true}`...)
	if mcp.Stateless(statedVersion(request)) {
		result = rawjson.Set(result, "resultType", json.RawMessage(`"complete"`))
	}
	return mcp.Message{ID: request.ID, Result: result}
}

// cancel hangs up on a request, which is how the stateless version cancels one.
func (b *bridge) cancel(id json.RawMessage) {
	b.mu.Lock()
	defer b.mu.Unlock()
	named := slices.DeleteFunc(slices.Clone(b.running), func(r *request) bool { return !sameID(r.ID, id) })
	if len(named) == 1 {
		named[0].cancel()
	}
}

// sameID allows for a peer that writes an id in another way than it read it.
func sameID(a, b json.RawMessage) bool {
	return a != nil && b != nil && (bytes.Equal(a, b) || bytes.Equal(rawjson.Canonical(a), rawjson.Canonical(b)))
}

func (b *bridge) forget(r *request) {
	r.cancel()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.running = slices.DeleteFunc(b.running, func(other *request) bool { return other == r })
}

// output writes whole lines to the client. It ignores failures, because a client
// that has stopped reading has closed our input too, or soon will.
type output struct {
	mu sync.Mutex
	w  io.Writer
}

func (o *output) send(m mcp.Message) { o.line(m.Append(nil)) }

func (o *output) line(message []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	_, _ = o.w.Write(append(mcp.OneLine(message), '\n'))
}

// isRead writes a space, which JSON allows before the next message. Only a write shows on every system that the reader has gone.
func (o *output) isRead() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	_, err := o.w.Write([]byte(" "))
	return err == nil
}

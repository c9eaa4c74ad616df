// Package bridge connects an AI client that speaks MCP over standard input and output to the core's
// Streamable HTTP endpoint on the local socket. The client keeps one connection however often the core restarts.
package bridge

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"mcpproxy/core/api"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/mcp"
)

// lastAnswersTime is how long requests may still run after the client has closed its input.
const lastAnswersTime = 30 * time.Second

type Options struct {
	Core *api.Client
	// StartCore returns once a core answers. It is called when a request finds none.
	StartCore func(context.Context) error
	// Server selects /mcp/s/NAME in place of /mcp.
	Server string
	// ClientName replaces the name that the client gives itself.
	ClientName string
}

type bridge struct {
	link *link
	out  *output
	// answering counts the requests that will end of their own accord.
	answering sync.WaitGroup

	mu      sync.Mutex
	running []*request
}

// request is a line that waits for a response.
type request struct {
	line []byte
	// Message is empty for a batch, whose requests have the ids in batch.
	mcp.Message
	batch []json.RawMessage
	// version is set if the request is a stateless one.
	version string
	cancel  context.CancelFunc
}

// Run relays messages until in ends or ctx is done.
func Run(ctx context.Context, in io.Reader, out io.Writer, options Options) error {
	ctx, cancel := context.WithCancel(ctx)
	b := &bridge{out: &output{w: out}}
	b.link = newLink(ctx, options, b.out)
	defer b.link.close()
	defer cancel()

	// A read of standard input cannot be interrupted, so it is left behind when ctx ends.
	ended := make(chan error, 1)
	go func() {
		err := b.readLines(ctx, in)
		defer time.AfterFunc(lastAnswersTime, cancel).Stop()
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
				b.link.tell(ctx, http.MethodPost, failure.Append(nil))
			} else {
				b.out.send(failure)
			}
		case err != nil:
			return err
		case len(bytes.TrimSpace(line)) > 0:
			b.take(ctx, line)
		}
	}
}

// take waits for what must reach the core before the next line does, and for nothing else.
func (b *bridge) take(ctx context.Context, line []byte) {
	if parts, isBatch := mcp.Split(line); isBatch {
		batch := &request{line: line}
		for _, part := range parts {
			if m, _ := mcp.ParseFromClient(part); m.IsRequest() {
				batch.batch = append(batch.batch, m.ID)
			}
		}
		b.start(ctx, batch)
		return
	}
	m, failure := mcp.ParseFromClient(line)
	switch {
	case failure != nil:
		b.out.send(mcp.Failure(m.ID, failure))
	case !m.IsRequest():
		if m.Method == mcp.NotifyCancelled {
			b.cancel(rawjson.Get(m.Params, "requestId"))
		}
		b.link.tell(ctx, http.MethodPost, line)
	case m.Method == mcp.MethodPing:
		// A ping asks whether this process lives, and is no reason to start a core that a person stopped.
		b.out.send(mcp.Message{ID: m.ID, Result: json.RawMessage("{}")})
	case m.Method == mcp.MethodInitialize:
		result, err := b.link.initialize(ctx, line)
		if err != nil {
			b.out.send(mcp.Failure(m.ID, err))
		} else {
			b.out.send(mcp.Message{ID: m.ID, Result: result})
		}
	default:
		b.start(ctx, &request{line: line, Message: m})
	}
}

func (b *bridge) start(ctx context.Context, r *request) {
	ctx, r.cancel = context.WithCancel(ctx)
	b.mu.Lock()
	b.running = append(b.running, r)
	b.mu.Unlock()
	run := func() {
		defer b.forget(r)
		if b.link.sessionID() == "" {
			r.version = rawjson.GetString(r.Params, "_meta", mcp.MetaProtocolVersion)
		}
		relay := b.link.relay
		if r.Method == mcp.MethodListen {
			relay = b.link.listen
		}
		if err := relay(ctx, r); err != nil && ctx.Err() == nil {
			b.fail(r, err)
		}
	}
	if r.Method == mcp.MethodListen {
		go run()
	} else {
		b.answering.Go(run)
	}
}

func (b *bridge) fail(r *request, err error) {
	if r.batch == nil {
		b.out.send(mcp.Failure(r.ID, err))
	}
	for _, id := range r.batch {
		b.out.send(mcp.Failure(id, err))
	}
}

// cancel hangs up on a request, which is how the stateless version cancels one.
func (b *bridge) cancel(id json.RawMessage) {
	b.mu.Lock()
	defer b.mu.Unlock()
	named := slices.DeleteFunc(slices.Clone(b.running), func(r *request) bool { return id == nil || !bytes.Equal(r.ID, id) })
	if len(named) == 1 {
		named[0].cancel()
	}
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

package relay

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"sync"

	"mcpproxy/core/mcp"
	"mcpproxy/core/wrap/handover"
)

// wholeWrite is how much every system's pipes take in one piece.
const wholeWrite = 512

// output writes whole lines to one of the pipes.
type output struct {
	mu    sync.Mutex
	pipe  *os.File
	notes *handover.Notes
	flag  handover.Flag
}

func (o *output) open(pipe *os.File, notes *handover.Notes, flag handover.Flag) {
	o.pipe, o.notes, o.flag = pipe, notes, flag
}

// send writes a message as we have read it, so that the other side cannot read it otherwise.
func (o *output) send(m mcp.Message) error { return o.write(m.AppendLine(nil)) }

// pass is send for a message that has not been changed. It keeps the line, and so the order of its members,
// unless that has more in it than we have read, such as a member that is given twice.
func (o *output) pass(m mcp.Message, line []byte) error {
	envelope := m
	if envelope.Result != nil {
		envelope.Result = json.RawMessage{}
	}
	if m.Bare || len(line) != len(envelope.Append(nil))+len(m.Result) || m.Error != nil && m.Result != nil || m.Method != "" && m.Result != nil || bytes.IndexByte(line, '\r') >= 0 {
		return o.send(m)
	}
	const worthCopying = 32 << 10
	if len(line) > worthCopying {
		return o.write(line, []byte("\n"))
	}
	return o.write(append(line, '\n'))
}

func (o *output) write(parts ...[]byte) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	// The last core left half a line.
	if o.notes.Is(o.flag) {
		if _, err := o.pipe.WriteString("\n"); err != nil {
			return err
		}
	}
	inParts := len(parts[0]) > wholeWrite
	if inParts {
		o.notes.Set(o.flag, true)
	}
	for i, part := range parts {
		if n, err := o.pipe.Write(part); err != nil {
			if i+n == 0 && inParts {
				o.notes.Set(o.flag, false)
			}
			return err
		}
	}
	o.notes.Set(o.flag, false)
	return nil
}

// turn keeps the client's messages in their order on the way to the server, though each is judged on its own.
type turn struct {
	// previous is closed when the turn before has ended.
	previous, ended chan struct{}
	once            sync.Once
}

func (t *turn) next() *turn {
	return &turn{previous: t.ended, ended: make(chan struct{})}
}

// firstTurn has ended already.
func firstTurn() *turn {
	t := &turn{ended: make(chan struct{})}
	close(t.ended)
	return t
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

// await returns once each earlier message has been sent, refused or held.
func (t *turn) await(ctx context.Context) error {
	select {
	case <-t.previous:
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

// end lets the next message go, once the earlier ones have.
func (t *turn) end() {
	t.once.Do(func() {
		if isClosed(t.previous) {
			close(t.ended)
			return
		}
		go func() {
			<-t.previous
			close(t.ended)
		}()
	})
}

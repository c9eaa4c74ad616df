package wrap

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"mcpproxy/core/api"
	"mcpproxy/core/base/wait"
	"mcpproxy/core/mcp"
	"mcpproxy/core/mcp/bridge"
	"mcpproxy/core/wrap/handover"
)

// While there is no core, nothing of the client's reaches the server: no record, no call.

const (
	// restartTime is how long a core that was there before is given to come back, so that
	// this process does not take the place of the tray or service manager that is restarting it.
	restartTime = 2 * time.Second
	// The core is looked for at growing intervals between these.
	firstPoll, slowestPoll = 20 * time.Millisecond, 2 * time.Second
	// mostKept bounds the notifications and answers that wait for the next core.
	mostKept = 1 << 20
	// mostFailedLoans is how often in a row a core may fail to take the pipes before the client is told.
	mostFailedLoans = 6
)

// recover tidies up after a core: it ends the lines that were half written, and answers the requests that were left.
func (w *wrapper) recover() {
	if w.notes.Is(handover.WritingToClient) {
		write(w.loan.ToClient, []byte("\n"))
	}
	var lost []handover.Pending
	lost, w.loan.Unread = w.notes.Recover()
	for _, pending := range lost {
		w.notes.Set(handover.Strays, true)
		w.refuse(pending.Request(), bridge.ErrCutOff)
	}
	w.notes.Set(handover.WritingToClient, false)
}

func (w *wrapper) refuse(request mcp.Message, cause error) {
	write(w.loan.ToClient, bridge.Refusal(request, cause).AppendLine(nil))
}

// write ignores a failure: a client that has stopped reading has closed its other end too, or soon will.
func write(pipe *os.File, line []byte) {
	if own, err := handover.Copy(pipe); err == nil {
		_, _ = own.Write(line)
		_ = own.Close()
	}
}

// standIn reads the client until a core can take over, and returns the link to it, or nil if the session has ended first.
func (w *wrapper) standIn(ctx context.Context) (link *handover.Link) {
	client, err := handover.Copy(w.loan.FromClient)
	if err != nil {
		return nil
	}
	chunks := readChunks(client)
	var kept []byte
	defer func() {
		go client.Close()
		for chunk := range chunks {
			w.loan.Unread = append(w.loan.Unread, chunk...)
		}
		w.loan.Unread = append(kept, w.loan.Unread...)
	}()
	lostAt, pause := time.Now(), firstPoll
	if link = w.answerUnread(ctx, &kept, lostAt); link != nil {
		return link
	}
	for poll := time.After(pause); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-poll:
			if link, _ = w.dial(ctx); link != nil {
				return link
			}
			pause = min(2*pause, slowestPoll)
			poll = time.After(pause)
		case chunk, open := <-chunks:
			if !open && len(w.loan.Unread) == 0 {
				w.inputEnded.Store(true)
				_, _ = w.server.input.Close(), w.server.output.Close()
				return nil
			} else if !open {
				chunk = []byte("\n")
			}
			if w.loan.Unread = append(w.loan.Unread, chunk...); bytes.IndexByte(chunk, '\n') >= 0 || len(w.loan.Unread) > mcp.MaxMessageSize {
				if link = w.answerUnread(ctx, &kept, lostAt); link != nil {
					return link
				}
			}
		}
	}
}

// readChunks closes its channel when the pipe ends or is closed.
func readChunks(pipe io.Reader) <-chan []byte {
	chunks := make(chan []byte)
	go func() {
		defer close(chunks)
		for room := make([]byte, 32<<10); ; {
			n, err := pipe.Read(room)
			if n > 0 {
				chunks <- bytes.Clone(room[:n])
			}
			if err != nil {
				return
			}
		}
	}()
	return chunks
}

// answerUnread goes through the whole lines that have come. A request gets a core, which is returned, or else the reason why not.
// Other messages are added to kept.
func (w *wrapper) answerUnread(ctx context.Context, kept *[]byte, lostAt time.Time) *handover.Link {
	reach := sync.OnceValues(func() (*handover.Link, error) { return w.reachCore(ctx, lostAt) })
	for {
		line, rest, isWhole := bytes.Cut(w.loan.Unread, []byte("\n"))
		if !isWhole && len(line) <= mcp.MaxMessageSize {
			return nil
		}
		messages, _ := mcp.Split(line)
		for _, message := range messages {
			switch m, failure := mcp.ParseFromClient(message); {
			case failure == nil && !m.IsRequest():
				if len(*kept)+len(message) < mostKept {
					*kept = append(append(*kept, message...), '\n')
				}
			case m.Method == mcp.MethodPing:
				// A ping asks whether the server's process lives, and is no reason to start a core.
				write(w.loan.ToClient, mcp.Message{ID: m.ID, Result: json.RawMessage("{}")}.AppendLine(nil))
			case m.ID != nil:
				link, err := reach()
				if err == nil {
					return link
				}
				w.refuse(m, err)
			}
		}
		w.loan.Unread = rest
	}
}

// reachCore starts a core if none comes by itself.
func (w *wrapper) reachCore(ctx context.Context, lostAt time.Time) (*handover.Link, error) {
	if w.failedLoans >= mostFailedLoans {
		w.failedLoans = 0
		return nil, errors.New("MCPProxy could not take over this server, so the request was not sent; its core.log says why")
	}
	for {
		if link, err := w.dial(ctx); !errors.Is(err, api.ErrNotRunning) {
			return link, err
		}
		if !w.reached || time.Since(lostAt) > restartTime {
			break
		}
		wait.For(ctx, firstPoll)
	}
	if err := w.StartCore(ctx); err != nil {
		return nil, err
	}
	return w.dial(ctx)
}

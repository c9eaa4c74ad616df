package server

import (
	"bytes"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"mcpproxy/core/mcp"
)

// heartbeatTime is below the silence after which HTTP clients and reverse proxies give up.
const heartbeatTime = 20 * time.Second

// stream is the reply to one HTTP request. It is a plain JSON body unless something is sent
// before finish, which turns it into an event stream.
//
// Any goroutine may send, and never waits: a goroutine that lives only while there is
// a backlog does the writing. The rest is for the handler's goroutine.
type stream struct {
	w       http.ResponseWriter
	control *http.ResponseController
	// gone is closed when the client hangs up, and when the handler returns.
	gone <-chan struct{}
	// A client prefers events when it lists them before JSON.
	takesEvents, prefersEvents bool
	// streaming says that the headers of an event stream have been written.
	streaming bool
	drainer   sync.WaitGroup

	mu               sync.Mutex
	backlog          []byte
	draining, closed bool
	heartbeat        *time.Timer
}

func (s *stream) start(w http.ResponseWriter, r *http.Request) {
	s.w, s.control, s.gone = w, http.NewResponseController(w), r.Context().Done()
	accept := r.Header["Accept"]
	s.takesEvents = len(accept) == 0 || slices.ContainsFunc(accept, func(kinds string) bool {
		return strings.Contains(kinds, "text/event-stream") || strings.Contains(kinds, "/*")
	})
	s.prefersEvents = len(accept) > 0 && strings.HasPrefix(accept[0], "text/event-stream")
}

// keepAlive sends a comment after delay, and then at every heartbeat.
func (s *stream) keepAlive(delay time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.heartbeat = time.AfterFunc(delay, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.hasRoom() {
			s.enqueue(append(s.backlog, ":\n\n"...))
			s.heartbeat.Reset(heartbeatTime)
		}
	})
}

// send reports false if the client is gone, takes no event stream or is too far behind.
func (s *stream) send(m mcp.Message) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.hasRoom() {
		return false
	}
	s.enqueue(m.AppendEvent(s.backlog))
	return true
}

func (s *stream) hasRoom() bool {
	select {
	case <-s.gone:
		return false
	default:
		return s.takesEvents && !s.closed && len(s.backlog) < maxBacklog
	}
}

func (s *stream) enqueue(backlog []byte) {
	s.backlog = backlog
	if !s.draining {
		s.draining = true
		s.drainer.Go(s.drain)
	}
}

func (s *stream) drain() {
	for {
		s.mu.Lock()
		events := s.backlog
		s.backlog, s.draining = nil, len(events) > 0
		s.mu.Unlock()
		if len(events) == 0 {
			return
		}
		s.beginEvents()
		s.write(events)
		_ = s.control.Flush()
	}
}

func (s *stream) beginEvents() {
	if !s.streaming {
		s.streaming = true
		s.w.Header().Set("Content-Type", "text/event-stream")
		s.w.Header().Set("Cache-Control", "no-cache")
		s.w.Header().Set("X-Accel-Buffering", "no")
	}
}

// write returns no error because net/http closes gone after a failed write.
func (s *stream) write(parts ...[]byte) {
	allowance := 0
	for _, part := range parts {
		for chunk := range slices.Chunk(part, writeChunk) {
			if allowance <= 0 {
				_ = s.control.SetWriteDeadline(time.Now().Add(stallTime))
				allowance = writeChunk
			}
			allowance -= len(chunk)
			if _, err := s.w.Write(chunk); err != nil {
				return
			}
		}
	}
}

// close stops further sends and waits until the backlog is written.
func (s *stream) close() {
	s.mu.Lock()
	s.closed = true
	if s.heartbeat != nil {
		s.heartbeat.Stop()
	}
	s.mu.Unlock()
	s.drainer.Wait()
}

// abandoned reports whether the client hung up before its reply.
func (s *stream) abandoned() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.closed
}

var (
	jsonType     = []string{"application/json"}
	closingBrace = []byte("}")
)

// finish writes the last message, given in parts so that a large result is never copied.
func (s *stream) finish(status int, parts ...[]byte) {
	s.close()
	if s.streaming || s.prefersEvents && status == http.StatusOK {
		s.beginEvents()
		s.write([]byte("event: message\ndata: "))
		for _, part := range parts {
			s.write(mcp.OneLine(part))
		}
		s.write([]byte("\n\n"))
		return
	}
	length := 0
	for _, part := range parts {
		length += len(part)
	}
	header := s.w.Header()
	header["Content-Type"], header["Content-Length"] = jsonType, []string{strconv.Itoa(length)}
	s.w.WriteHeader(status)
	s.write(parts...)
}

// finishSilently ends the reply to a cancelled request, which gets no response.
func (s *stream) finishSilently() {
	s.close()
	s.beginEvents()
}

// succeed answers with the result that the parts make up.
func (s *stream) succeed(id json.RawMessage, result ...[]byte) {
	head := bytes.TrimSuffix(mcp.Message{ID: id}.Append(make([]byte, 0, 64)), closingBrace)
	s.finish(http.StatusOK, append(append(append(make([][]byte, 0, 4), head), result...), closingBrace)...)
}

func (s *stream) fail(status int, id json.RawMessage, err error) {
	s.finish(status, mcp.Failure(id, err).Append(nil))
}

func (s *stream) refuse(status int, id json.RawMessage, format string, args ...any) {
	s.fail(status, id, mcp.Errorf(mcp.CodeInvalidRequest, format, args...))
}

package server

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"mcpproxy/core/mcp"
)

// smallBody is the size up to which a message is read without its bytes first being counted.
const smallBody = 256 << 10

// readBody answers the request itself when it returns false.
func (s *Server) readBody(x *exchange) ([]byte, bool) {
	kind, _, _ := strings.Cut(x.request.Header.Get("Content-Type"), ";")
	if !strings.EqualFold(strings.TrimSpace(kind), "application/json") {
		x.refuse(http.StatusUnsupportedMediaType, nil, "send the message with Content-Type: application/json")
		return nil, false
	}
	body, err := s.upload(x.principal.Key(), x.request.Body, x.request.ContentLength)
	if _, busy := errors.AsType[*mcp.Error](err); busy {
		x.fail(http.StatusTooManyRequests, nil, err)
	} else if errors.Is(err, mcp.ErrTooLarge) {
		x.refuse(http.StatusRequestEntityTooLarge, nil, "%v", err)
	} else if err != nil {
		x.refuse(http.StatusBadRequest, nil, "the message did not arrive whole: %v", err)
	}
	if err != nil {
		x.discardBody()
	}
	return body, err == nil
}

// discardBody lets a client that reads only after it has sent everything see its refusal, and not a broken pipe.
func (x *exchange) discardBody() {
	const patience = 5 * time.Second
	_ = x.control.Flush()
	_ = x.control.SetReadDeadline(time.Now().Add(patience))
	_, _ = io.Copy(io.Discard, x.request.Body)
}

// upload counts a large message against its principal's limit before it takes up any memory.
// The length is negative when the client did not declare one.
func (s *Server) upload(principal string, source io.Reader, length int64) ([]byte, error) {
	if length > mcp.MaxMessageSize {
		return nil, mcp.ErrTooLarge
	}
	if err := s.arriving.take(principal, 0); err != nil {
		return nil, err
	}
	defer s.arriving.release(principal, 0)
	room := int(length)
	if length < 0 {
		start, err := io.ReadAll(io.LimitReader(source, smallBody))
		if err != nil || len(start) < smallBody {
			return start, err
		}
		source, room = io.MultiReader(bytes.NewReader(start), source), mcp.MaxMessageSize
	}
	if room > smallBody {
		if err := s.load.take(principal, room); err != nil {
			return nil, err
		}
		defer s.load.release(principal, room)
	}
	if length >= 0 {
		body := make([]byte, length)
		_, err := io.ReadFull(source, body)
		return body, err
	}
	body, err := io.ReadAll(io.LimitReader(source, mcp.MaxMessageSize+1))
	if len(body) > mcp.MaxMessageSize {
		return nil, mcp.ErrTooLarge
	}
	return body, err
}

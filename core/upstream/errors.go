package upstream

import (
	"errors"
	"fmt"

	"mcpproxy/core/mcp"
)

// A call fails with the server's own *mcp.Error, or with an error that matches one of the first two.
var (
	// ErrNotSent means that the server did not act on the request.
	ErrNotSent = errors.New("the request was not sent")
	// ErrOutcomeUnknown means that the server may have acted, but its answer did not arrive.
	ErrOutcomeUnknown = errors.New("the outcome is unknown")
	// ErrTimeout is matched as well when the call's time ran out.
	ErrTimeout = errors.New("timed out")
)

var (
	errStopped   = errors.New("it was stopped")
	errRestarted = errors.New("it was restarted")
)

// unsent marks the failure of a request that the server certainly did not act on.
type unsent struct{ error }

func (e unsent) Unwrap() error { return e.error }

func wasUnsent(err error) bool {
	_, ok := errors.AsType[unsent](err)
	return ok
}

// callError has a text without secrets, and still matches its kind and its cause.
type callError struct {
	text        string
	kind, cause error
}

func (e *callError) Error() string   { return e.text }
func (e *callError) Unwrap() []error { return []error{e.kind, e.cause} }

// explain turns the failure of a request into one of the errors that Call promises.
func (s *Server) explain(err error) error {
	if _, own := errors.AsType[*mcp.Error](err); own || err == nil {
		return err
	}
	kind, format := ErrOutcomeUnknown, "server %q gave no answer: %v. It may have acted on the request, which was not sent again"
	if wasUnsent(err) {
		kind, format = ErrNotSent, "server %q did not take the request: %v"
	}
	return &callError{text: s.redacted(fmt.Sprintf(format, s.name, err)), kind: kind, cause: err}
}

func (s *Server) redacted(text string) string { return s.pool.options.Redactor.Redact(text) }

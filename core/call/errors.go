package call

import "fmt"

// ErrorKind says whose fault an error is. Test for one with errors.Is. The REST server turns it into a status.
type ErrorKind string

// An error of no kind is a failure of the core.
const (
	Invalid         ErrorKind = "invalid"
	Unauthenticated ErrorKind = "unauthenticated"
	Forbidden       ErrorKind = "forbidden"
	NotFound        ErrorKind = "not found"
	Conflict        ErrorKind = "conflict"
	TooMany         ErrorKind = "too many"
	ServerFault     ErrorKind = "server fault"
	Unavailable     ErrorKind = "unavailable"
)

func (k ErrorKind) Error() string { return string(k) }

func (k ErrorKind) Errorf(format string, args ...any) error {
	return k.Wrap(fmt.Errorf(format, args...))
}

// Wrap gives an error this kind, in place of any that it had. It returns nil for nil.
func (k ErrorKind) Wrap(err error) error {
	if err == nil {
		return nil
	}
	return kindError{err, k}
}

type kindError struct {
	error
	kind ErrorKind
}

func (e kindError) Unwrap() []error { return []error{e.kind, e.error} }

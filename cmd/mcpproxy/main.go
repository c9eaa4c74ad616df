// Command mcpproxy is MCPProxy's core and its command line.
// Each command is in a file of its own, which registers it.
package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"syscall"

	"mcpproxy/core/api"
)

func main() {
	c := new(cli)
	ctx, cancel := context.WithCancelCause(context.Background())
	go func() {
		signals := make(chan os.Signal, 1)
		signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
		received := <-signals
		// A second signal ends the program at once.
		signal.Stop(signals)
		cancel(signalError{received})
	}()
	err := c.rootCommand().ExecuteContext(ctx)
	if err = errors.Join(err, c.release()); err != nil {
		if !errors.Is(err, errReported) {
			fmt.Fprintln(os.Stderr, "Error:", printableText(err.Error()))
		}
		os.Exit(exitCode(err))
	}
}

type signalError struct{ signal os.Signal }

func (e signalError) Error() string { return e.signal.String() }

// errReported fails a command that has already said why.
var errReported = errors.New("reported")

func exitCode(err error) int {
	if errors.Is(err, fs.ErrPermission) {
		return api.ExitPermission
	}
	return api.ExitFailure
}

package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"mcpproxy/core/api"
)

// launchTimeout allows for a stopping core, which keeps the data folder while its calls finish.
const launchTimeout = stopTimeout + 15*time.Second

// Launch starts a core that nobody supervises and that outlives this process, and returns once a
// core answers. Several programs may launch at once: one core wins the data folder and serves them all.
func Launch(ctx context.Context, options Options) error {
	ctx, cancel := context.WithTimeout(ctx, launchTimeout)
	defer cancel()
	poll := time.NewTicker(10 * time.Millisecond)
	defer poll.Stop()
	var exited <-chan exit
	last := exit{message: "it did not answer in time"}
	for start := time.After(0); ; {
		select {
		case <-start:
			var err error
			if exited, err = startUnsupervised(options); err != nil {
				return fmt.Errorf("MCPProxy could not start: %w", err)
			}
		case last = <-exited:
			if last.code != api.ExitDataLocked {
				return errors.New("MCPProxy could not start: " + last.message)
			}
			start = time.After(time.Second)
		case <-poll.C:
			if _, err := options.Client.Status(ctx); err == nil {
				return nil
			}
		case <-ctx.Done():
			return errors.New("MCPProxy could not start: " + last.message)
		}
	}
}

func startUnsupervised(options Options) (<-chan exit, error) {
	command := serveCommand(options, "--quiet")
	// The core serves every client, so it should not keep this one's project folder in use.
	home, _ := os.UserHomeDir()
	command.Dir = cmp.Or(home, string(options.Dir))
	return run(command, options.Dir)
}

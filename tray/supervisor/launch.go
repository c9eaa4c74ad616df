package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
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
	stderr, offset, err := openCrashLog(options.Dir.Logs())
	if err != nil {
		return nil, err
	}
	command := exec.Command(options.Program, "serve", "--config", options.ConfigPath, "--data-dir", string(options.Dir))
	// The core serves every client, so it should not keep this one's project folder in use.
	if command.Dir, err = os.UserHomeDir(); err != nil {
		command.Dir = string(options.Dir)
	}
	command.Stderr, command.SysProcAttr = stderr, detached()
	if err := command.Start(); err != nil {
		return nil, errors.Join(err, stderr.Close())
	}
	exited := make(chan exit, 1)
	go func() {
		defer stderr.Close()
		_ = command.Wait() // ProcessState says all that the error would.
		output, _ := io.ReadAll(io.NewSectionReader(stderr, offset, maxCrashLog))
		exited <- readExit(command.ProcessState, string(output))
	}()
	return exited, nil
}

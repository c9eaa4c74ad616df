package main

import (
	"cmp"
	"context"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"mcpproxy/core"
	"mcpproxy/core/activity"
	"mcpproxy/core/builtin/script"
	"mcpproxy/core/config"
)

func newServe(c *cli) *cobra.Command {
	var supervised, quiet, portOptional bool
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the core in this terminal",
		Long: "Run the core in this terminal. The first start creates the config file.\n\n" +
			"Exit codes: 2 the port is taken, 3 a core already runs on the data folder, 4 the config is wrong, 5 no permission.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := context.WithCancelCause(cmd.Context())
			defer stop(nil)
			options := core.Options{Dir: c.dir, ConfigPath: c.configPath, Flags: cmd.Flags(), Console: os.Stderr, PortOptional: portOptional}
			if c.logToFile {
				options.LogDir = cmp.Or(c.logDir, c.dir.Logs())
			}
			if supervised || quiet {
				options.Console = io.Discard
			}
			// Go would end the program at a write to a closed stderr. Ignoring the signal would be inherited by the servers.
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
			if supervised {
				go func() {
					_, _ = io.Copy(io.Discard, os.Stdin)
					stop(core.Stop{Reason: activity.StopManual})
				}()
			}
			return core.Serve(ctx, options)
		},
	}
	config.RegisterFlags(cmd.Flags())
	cmd.Flags().BoolVar(&supervised, "supervised", false, "stop when standard input closes, and log to the log file only")
	cmd.Flags().BoolVar(&quiet, "quiet", false, "log to the log file only")
	cmd.Flags().BoolVar(&portOptional, "port-optional", false, "if the port is taken, serve the local socket and take the port when it is free")
	cmd.Flags().String("tray-endpoint", "", "")
	cmd.Flags().Bool("enable-socket", true, "")
	cmd.Flags().Bool("debug-search", false, "")
	cmd.Flags().Bool("enable-prompts", true, "")
	cmd.Flags().Bool("aggregate-upstream-prompts", false, "")
	for _, original := range []string{"tray-endpoint", "enable-socket", "debug-search", "enable-prompts", "aggregate-upstream-prompts"} {
		cobra.CheckErr(cmd.Flags().MarkDeprecated(original, "and has no effect"))
	}
	return cmd
}

// newScriptHost is the child process of code_execution. It has no home folder to prepare.
func newScriptHost() *cobra.Command {
	return &cobra.Command{
		Use: script.HostCommand, Hidden: true,
		PersistentPreRun: func(*cobra.Command, []string) {},
		Run:              func(*cobra.Command, []string) { script.Host() },
	}
}

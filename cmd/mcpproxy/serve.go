package main

import (
	"context"
	"io"
	"os"

	"github.com/spf13/cobra"

	"mcpproxy/core"
	"mcpproxy/core/activity"
	"mcpproxy/core/config"
)

func init() { register("", newServeCommand) }

func newServeCommand(c *cli) *cobra.Command {
	var supervised bool
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the core in this terminal",
		Long: "Run the core in this terminal. The first start creates the config file.\n\n" +
			"Exit codes: 2 the port is taken, 3 a core already runs on the data folder, 4 the config is wrong, 5 no permission.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := context.WithCancelCause(cmd.Context())
			defer stop(nil)
			options := core.Options{Dir: c.dir, ConfigPath: c.configPath, Flags: cmd.Flags(), Console: os.Stderr}
			if supervised {
				options.Console = io.Discard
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
	return cmd
}

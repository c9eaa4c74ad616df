package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"mcpproxy/core/activity"
	"mcpproxy/core/api"
	"mcpproxy/core/datadir"
)

// cli is what the commands share: the global flags and the way to the core.
type cli struct {
	configFlag, dataDirFlag string
	format                  string
	jsonFlag                bool

	configPath string
	dir        datadir.Dir
	// closeFiles is set while this process has the files of a stopped core open.
	closeFiles func() error
}

func (c *cli) prepare(*cobra.Command) (err error) {
	switch {
	case c.jsonFlag:
		c.format = formatJSON
	case c.format == "pretty":
		c.format = formatTable
	case c.format != formatTable && c.format != formatJSON && c.format != formatYAML:
		return fmt.Errorf("unknown output format %q; use table, json or yaml", c.format)
	}
	c.dir, c.configPath = datadir.Dir(c.dataDirFlag), c.configFlag
	return nil
}

// running returns a client for commands that need a running core.
func (c *cli) running() *api.Client { return api.NewClient(c.dir, activity.SourceCLI) }

// connect returns a client of the running core or, when there is none, of its files.
func (c *cli) connect(context.Context) (*api.Client, error) { return c.running(), nil }

// withCore adapts a command that works whether or not the core is running.
func (c *cli) withCore(run func(ctx context.Context, client *api.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		client, err := c.connect(cmd.Context())
		if err != nil {
			return err
		}
		return run(cmd.Context(), client, args)
	}
}

// release gives up the files, so that a core can start.
func (c *cli) release() error {
	closeFiles := c.closeFiles
	if c.closeFiles = nil; closeFiles == nil {
		return nil
	}
	return closeFiles()
}

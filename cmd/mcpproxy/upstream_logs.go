package main

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"mcpproxy/core/api"
	"mcpproxy/core/base/wait"
	"mcpproxy/core/upstream"
)

func newUpstreamLogs(c *cli) *cobra.Command {
	var tail int
	var follow bool
	var server string
	cmd := &cobra.Command{
		Use: "logs NAME", Short: "Show the end of a server's log", Args: cobra.MaximumNArgs(1), ValidArgsFunction: c.completeServers,
		RunE: c.withCore(func(ctx context.Context, client *api.Client, args []string) error {
			name := cmp.Or(append(args, server)...)
			if name == "" {
				return errors.New("name a server; `mcpproxy upstream list` shows them")
			}
			log, err := client.ServerLog(ctx, name, tail)
			if err != nil {
				return err
			}
			if err := c.printLog(log.Lines); err != nil || !follow {
				return err
			}
			// Holding the files would keep a core from starting.
			if err := c.release(); err != nil {
				return err
			}
			return c.followLog(ctx, name, log.Lines)
		}),
	}
	cmd.Flags().IntVarP(&tail, "tail", "n", 50, "how many lines")
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing new lines")
	cmd.Flags().StringVarP(&server, "server", "s", "", "the server, instead of NAME")
	return cmd
}

func (c *cli) printLog(lines []string) error {
	return c.print(api.ServerLog{Lines: lines}, func(p *printer) {
		for _, line := range lines {
			p.text("%s", line)
		}
	})
}

func (c *cli) followLog(ctx context.Context, name string, shown []string) error {
	const window = 5000
	for wait.For(ctx, 300*time.Millisecond) {
		lines, err := upstream.TailLog(c.dir.Logs(), name, window)
		if err != nil {
			return err
		}
		if fresh := linesAfter(lines, shown); len(fresh) > 0 {
			if err := c.printLog(fresh); err != nil {
				return err
			}
			shown = lines
		}
	}
	return nil
}

// linesAfter returns the lines that follow the last ones shown, which their time stamps make distinct.
func linesAfter(lines, shown []string) []string {
	anchor := shown[max(len(shown)-20, 0):]
	for end := len(lines); len(anchor) > 0 && end >= len(anchor); end-- {
		if slices.Equal(lines[end-len(anchor):end], anchor) {
			return lines[end:]
		}
	}
	return lines
}

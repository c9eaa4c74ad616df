package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"mcpproxy/core"
	"mcpproxy/core/api"
	"mcpproxy/gui/view"
)

func newStatus(c *cli) *cobra.Command {
	return &cobra.Command{
		Use: "status", Short: "Say whether the core is running, and what needs attention", Args: cobra.NoArgs,
		RunE: listing(c, (*api.Client).Status, printStatus),
	}
}

func printStatus(p *printer, status api.Status) {
	if status.Running {
		p.row("Core", fmt.Sprintf("running for %v (version %s, process %d)", time.Since(status.StartedAt).Round(time.Second), status.Version, status.PID))
		if status.ListenAddress == "" {
			p.row("MCP", "through the local socket only")
		} else {
			p.row("MCP", "http://"+status.ListenAddress+"/mcp")
		}
		p.row("Servers", fmt.Sprintf("%d of %d connected, %d tools", status.Servers.Connected, status.Servers.Total, status.Servers.Tools))
	} else {
		p.row("Core", "not running; start the tray app or run `mcpproxy serve`")
		p.row("Servers", status.Servers.Total)
	}
	p.row("Config", status.ConfigPath)
	p.row("Data", status.DataDir)
	if reach := view.ReachText(status.Reach, time.Now()); reach != "" {
		p.row("Activity", reach)
	}
	if status.Servers.ToReview > 0 {
		p.row("To review", fmt.Sprintf("%d; see `mcpproxy upstream list`", status.Servers.ToReview))
	}
	if status.PendingApprovals > 0 {
		p.row("To approve", fmt.Sprintf("%d; see `mcpproxy approvals list`", status.PendingApprovals))
	}
	for _, problem := range status.Problems {
		p.row("Problem", problem.Message)
	}
}

func newStop(c *cli) *cobra.Command {
	return &cobra.Command{
		Use: "stop", Short: "Stop the running core and its servers", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := c.running().Shutdown(cmd.Context()); errors.Is(err, api.ErrNotRunning) {
				return c.done(nil, "MCPProxy was not running.")
			} else if err != nil {
				return err
			}
			return c.done(core.AwaitStop(cmd.Context(), c.dir), "MCPProxy has stopped.")
		},
	}
}

package main

import (
	"context"

	"github.com/spf13/cobra"

	"mcpproxy/core/api"
)

var onOrOff = map[bool]string{true: "on", false: "off"}

func newUpstreamTool(c *cli, name, short string, on bool) *cobra.Command {
	return &cobra.Command{
		Use: name + " NAME TOOL", Short: short, Args: cobra.ExactArgs(2), ValidArgsFunction: c.completeServers,
		RunE: c.withCore(func(ctx context.Context, client *api.Client, args []string) error {
			if err := client.SwitchTool(ctx, args[0], args[1], on); err != nil {
				return err
			}
			return c.done("%s:%s is %s.", args[0], args[1], onOrOff[on])
		}),
	}
}

func newUpstreamAllTools(c *cli, name, short string, on bool) *cobra.Command {
	return &cobra.Command{
		Use: name + " NAME", Short: short, Args: cobra.ExactArgs(1), ValidArgsFunction: c.completeServers,
		RunE: c.withCore(func(ctx context.Context, client *api.Client, args []string) error {
			if err := client.ActOnServer(ctx, args[0], map[bool]api.ServerAction{true: api.EnableAllTools, false: api.DisableAllTools}[on]); err != nil {
				return err
			}
			return c.done("The tools of %s are %s.", args[0], onOrOff[on])
		}),
	}
}

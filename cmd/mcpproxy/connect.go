package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"mcpproxy/core/api"
	"mcpproxy/core/clients"
)

func init() { register("", newConnect, newDisconnect) }

// planFlags are the flags of the commands that edit a client's file.
type planFlags struct{ dryRun, yes bool }

func (f *planFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "show the change, and do not make it")
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "do not ask")
	for _, client := range clients.All {
		cmd.ValidArgs = append(cmd.ValidArgs, cobra.CompletionWithDesc(string(client.ID), client.Name))
	}
}

func newConnect(c *cli) *cobra.Command {
	var options clients.ConnectOptions
	var flags planFlags
	var snippet bool
	cmd := &cobra.Command{
		Use:   "connect [CLIENT]",
		Short: "Connect an AI client to MCPProxy",
		Long: fmt.Sprintf("Give a client a token of its own and add MCPProxy to its config file, after a preview and a backup.\n"+
			"With no CLIENT, list the clients that are installed.\n\nClients: %s", strings.Trim(fmt.Sprint(clients.IDs()), "[]")),
		Example: "  mcpproxy connect cursor --move\n  mcpproxy connect --print my-agent",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 && !snippet {
				return c.listClients()
			}
			core, err := c.connect(cmd.Context())
			if err != nil {
				return err
			}
			if snippet {
				text, err := clients.Snippet(cmd.Context(), core, append(args, "client")[0], options.Stdio)
				fmt.Print(text)
				return err
			}
			offerMove := !cmd.Flags().Changed("move") && !flags.yes && !flags.dryRun
			return c.connectClient(cmd.Context(), core, clients.ID(args[0]), options, flags, offerMove)
		},
	}
	flags.addTo(cmd)
	cmd.Flags().BoolVar(&options.Move, "move", false, "also move the client's servers behind the proxy")
	cmd.Flags().BoolVar(&options.Stdio, "stdio", false, "have the client start \"mcpproxy stdio\" in place of using HTTP")
	cmd.Flags().BoolVar(&snippet, "print", false, "print an entry with a new token named CLIENT, for any client, and edit no file")
	cmd.MarkFlagsMutuallyExclusive("print", "move")
	cmd.MarkFlagsMutuallyExclusive("print", "dry-run")
	return cmd
}

func (c *cli) connectClient(ctx context.Context, core *api.Client, id clients.ID, options clients.ConnectOptions, flags planFlags, offerMove bool) error {
	plan, err := clients.PlanConnect(ctx, core, id, options)
	if err != nil {
		return err
	}
	direct := strings.Join(plan.Movable, ", ")
	if offerMove && direct != "" && confirm(fmt.Sprintf("%s uses %s directly. Move them behind the proxy?", plan.Client.Name, direct)) == nil {
		options.Move = true
		if plan, err = clients.PlanConnect(ctx, core, id, options); err != nil {
			return err
		}
	}
	if !options.Move && direct != "" {
		plan.Warnings = append(plan.Warnings, fmt.Sprintf("calls to %s will not be recorded; --move puts them behind the proxy", direct))
	}
	return c.carryOut(ctx, plan, flags, "connected")
}

func newDisconnect(c *cli) *cobra.Command {
	var flags planFlags
	cmd := &cobra.Command{
		Use:   "disconnect CLIENT",
		Short: "Take MCPProxy out of an AI client and give it its servers back",
		Args:  cobra.ExactArgs(1),
		RunE: c.withCore(func(ctx context.Context, core *api.Client, args []string) error {
			plan, err := clients.PlanDisconnect(ctx, core, clients.ID(args[0]))
			if err != nil {
				return err
			}
			if len(plan.Steps) == 0 {
				return c.print(plan, func(p *printer) { p.text("%s is not connected.", plan.Client.Name) })
			}
			return c.carryOut(ctx, plan, flags, "disconnected")
		}),
	}
	flags.addTo(cmd)
	return cmd
}

// carryOut shows a plan, asks and applies it. A program gets the plan once, with its backup if it was applied.
func (c *cli) carryOut(ctx context.Context, plan *clients.Plan, flags planFlags, outcome string) (err error) {
	show := func() error { return c.print(plan, func(p *printer) { printPlan(p, plan) }) }
	if c.format == formatTable || flags.dryRun || !flags.yes {
		err = show()
	} else {
		defer func() { err = errors.Join(err, show()) }()
	}
	if err == nil && !flags.dryRun && !flags.yes {
		err = confirm("Go ahead?")
	}
	if err != nil || flags.dryRun {
		return err
	}
	if err := plan.Apply(ctx); err != nil {
		return err
	}
	c.announce("\n%s is %s. Restart it to take up the change.", plan.Client.Name, outcome)
	if plan.Backup != "" {
		c.announce("Backup: %s", plan.Backup)
	}
	return nil
}

func printPlan(p *printer, plan *clients.Plan) {
	for _, step := range plan.Steps {
		p.row("- " + step)
	}
	if plan.Diff != "" {
		p.text("\n%s", strings.TrimSuffix(plan.Diff, "\n"))
	}
	printWarnings(p, plan.Warnings)
}

func (c *cli) listClients() error {
	states := clients.Detect()
	return c.print(states, func(p *printer) {
		p.row("CLIENT", "STATE", "OWN SERVERS", "FILE")
		var problems []string
		for _, s := range states {
			state := "not found"
			switch {
			case s.Problem != "":
				state, problems = "unreadable", append(problems, s.Problem)
			case s.Connected:
				state = "connected"
			case s.Installed:
				state = "not connected"
			}
			p.row(s.ID, state, len(s.Servers), s.Path)
		}
		printWarnings(p, problems)
		p.text("\nConnect one with: mcpproxy connect CLIENT")
	})
}

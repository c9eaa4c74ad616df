package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"mcpproxy/core/api"
	"mcpproxy/core/clients"
)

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
			if snippet {
				return c.printSnippet(cmd.Context(), append(args, "client")[0], options.Stdio)
			}
			offerMove := !cmd.Flags().Changed("move") && !flags.yes && !flags.dryRun
			return c.connectClient(cmd.Context(), clients.ID(args[0]), options, flags, offerMove)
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

func (c *cli) printSnippet(ctx context.Context, name string, stdio bool) error {
	core, err := c.connect(ctx)
	if err != nil {
		return err
	}
	text, err := clients.Snippet(ctx, core, name, stdio)
	fmt.Print(text)
	return err
}

func (c *cli) connectClient(ctx context.Context, id clients.ID, options clients.ConnectOptions, flags planFlags, offerMove bool) error {
	makePlan := func(core *api.Client) (*clients.Plan, error) {
		plan, err := clients.PlanConnect(ctx, core, id, options)
		if err == nil && !options.Move && len(plan.Movable) > 0 {
			plan.Warnings = append(plan.Warnings, "calls to "+strings.Join(plan.Movable, ", ")+" will not be recorded; --move puts servers behind the proxy")
		}
		return plan, err
	}
	if offerMove {
		plan, err := c.plan(ctx, makePlan)
		if err != nil {
			return err
		}
		question := fmt.Sprintf("Move the servers of %s (%s) behind the proxy?", plan.Client.Name, strings.Join(plan.Movable, ", "))
		if len(plan.Movable) > 0 {
			if err = confirm(question); errors.Is(err, errInterrupted) {
				return err
			}
			options.Move = err == nil
		}
	}
	return c.carryOut(ctx, makePlan, flags, "connected")
}

func newDisconnect(c *cli) *cobra.Command {
	var flags planFlags
	cmd := &cobra.Command{
		Use: "disconnect CLIENT", Short: "Take MCPProxy out of an AI client and give it its servers back", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.carryOut(cmd.Context(), func(core *api.Client) (*clients.Plan, error) {
				return clients.PlanDisconnect(cmd.Context(), core, clients.ID(args[0]))
			}, flags, "disconnected")
		},
	}
	flags.addTo(cmd)
	return cmd
}

type planner func(*api.Client) (*clients.Plan, error)

// plan makes a plan to show. It lets go of a stopped core's files, so that the core can start while a person reads.
func (c *cli) plan(ctx context.Context, makePlan planner) (*clients.Plan, error) {
	core, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	plan, err := makePlan(core)
	return plan, errors.Join(err, c.release())
}

// carryOut shows a plan, asks and applies it. A program that is not asked gets the plan afterwards, with its backup.
func (c *cli) carryOut(ctx context.Context, makePlan planner, flags planFlags, outcome string) error {
	plan, err := c.plan(ctx, makePlan)
	if err != nil {
		return err
	}
	show := func() error { return c.print(plan, func(p *printer) { printPlan(p, plan) }) }
	if flags.dryRun || len(plan.Steps) == 0 {
		return show()
	}
	showFirst := c.format == formatTable || !flags.yes
	if showFirst {
		err = show()
	}
	if err == nil && !flags.yes {
		err = confirm("Go ahead?")
	}
	if err == nil {
		plan, err = c.applyAgreed(ctx, makePlan, plan)
	}
	if err != nil {
		return err
	}
	if !showFirst {
		return show()
	}
	c.announce("\n%s is %s. Restart it to take up the change.", plan.Client.Name, outcome)
	if plan.Backup != "" {
		c.announce("Backup: %s", plan.Backup)
	}
	return nil
}

func (c *cli) applyAgreed(ctx context.Context, makePlan planner, agreed *clients.Plan) (*clients.Plan, error) {
	core, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	plan, err := makePlan(core)
	if err != nil {
		return nil, err
	}
	if !slices.Equal(plan.Steps, agreed.Steps) {
		return nil, fmt.Errorf("the servers of %s changed meanwhile, so nothing was done; run the command again", plan.Client.Name)
	}
	return plan, plan.Apply(ctx)
}

func printPlan(p *printer, plan *clients.Plan) {
	if len(plan.Steps) == 0 {
		p.text("%s is not connected.", plan.Client.Name)
	}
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

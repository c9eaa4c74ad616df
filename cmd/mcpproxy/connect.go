package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"mcpproxy/core/api"
	"mcpproxy/core/base/texts"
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
		Long: fmt.Sprintf("Wrap a client's servers where they are, so that MCPProxy sees their calls, and give the client a token\n"+
			"and an entry for the servers in MCPProxy's own config. A preview and a backup come first.\n"+
			"With no CLIENT, list the clients that are installed.\n\nClients: %s", strings.Trim(fmt.Sprint(clients.IDs()), "[]")),
		Example: "  mcpproxy connect cursor\n  mcpproxy connect claude-code --move\n  mcpproxy connect --print my-agent",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 && !snippet {
				return c.listClients(cmd.Context())
			}
			if snippet {
				return c.printSnippet(cmd.Context(), append(args, "client")[0], options.Stdio)
			}
			if options.Shared && !options.Move {
				return errors.New("--shared says how moved servers run; add --move")
			}
			offerMove := !cmd.Flags().Changed("move") && !flags.yes && !flags.dryRun
			return c.connectClient(cmd.Context(), clients.ID(args[0]), options, flags, offerMove)
		},
	}
	flags.addTo(cmd)
	cmd.Flags().BoolVar(&options.Move, "move", false, "save context: put the client's servers behind MCPProxy's tool search, where that loses nothing")
	cmd.Flags().BoolVar(&options.Shared, "shared", false, "with --move, run one process of a command for all sessions")
	cmd.Flags().BoolVar(&options.HTTP, "http", false, "have the entry for MCPProxy use HTTP (the default with --print)")
	cmd.Flags().BoolVar(&options.Stdio, "stdio", false, "have the entry for MCPProxy start \"mcpproxy stdio\" (the default without --print)")
	cmd.Flags().StringVar(&options.File, "file", "", "edit this file of the client's, such as a profile's, in place of its usual one")
	cmd.Flags().StringVar(&options.Project, "project", "", "give claude-code private, wrapped copies of the servers in this folder's .mcp.json")
	cmd.Flags().StringArrayVar(&options.Remotes, "remote", nil, "also take over this remote server, which may need a sign-in; can be repeated")
	cmd.Flags().BoolVar(&options.EditTracked, "edit-tracked", false, "wrap the servers of your own file although a repository tracks it")
	cmd.Flags().BoolVar(&snippet, "print", false, "print an entry with a new token named CLIENT, for any client, and edit no file")
	cmd.MarkFlagsMutuallyExclusive("http", "stdio")
	for _, flag := range []string{"move", "shared", "dry-run", "file", "project", "remote", "edit-tracked"} {
		cmd.MarkFlagsMutuallyExclusive("print", flag)
	}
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
	makePlan := func(core *api.Client) (*clients.Plan, error) { return clients.PlanConnect(ctx, core, id, options) }
	if offerMove {
		plan, err := c.plan(ctx, makePlan)
		if err != nil {
			return err
		}
		question := fmt.Sprintf("Move the servers of %s (%s) behind a tool search, to save context? Otherwise they are wrapped, and it sees no change.", plan.Client.Name, strings.Join(plan.Movable, ", "))
		if len(plan.Movable) > 0 {
			if err = confirm(question); errors.Is(err, errInterrupted) {
				return err
			}
			options.Move = err == nil
		}
	}
	return c.carryOut(ctx, []planner{makePlan}, flags, connecting)
}

func newDisconnect(c *cli) *cobra.Command {
	var flags planFlags
	var all bool
	cmd := &cobra.Command{
		Use: "disconnect (CLIENT | --all)", Short: "Take MCPProxy out of an AI client and give it its servers back", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if all == (len(args) == 1) {
				return errors.New("name one client, or give --all")
			}
			ids, task := clients.IDs(), disconnectingAll
			if !all {
				ids, task = []clients.ID{clients.ID(args[0])}, disconnecting
			}
			var planners []planner
			for _, id := range ids {
				planners = append(planners, func(core *api.Client) (*clients.Plan, error) { return clients.PlanDisconnect(cmd.Context(), core, id) })
			}
			return c.carryOut(cmd.Context(), planners, flags, task)
		},
	}
	flags.addTo(cmd)
	cmd.Flags().BoolVar(&all, "all", false, "disconnect every client, as before uninstalling")
	return cmd
}

type planner func(*api.Client) (*clients.Plan, error)

// A clientTask is what plans are for.
type clientTask struct {
	// outcome and idle say what a client is afterwards, and when there was nothing to do.
	outcome, idle string
	forAll        bool
}

var (
	connecting       = clientTask{outcome: "connected", idle: "is connected, and there is nothing to change"}
	disconnecting    = clientTask{outcome: "disconnected", idle: "is not connected"}
	disconnectingAll = clientTask{outcome: "disconnected", forAll: true}
)

// plan makes a plan to show. It lets go of a stopped core's files, so that the core can start while a person reads.
func (c *cli) plan(ctx context.Context, makePlan planner) (*clients.Plan, error) {
	core, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	plan, err := makePlan(core)
	return plan, errors.Join(err, c.release())
}

// carryOut shows plans, asks and applies them. A client that fails does not hold up the others.
// A program that is not asked gets the plans afterwards, with their backups and results.
func (c *cli) carryOut(ctx context.Context, planners []planner, flags planFlags, task clientTask) (failures error) {
	plans, pending := []*clients.Plan{}, []planner{}
	for _, makePlan := range planners {
		plan, err := c.plan(ctx, makePlan)
		if failures = errors.Join(failures, err); err == nil && (len(plan.Steps) > 0 || !task.forAll) {
			plans, pending = append(plans, plan), append(pending, makePlan)
		}
	}
	if len(plans) == 0 && failures != nil {
		return failures
	}
	show := func() error {
		if task.forAll {
			return c.print(plans, func(p *printer) { printPlans(p, plans) })
		}
		return c.print(plans[0], func(p *printer) { printPlan(p, plans[0], task) })
	}
	if flags.dryRun || len(plans) == 0 || len(plans[0].Steps) == 0 {
		return errors.Join(failures, show())
	}
	var err error
	showFirst := c.format == formatTable || !flags.yes
	if showFirst {
		err = show()
	}
	if err == nil && !flags.yes {
		err = confirm("Go ahead?")
	}
	if err != nil {
		return errors.Join(failures, err)
	}
	for i, agreed := range plans {
		plan, err := c.applyAgreed(ctx, pending[i], agreed)
		if failures = errors.Join(failures, err); err != nil && !task.forAll {
			return failures
		} else if err == nil && showFirst {
			c.announceApplied(plan, agreed, task)
		} else if err == nil {
			plans[i] = plan
		}
	}
	if showFirst {
		return failures
	}
	return errors.Join(failures, show())
}

func (c *cli) applyAgreed(ctx context.Context, makePlan planner, agreed *clients.Plan) (*clients.Plan, error) {
	return c.plan(ctx, func(core *api.Client) (*clients.Plan, error) {
		plan, err := makePlan(core)
		if err != nil {
			return nil, err
		}
		if !slices.Equal(plan.Steps, agreed.Steps) {
			return nil, fmt.Errorf("the servers of %s changed meanwhile, so nothing was done; run the command again", plan.Client.Name)
		}
		return plan, plan.Apply(ctx)
	})
}

func (c *cli) announceApplied(plan, agreed *clients.Plan, task clientTask) {
	c.announce("\n%s is %s. Restart it to take up the change.", plan.Client.Name, task.outcome)
	for _, result := range plan.Results {
		c.announce("- %s", texts.Visible(result))
	}
	for _, b := range plan.Bypasses {
		if !slices.ContainsFunc(agreed.Bypasses, func(known clients.Bypass) bool { return known.String() == b.String() }) {
			c.announce("- %s\n  Fix: %s", texts.Visible(b.String()), texts.Visible(b.Fix))
		}
	}
	for _, path := range append([]string{plan.Backup}, plan.OtherBackups...) {
		if path != "" {
			c.announce("Backup: %s", path)
		}
	}
}

func printPlans(p *printer, plans []*clients.Plan) {
	if len(plans) == 0 {
		p.text("No client is connected.")
	}
	for _, plan := range plans {
		p.text("%s:", plan.Client.Name)
		printPlan(p, plan, disconnectingAll)
		p.text("")
	}
}

func printPlan(p *printer, plan *clients.Plan, task clientTask) {
	if len(plan.Steps) == 0 {
		p.text("%s %s.", plan.Client.Name, task.idle)
	}
	for _, step := range plan.Steps {
		p.row("- " + step)
	}
	if plan.Diff != "" {
		p.text("\n%s", strings.TrimSuffix(plan.Diff, "\n"))
	}
	printWarnings(p, plan.Warnings)
	printBypasses(p, plan.Bypasses)
}

func printBypasses(p *printer, bypasses []clients.Bypass) {
	for i, b := range bypasses {
		if i == 0 {
			p.text("")
		}
		p.row(b.String())
		p.row("  Fix: " + b.Fix)
	}
}

func (c *cli) listClients(ctx context.Context) error {
	states := clients.Detect(c.dir, c.activeConfig(ctx))
	return c.print(states, func(p *printer) {
		p.row("CLIENT", "STATE", "WRAPPED", "BYPASSING", "FILE")
		var problems []string
		var bypasses []clients.Bypass
		for _, s := range states {
			state := "not found"
			switch {
			case s.Problem != "":
				state, problems = "unreadable", append(problems, s.Problem)
			case s.Connected:
				state, bypasses = "connected", append(bypasses, s.Bypasses...)
			case s.Installed:
				state = "not connected"
			}
			p.row(s.ID, state, len(s.Wrapped), len(s.Bypasses), s.Path)
		}
		printWarnings(p, problems)
		printBypasses(p, bypasses)
		p.text("\nConnect one with: mcpproxy connect CLIENT")
	})
}

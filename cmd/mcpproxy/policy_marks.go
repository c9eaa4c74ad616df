package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"mcpproxy/core/api"
)

func newPolicyMarks(c *cli) *cobra.Command {
	return &cobra.Command{
		Use: "marks", Short: "List who has seen which class of data", Args: cobra.NoArgs,
		RunE: c.withCore(func(ctx context.Context, client *api.Client, _ []string) error {
			marks, err := client.Marks(ctx)
			if err != nil {
				return err
			}
			return c.print(marks, func(p *printer) {
				if len(marks) == 0 {
					p.text("Nobody is marked.")
					return
				}
				p.row("SUBJECT", "CLASS", "FROM", "MARKED", "EXPIRES")
				for _, m := range marks {
					p.row(m.Subject, m.Class, m.Server+":"+m.Tool, timeOrNever(m.MarkedAt), timeOrNever(m.ExpiresAt))
				}
			})
		}),
	}
}

func newPolicyClearMarks(c *cli) *cobra.Command {
	return &cobra.Command{
		Use: "clear-marks SUBJECT [CLASS]", Short: "Remove a subject's marks, once its agent has forgotten what it read", Args: cobra.RangeArgs(1, 2),
		RunE: c.withCore(func(ctx context.Context, client *api.Client, args []string) error {
			if err := client.ClearMarks(ctx, args[0], strings.Join(args[1:], "")); err != nil {
				return err
			}
			return c.done("Cleared.")
		}),
	}
}

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"mcpproxy/core/api"
	"mcpproxy/core/call"
)

func newApprovalsList(c *cli) *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "Show what waits for an answer, with its exact arguments", Args: cobra.NoArgs,
		RunE: c.withCore(func(ctx context.Context, client *api.Client, _ []string) error {
			approvals, err := client.Approvals(ctx)
			if err != nil {
				return err
			}
			return c.print(approvals, func(p *printer) {
				if len(approvals) == 0 {
					p.text("Nothing waits for approval.")
				}
				for i, approval := range approvals {
					if i > 0 {
						p.text("")
					}
					printApproval(p, approval)
				}
			})
		}),
	}
}

func printApproval(p *printer, a api.Approval) {
	p.row(a.ID + "  " + a.Summary)
	for _, fact := range [][2]string{
		{"Risk", string(a.Risk)}, {"Rule", a.RuleID}, {"Why", a.Reason}, {"Agent's reason", a.Intent.Reason},
		{"Expires", "in " + time.Until(a.ExpiresAt).Round(time.Second).String()},
	} {
		if fact[1] != "" {
			p.row("  "+fact[0], fact[1])
		}
	}
	var arguments bytes.Buffer
	if json.Indent(&arguments, a.Arguments, "  ", "  ") == nil {
		p.text("  %s", strings.TrimSpace(arguments.String()))
	}
	if a.Masked {
		p.text("  (What may be secret is not shown.)")
	}
}

func newApprovalsApprove(c *cli) *cobra.Command {
	return &cobra.Command{
		Use: "approve ID", Short: "Let a held call run once, or apply a held change", Args: cobra.ExactArgs(1),
		RunE: c.withCore(func(ctx context.Context, client *api.Client, args []string) error {
			approval, err := client.Approve(ctx, args[0])
			if err != nil {
				return err
			}
			return c.print(approval, func(p *printer) {
				if approval.State == call.ApprovalApplied {
					p.row("Approved and applied: " + approval.Summary)
					return
				}
				p.row("Approved: " + approval.Summary)
				p.text("Unless the request is still waiting, it must be made again by %s. It runs once.", timeOrNever(approval.ExpiresAt))
			})
		}),
	}
}

func newApprovalsReject(c *cli) *cobra.Command {
	var reason string
	cmd := &cobra.Command{
		Use: "reject ID", Short: "Refuse a held call or change", Args: cobra.ExactArgs(1),
		RunE: c.withCore(func(ctx context.Context, client *api.Client, args []string) error {
			approval, err := client.Reject(ctx, args[0], reason)
			if err != nil {
				return err
			}
			return c.print(approval, func(p *printer) { p.row("Rejected: " + approval.Summary) })
		}),
	}
	cmd.Flags().StringVar(&reason, "reason", "", "what to tell the one who asked")
	return cmd
}

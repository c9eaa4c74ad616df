package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"mcpproxy/core/api"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/call"
	"mcpproxy/gui/view"
)

func newApprovalsList(c *cli) *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "Show what waits for an answer, with its exact arguments", Args: cobra.NoArgs,
		RunE: listing(c, (*api.Client).Approvals, func(p *printer, approvals []api.Approval) {
			if len(approvals) == 0 {
				p.text("Nothing waits for approval.")
			}
			for i, approval := range approvals {
				if i > 0 {
					p.text("")
				}
				printApproval(p, approval)
			}
		}),
	}
}

func printApproval(p *printer, a api.Approval) {
	p.row(a.ID + "  " + a.Summary)
	p.facts("  ", view.Facts("Folder", a.Folder, "Risk", view.Risk(a.Risk, a.MayDestroy), "Rule", a.RuleID, "Why", a.Reason, "Agent's reason", a.Intent.Reason,
		"Expires", "in "+time.Until(a.ExpiresAt).Round(time.Second).String()))
	if arguments, err := rawjson.Indent(a.Arguments, "  ", "  "); err == nil {
		p.text("  %s", arguments)
	}
	if a.Masked {
		p.text("  (What may be secret is not shown.)")
	}
}

func newApprovalsApprove(c *cli) *cobra.Command {
	return &cobra.Command{
		Use: "approve ID", Short: "Let a held call run once, or apply a held change", Args: cobra.ExactArgs(1),
		RunE: showing(c, func(ctx context.Context, client *api.Client, args []string) (api.Approval, error) {
			return client.Approve(ctx, args[0])
		}, func(p *printer, approval api.Approval) {
			if approval.State == call.ApprovalApplied {
				p.row("Approved and applied: " + approval.Summary)
				return
			}
			p.row("Approved: " + approval.Summary)
			p.text("Unless the request is still waiting, it must be made again by %s. It runs once.", timeOrNever(approval.ExpiresAt))
		}),
	}
}

func newApprovalsReject(c *cli) *cobra.Command {
	cmd := &cobra.Command{Use: "reject ID", Short: "Refuse a held call or change", Args: cobra.ExactArgs(1)}
	reason := cmd.Flags().String("reason", "", "what to tell the one who asked")
	cmd.RunE = showing(c, func(ctx context.Context, client *api.Client, args []string) (api.Approval, error) {
		return client.Reject(ctx, args[0], *reason)
	}, func(p *printer, approval api.Approval) { p.row("Rejected: " + approval.Summary) })
	return cmd
}

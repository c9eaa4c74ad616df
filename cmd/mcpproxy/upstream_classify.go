package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"mcpproxy/core/api"
	"mcpproxy/core/call"
	"mcpproxy/gui/view"
)

func newUpstreamClassify(c *cli) *cobra.Command {
	var yes bool
	var chosen api.Classification
	cmd := &cobra.Command{
		Use: "classify NAME [TOOL=RISK...]", Short: "Set the risks of tools that do not state theirs, as suggested or as given",
		Example: "  mcpproxy upstream tools classify git\n  mcpproxy upstream tools classify git git_status=read git_commit=write",
		Args:    cobra.MinimumNArgs(1), ValidArgsFunction: c.completeServers,
		PreRunE: c.withCore(func(ctx context.Context, client *api.Client, args []string) (err error) {
			review, err := client.ReviewServer(ctx, args[0])
			if err = errors.Join(err, c.release()); err != nil {
				return err
			}
			if len(args) > 1 {
				chosen.Risks, err = parseRisks(args[1:])
				return err
			}
			if len(review.Tools) == 0 {
				return fmt.Errorf("%q lists no tools now; start MCPProxy and the server, or name risks as TOOL=RISK", args[0])
			}
			if chosen.Risks = api.SuggestedRisks(review.Tools); yes || len(chosen.Risks) == 0 {
				return nil
			}
			return confirm("These are guesses from the server's own names and descriptions:\n" + riskLines(chosen.Risks) +
				"A read runs without the rules on writes. Set these risks?")
		}),
		RunE: c.withCore(func(ctx context.Context, client *api.Client, args []string) error {
			if len(chosen.Risks) == 0 {
				return c.done(nil, "There is nothing to suggest for %s. Set a risk with TOOL=RISK.", args[0])
			}
			return c.done(client.ClassifyTools(ctx, args[0], chosen), "Set in the tool_risks of %s:\n%s", args[0], strings.TrimSuffix(riskLines(chosen.Risks), "\n"))
		}),
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	return cmd
}

func parseRisks(args []string) (map[string]call.Risk, error) {
	risks := map[string]call.Risk{}
	for _, arg := range args {
		at := strings.LastIndex(arg, "=")
		if at < 1 {
			return nil, fmt.Errorf("%q is not TOOL=RISK; write it like git_status=read", arg)
		}
		risks[arg[:at]] = call.Risk(arg[at+1:])
	}
	return risks, nil
}

func riskLines(risks map[string]call.Risk) string {
	var lines strings.Builder
	for _, tool := range slices.Sorted(maps.Keys(risks)) {
		fmt.Fprintf(&lines, "  %-12s %s\n", risks[tool], view.OneLine(tool))
	}
	return lines.String()
}

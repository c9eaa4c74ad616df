package main

import (
	"context"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"mcpproxy/core/activity"
	"mcpproxy/core/api"
	"mcpproxy/gui/view"
)

func newActivityExport(c *cli) *cobra.Command {
	cmd := &cobra.Command{
		Use: "export", Short: "Write activity as JSON Lines or CSV", Args: cobra.NoArgs,
		Example: "  mcpproxy activity export --since 7d --output week.csv\n  mcpproxy activity export --type tool_call --include-bodies > calls.jsonl",
	}
	flags := newFilterFlags(cmd)
	flags.addPaging("records to write (default all)")
	flags.add("format", "f", "format", "format", "json (one record a line) or csv (default json, or csv for a file named .csv)")
	flags.add("include-bodies", "", "include_bodies", "bool", "add the arguments and results")
	// As in the original MCPProxy, this takes the place of the global --output.
	path := cmd.Flags().String("output", "", "file to write (default: standard output)")
	completeWith(cmd, "format", activity.FormatJSONLines, activity.FormatCSV)
	cmd.RunE = c.withCore(func(ctx context.Context, client *api.Client, _ []string) error {
		if !flags.params.Has("format") && strings.EqualFold(filepath.Ext(*path), ".csv") {
			flags.params.Set("format", string(activity.FormatCSV))
		}
		export, err := activity.ParseExport(flags.params, time.Now())
		if err != nil {
			return err
		}
		return writeOutput(*path, func(out io.Writer) error { return client.ExportActivity(ctx, export, out) })
	})
	return cmd
}

func newActivityImport(c *cli) *cobra.Command {
	return &cobra.Command{
		Use: "import [CONFIG.DB]", Short: "Bring in the history of the original MCPProxy", Args: cobra.MaximumNArgs(1),
		Long: "Bring in the history of the original MCPProxy, from config.db in the data folder unless another file is named.\n" +
			"The file is only read, secrets are masked, and a record that is already in the log is skipped.",
		RunE: showing(c, func(ctx context.Context, client *api.Client, args []string) (none activity.Imported, err error) {
			var request api.ActivityImport
			if len(args) > 0 {
				if request.Path, err = filepath.Abs(args[0]); err != nil {
					return none, err
				}
			}
			return client.ImportActivity(ctx, request)
		}, func(p *printer, result activity.Imported) {
			p.text("Imported %s from %s.", view.Count(result.Added, "record"), result.Path)
			skipped := func(n int, why string) {
				if n > 0 {
					p.text("Skipped %s %s.", view.Count(n, "record"), why)
				}
			}
			skipped(result.Duplicates, "already in the log")
			skipped(result.Expired, "older than activity_retention_days; raise that setting and import again to keep such records")
			skipped(result.Unreadable, "that could not be read")
		}),
	}
}

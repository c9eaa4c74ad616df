package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"mcpproxy/core/activity"
	"mcpproxy/core/api"
	"mcpproxy/core/audit/report"
	"mcpproxy/core/base/datadir"
	"mcpproxy/core/call"
	"mcpproxy/core/config"
	"mcpproxy/storage/activitylog"
)

func newAuditReport(c *cli) *cobra.Command {
	cmd := &cobra.Command{
		Use: "report --data-map|--usage", Short: "Report from the rollups, which outlive the activity log's rows", Args: cobra.NoArgs,
		Example: "  mcpproxy audit report --data-map --tenant acme --since 30d --out data-map.csv",
	}
	flags := cmd.Flags()
	dataMap := flags.Bool("data-map", false, "which classes of data each subject got from each tool")
	flags.Bool("usage", false, "calls allowed, denied and held, by subject, server, tool and day")
	tenant := flags.String("tenant", "", "the tenant to report on (default: the callers that have none)")
	store := flags.String("store", "", "an activity.db, or a copy of one (default: the setting rollup_store, or the data folder's)")
	since := flags.String("since", "", "from this time: 30d, 2027-01-02 or RFC 3339")
	until := flags.String("until", "", "up to this time")
	formatName := flags.String("format", "csv", "csv or jsonl")
	out := flags.String("out", "", "file to write (default: standard output)")
	cmd.MarkFlagsOneRequired("data-map", "usage")
	cmd.MarkFlagsMutuallyExclusive("data-map", "usage")
	completeWith(cmd, "format", "csv", "jsonl")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if c.format == formatJSON && !flags.Changed("format") {
			*formatName = formatJSON
		}
		format, formatErr := activity.ParseFormat(*formatName)
		start, startErr := activity.ParseTime(*since, time.Now())
		end, endErr := activity.ParseEndTime(*until, time.Now())
		query := activity.RollupQuery{Tenant: *tenant, Since: start, Until: end}
		settings, settingsErr := config.LoadStartup(c.configPath)
		if err := cmp.Or(formatErr, startErr, endErr, settingsErr, query.Check()); err != nil {
			return err
		}
		path := cmp.Or(*store, settings.RollupStore, c.dir.Activity())
		return writeOutput(*out, func(w io.Writer) error {
			if *dataMap {
				rows, err := askRollups(cmd.Context(), path, query, (*api.Client).DataMap, (*activitylog.Store).DataMap)
				if err != nil {
					return err
				}
				return report.DataMap(w, format, rows)
			}
			usage, err := askRollups(cmd.Context(), path, query, (*api.Client).RollupUsage, (*activitylog.Store).RollupUsage)
			if err != nil {
				return err
			}
			return report.RollupUsage(w, format, usage)
		})
	}
	return cmd
}

// askRollups asks the core that has the file open, or else reads the file without changing it.
func askRollups[T any](ctx context.Context, path string, query activity.RollupQuery,
	ofCore func(*api.Client, context.Context, activity.RollupQuery) (T, error),
	ofFile func(*activitylog.Store, activity.RollupQuery) (T, error),
) (answer T, err error) {
	if path, err = filepath.Abs(path); err != nil {
		return answer, err
	}
	if dir := datadir.Dir(filepath.Dir(path)); dir.Activity() == path {
		if answer, err = ofCore(api.NewClient(dir, call.SourceCLI), ctx, query); !errors.Is(err, api.ErrNotRunning) {
			return answer, err
		}
	}
	store, err := activitylog.Open(path, activitylog.Options{ReadOnly: true})
	if err != nil {
		return answer, err
	}
	defer store.Close()
	return ofFile(store, query)
}

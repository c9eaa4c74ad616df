package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"mcpproxy/core/api"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/call"
	"mcpproxy/core/mcp"
)

func newCall(c *cli, risk call.Risk) *cobra.Command {
	var timeout time.Duration
	var arguments struct {
		Name        string `json:"name"`
		Args        string `json:"args_json"`
		Reason      string `json:"intent_reason,omitempty"`
		Sensitivity string `json:"intent_data_sensitivity,omitempty"`
	}
	cmd := &cobra.Command{
		Use:     "tool-" + string(risk),
		Short:   "Call a server's tool as " + risk.Variant() + " does",
		Example: "  mcpproxy call tool-" + string(risk) + ` -t SERVER:TOOL -j '{"path": "notes.txt"}' --reason "Trying it out"`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			if timeout > 0 {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, timeout)
				defer cancel()
			}
			result, err := c.running().CallTool(ctx, api.ToolCall{Name: risk.Variant(), Arguments: rawjson.Marshal(arguments)})
			if errors.Is(err, context.DeadlineExceeded) {
				return fmt.Errorf("no answer within %v, so the call was cancelled and may or may not have taken effect; allow more with --timeout", timeout)
			}
			if err != nil {
				return err
			}
			return c.printResult(result)
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&arguments.Name, "tool-name", "t", "", "the tool, as SERVER:TOOL")
	flags.StringVarP(&arguments.Args, "json_args", "j", "{}", "its arguments, as a JSON object")
	flags.StringVar(&arguments.Reason, "reason", "", "why, for the activity log")
	flags.StringVar(&arguments.Sensitivity, "sensitivity", "", "public, internal, private or unknown")
	flags.DurationVar(&timeout, "timeout", 0, "how long to wait (default: no limit)")
	cobra.CheckErr(cmd.MarkFlagRequired("tool-name"))
	completeWith(cmd, "sensitivity", "public", "internal", "private", "unknown")
	return cmd
}

// printResult prints an MCP result, and fails if it is an error.
func (c *cli) printResult(result json.RawMessage) error {
	var lines []string
	for _, block := range rawjson.Elements(rawjson.Get(result, "content")) {
		if kind := rawjson.GetString(block, "type"); kind != "text" {
			lines = append(lines, fmt.Sprintf("[%s block of %d bytes; -o json shows it]", kind, len(block)))
		} else {
			lines = append(lines, strings.TrimSuffix(rawjson.GetString(block, "text"), "\n"))
		}
	}
	text := cmp.Or(strings.Join(lines, "\n"), string(rawjson.Get(result, "structuredContent")))
	failed := mcp.IsError(result)
	if failed && c.format == formatTable {
		return errors.New(text)
	}
	if err := c.print(result, func(p *printer) { p.text("%s", text) }); err != nil || !failed {
		return err
	}
	return errReported
}

package report

import (
	"encoding/json"
	"io"
	"time"

	"mcpproxy/core/activity"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/base/texts"
	"mcpproxy/core/policy"
)

// DataMap writes one row for each subject, server, tool, model and class.
func DataMap(out io.Writer, format activity.Format, dataMap activity.DataMap) error {
	table := NewTable(out, format, "subject", "vendor", "tool", "model", "class", "count", "first", "last")
	for _, r := range dataMap.Rows {
		first, last := r.First.Format(time.RFC3339Nano), r.Last.Format(time.RFC3339Nano)
		if err := table.Row(r.Subject, r.Server, r.Tool, r.Model, r.Class, r.Count, first, last); err != nil {
			return err
		}
	}
	return table.Flush()
}

// RollupUsage writes the total and then every group, each with the name of its grouping.
func RollupUsage(out io.Writer, format activity.Format, usage activity.RollupUsage) error {
	table := NewTable(out, format, "group", "name", "calls", "allowed", "denied", "held", "errors", "allow_share", "mean_duration_ms")
	for _, grouping := range []struct {
		name   string
		groups []activity.RollupGroup
	}{
		{"total", []activity.RollupGroup{usage.Total}}, {"subject", usage.Subjects}, {"vendor", usage.Servers},
		{"tool", usage.Tools}, {"day", usage.Timeline}, {"denials_by_environment", usage.DenialsByEnvironment},
	} {
		for _, g := range grouping.groups {
			if err := table.Row(grouping.name, g.Name, g.Calls, g.Allowed, g.Denied, g.Held, g.Errors, g.AllowShare, g.MeanMs); err != nil {
				return err
			}
		}
	}
	return table.Flush()
}

// AccessReview writes one row for each subject, context and matching rule.
func AccessReview(out io.Writer, format activity.Format, tenant, policyVersion string, findings []policy.Finding) error {
	table := NewTable(out, format,
		"subject", "tenant", "groups", "rule_id", "effect", "servers", "tools", "environments", "risks", "arguments", "reason", "policy_version",
		"context", "scopes", "scope_match", "required_scopes")
	for _, f := range findings {
		rule, scopes, match := f.Rule, json.RawMessage("null"), "matched"
		if f.Scopes != nil {
			scopes = rawjson.Marshal(f.Scopes)
		}
		if f.Unknown {
			match = "unknown"
		}
		var arguments []string
		for _, constraint := range rule.Arguments {
			arguments = append(arguments, constraint.String())
		}
		err := table.Row(f.Subject, tenant, f.Groups, rule.ID, string(rule.Effect), rule.Servers, rule.Tools, rule.Environments,
			texts.Plain(rule.Risks), arguments, rule.Reason, policyVersion, f.Context, scopes, match, rule.Scopes)
		if err != nil {
			return err
		}
	}
	return table.Flush()
}

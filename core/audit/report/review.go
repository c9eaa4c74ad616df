package report

import (
	"encoding/json"
	"io"

	"mcpproxy/core/activity"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/policy"
)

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
		var risks, arguments []string
		for _, risk := range rule.Risks {
			risks = append(risks, string(risk))
		}
		for _, constraint := range rule.Arguments {
			arguments = append(arguments, constraint.String())
		}
		err := table.Row(f.Subject, tenant, f.Groups, rule.ID, string(rule.Effect), rule.Servers, rule.Tools, rule.Environments, risks, arguments,
			rule.Reason, policyVersion, f.Context, scopes, match, rule.Scopes)
		if err != nil {
			return err
		}
	}
	return table.Flush()
}

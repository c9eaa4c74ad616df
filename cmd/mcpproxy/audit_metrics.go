package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"mcpproxy/core/audit"
	"mcpproxy/core/audit/report"
)

func newAuditMetrics(c *cli) *cobra.Command {
	var typed audit.Filter
	cmd := &cobra.Command{
		Use: "metrics [DIR]", Short: "Count the journal's calls, denials, holds and changes", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			defer printElapsed(time.Now())
			reader, filter, err := c.openJournal(cmd.Context(), args, typed)
			if err != nil {
				return err
			}
			defer reader.Close()
			working := showProgress("Reading")
			reader.Progress = working.update
			metrics, err := report.Measure(reader, filter)
			if working.stop(); err != nil && !errors.Is(err, report.ErrIncomplete) {
				return err
			}
			return cmp.Or(c.print(metrics, func(p *printer) { printMetrics(p, metrics) }), err)
		},
	}
	addAuditFilter(cmd, &typed)
	return cmd
}

func printMetrics(p *printer, m *report.Metrics) {
	var outcomes []string
	for _, outcome := range slices.Sorted(maps.Keys(m.Outcomes)) {
		outcomes = append(outcomes, fmt.Sprint(m.Outcomes[outcome], " ", outcome))
	}
	p.row("Calls", fmt.Sprintf("%d: %d allowed, %d denied, %d held, %d approved", m.Calls, m.Allowed, m.Denied, m.Held, m.Approved))
	p.row("Allowed by a rule", fmt.Sprintf("%d (%.1f%%)", m.AllowedByRule, 100*m.ExplicitAllowShare))
	p.row("Cross-environment attempts", m.CrossEnvironment)
	p.row("Outcomes", cmp.Or(strings.Join(outcomes, ", "), "none"))
	p.row("Egress", fmt.Sprintf("%d denied, %d held, %d blocked by a hold", m.EgressDenials, m.EgressHolds, m.EgressBlockedByHold))
	p.row("Policy changes", m.PolicyChanges)
	p.row("Revocation changes", m.RevocationChanges)
	p.row("Checkpoints", m.Checkpoints)
	if len(m.Subjects) == 0 {
		return
	}
	interval := func(ms *int64) string {
		if ms == nil {
			return "-"
		}
		return (time.Duration(*ms) * time.Millisecond).String()
	}
	p.text("")
	p.row("SUBJECT", "CALLS", "ALLOWED", "DENIED", "HELD", "APPROVED", "FIRST SUCCESS", "REVOCATION", "DENY AFTER ALLOW")
	for _, name := range slices.Sorted(maps.Keys(m.Subjects)) {
		s := m.Subjects[name]
		p.row(cmp.Or(name, "-"), s.Calls, s.Allowed, s.Denied, s.Held, s.Approved,
			interval(s.TimeToFirstAllowMs), interval(s.RevocationWindowMs), interval(s.DenyAfterAllowMs))
	}
}

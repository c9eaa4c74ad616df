package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"mcpproxy/core/activity"
	"mcpproxy/core/api"
	"mcpproxy/core/catalog"
	"mcpproxy/core/config"
	"mcpproxy/core/guard"
	"mcpproxy/core/policy"
	"mcpproxy/core/textfile"
	"mcpproxy/gui/view"
	"mcpproxy/storage/journal"
)

func init() {
	register("policy", newPolicyCheck, newPolicyExplain, newPolicySimulate, newPolicyAccess, newPolicyMarks, newPolicyClearMarks)
}

// policyPath is the file that the arguments name, or else the one in the data folder.
func (c *cli) policyPath(args []string) string { return cmp.Or(strings.Join(args, ""), c.dir.Policy()) }

func addPublicKeyFlag(cmd *cobra.Command, key *string) {
	cmd.Flags().StringVar(key, "public-key", "", "require a generation signed with this `key` (default: $"+guard.PublicKeyVariable+")")
}

// readPolicy reads a policy and the files beside it, which must be good and, given a key, signed with it.
func readPolicy(path, publicKey string) (bundle *guard.Bundle, signed bool, err error) {
	var key *journal.PublicKey
	if publicKey = cmp.Or(publicKey, os.Getenv(guard.PublicKeyVariable)); publicKey != "" {
		if key, err = guard.ParsePublicKey(publicKey); err != nil {
			return nil, false, err
		}
	}
	bundle = guard.ReadBundle(path)
	return bundle, key != nil, bundle.Check(key)
}

func noSuchPolicy(path string) error { return fmt.Errorf("there is no policy file at %s", path) }

type policyReport struct {
	Path       string   `json:"path"`
	Version    string   `json:"version,omitempty"`
	Rules      int      `json:"rules"`
	Generation uint64   `json:"generation,omitzero"`
	Warnings   []string `json:"warnings"`
}

func newPolicyCheck(c *cli) *cobra.Command {
	var publicKey string
	cmd := &cobra.Command{
		Use: "check [FILE]", Short: "Check a policy and its revocation list without putting them in force", Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			report := policyReport{Path: c.policyPath(args)}
			bundle, signed, err := readPolicy(report.Path, publicKey)
			switch {
			case err != nil:
				return err
			case bundle.Policy == nil && len(args) > 0:
				return noSuchPolicy(report.Path)
			case bundle.Policy == nil:
				return c.print(report, func(p *printer) { p.text("There is no %s, so no policy limits calls.", report.Path) })
			case signed:
				report.Generation = bundle.Manifest.Generation
			}
			report.Version, report.Rules, report.Warnings = bundle.Policy.Version(), len(bundle.Policy.Entries()), c.unknownServers(bundle.Policy)
			return c.print(report, func(p *printer) {
				p.text("%s is valid: version %s, %s, default %s.", report.Path, report.Version, view.Count(report.Rules, "rule"), bundle.Policy.Default)
				if signed {
					p.text("It is signed as generation %d.", report.Generation)
				}
				for _, warning := range report.Warnings {
					p.text("Warning: %s", warning)
				}
			})
		},
	}
	addPublicKeyFlag(cmd, &publicKey)
	return cmd
}

// unknownServers finds the names that match no configured server, since a misspelt deny rule denies nothing.
func (c *cli) unknownServers(p *policy.Policy) (warnings []string) {
	cfg, _, err := config.Load(c.configPath, nil)
	if err != nil {
		return nil
	}
	for _, entry := range p.Entries() {
		for _, pattern := range entry.Servers {
			if !slices.ContainsFunc(cfg.Servers, func(s config.Server) bool { return policy.MatchesAny([]string{pattern}, s.Name) }) {
				warnings = append(warnings, fmt.Sprintf("line %d: %q names %q, which is no server in the config", entry.Line, entry.ID, pattern))
			}
		}
	}
	return warnings
}

// readDraft returns the text of a policy, after checking it here so that a fault names the file.
func readDraft(path string) (string, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return "", err
	}
	if _, err := policy.Parse(text); err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return string(text), nil
}

func newPolicyExplain(c *cli) *cobra.Command {
	var q api.Question
	var draft, arguments, risk string
	cmd := &cobra.Command{
		Use:     "explain SERVER:TOOL",
		Short:   "Say what the policy would decide about a call, and why",
		Example: `  mcpproxy policy explain files:read_file --subject cursor --args '{"path":"/home/me/.ssh/id_ed25519"}'`,
		Args:    cobra.ExactArgs(1),
		RunE: c.withCore(func(ctx context.Context, client *api.Client, args []string) (err error) {
			var ok bool
			if q.Server, q.Tool, ok = catalog.SplitID(args[0]); !ok {
				return errors.New("name the tool as SERVER:TOOL")
			}
			if q.Risk, q.Arguments = activity.Operation(risk), []byte(arguments); !json.Valid(q.Arguments) || !strings.HasPrefix(strings.TrimSpace(arguments), "{") {
				return errors.New(`--args must be a JSON object, such as '{"path":"notes.txt"}'`)
			}
			if draft != "" {
				if q.Draft, err = readDraft(draft); err != nil {
					return err
				}
			}
			explanation, err := client.Explain(ctx, q)
			if err != nil {
				return err
			}
			return c.print(explanation, func(p *printer) { printExplanation(p, explanation) })
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&q.Subject, "subject", "", "who calls; a token of that name brings its groups, scopes and marks (default: owner)")
	flags.StringArrayVar(&q.Groups, "group", nil, "a further `group` of the subject; may be repeated")
	flags.StringArrayVar(&q.Scopes, "scope", nil, "a further `scope` of the subject; may be repeated")
	flags.StringArrayVar(&q.Classes, "class", nil, "a further `class` that the subject is marked with; may be repeated")
	flags.StringVar(&risk, "risk", "", "read, write or destructive (default: the tool's own)")
	flags.StringVar(&q.Environment, "environment", "", "the server's environment (default: as configured)")
	flags.StringVarP(&arguments, "args", "j", "{}", "the call's arguments, a JSON `object`")
	flags.StringVar(&draft, "policy", "", "a draft `file` to use in place of the policy in force")
	completeWith(cmd, "risk", activity.Operations...)
	return cmd
}

func printExplanation(p *printer, e api.Explanation) {
	p.row("Decision", e.Effect)
	for _, fact := range view.Facts(
		"Rule", e.RuleID, "Reason", e.Reason, "Policy", e.PolicyVersion, "Subject", e.Call.Subject,
		"Groups", strings.Join(e.Call.Groups, ", "), "Scopes", strings.Join(e.Call.Scopes, ", "), "Marks", strings.Join(e.Call.Classes, ", "),
		"Risk", string(e.Call.Risk), "Environment", e.Call.Environment,
	) {
		p.row(fact.Name, fact.Value)
	}
	if p.text(""); len(e.Matches) == 0 {
		p.text("No rule applies to this call.")
		return
	}
	p.row("LINE", "SECTION", "ID", "DOES")
	for _, m := range e.Matches {
		p.row(m.Line, m.Section, m.ID, m.Does)
	}
}

func newPolicySimulate(c *cli) *cobra.Command {
	var since string
	cmd := &cobra.Command{
		Use: "simulate [DRAFT]", Short: "Replay the recorded calls against a draft, and show what would have changed", Args: cobra.MaximumNArgs(1),
		RunE: c.withCore(func(ctx context.Context, client *api.Client, args []string) (err error) {
			var request api.SimulationRequest
			if request.Draft, err = readDraft(c.policyPath(args)); err == nil && since != "" {
				request.Since, err = activity.ParseTime(since, time.Now())
			}
			if err != nil {
				return err
			}
			result, err := client.Simulate(ctx, request)
			if err != nil {
				return err
			}
			return c.print(result, func(p *printer) { printSimulation(p, result) })
		}),
	}
	cmd.Flags().StringVar(&since, "since", "", "only calls from this `time` on: RFC 3339, a date, or a span such as 7d")
	return cmd
}

func printSimulation(p *printer, s api.Simulation) {
	p.text("%d of %s would have been decided differently.", s.Changed, view.Count(s.Calls, "call"))
	if s.Uncertain > 0 {
		p.text("%s could not be judged: a rule looks at arguments that were cut or are gone.", view.Count(s.Uncertain, "call"))
	}
	if len(s.Changes) > 0 {
		p.text("")
		p.row("CALLS", "SUBJECT", "TOOL", "WAS", "WOULD BE", "RULE", "LATEST")
	}
	for _, change := range s.Changes {
		p.row(change.Calls, change.Subject, change.Server+":"+change.Tool, change.Was, change.Now, cmp.Or(change.RuleID, "(default)"), change.Example)
	}
}

func newPolicyAccess(c *cli) *cobra.Command {
	return &cobra.Command{
		Use: "access SERVER allow|ask|read_only", Short: "Allow a server's writes, ask before them or deny them, by writing a rule", Args: cobra.ExactArgs(2),
		RunE: c.withCore(func(ctx context.Context, client *api.Client, args []string) error {
			mode, err := activity.Choose("access mode", strings.ReplaceAll(args[1], "-", "_"), api.AccessModes)
			if err == nil {
				err = client.SetAccess(ctx, args[0], mode)
			}
			if err != nil {
				return err
			}
			return c.done("The access mode of %s is %s, in %s.", args[0], mode, c.dir.Policy())
		}),
	}
}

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

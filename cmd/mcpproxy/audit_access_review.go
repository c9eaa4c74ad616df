package main

import (
	"cmp"
	"io"

	"github.com/spf13/cobra"

	"mcpproxy/core/activity"
	"mcpproxy/core/audit/report"
	"mcpproxy/core/policy"
)

func newAuditAccessReview(c *cli) *cobra.Command {
	var flags reportFlags
	var policyFile, publicKey, groupsFile, scopesFile, tenant string
	cmd := &cobra.Command{
		Use: "access-review", Short: "List the rules that match each person's groups and scopes", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			path := cmp.Or(policyFile, c.dir.Policy())
			bundle, _, err := c.readPolicy(path, publicKey)
			if err == nil && bundle.Policy == nil {
				err = noSuchPolicy(path)
			}
			members, _, groupsErr := parseFile(groupsFile, policy.ParseMembers)
			contexts, _, scopesErr := parseFile(scopesFile, policy.ParseContexts)
			if err := cmp.Or(err, groupsErr, scopesErr); err != nil {
				return err
			}
			return flags.write(func(out io.Writer, format activity.Format) error {
				return report.AccessReview(out, format, tenant, bundle.Policy.Version(), bundle.Policy.Review(members, contexts))
			})
		},
	}
	flags.add(cmd)
	addPublicKeyFlag(cmd, &publicKey)
	cmd.Flags().StringVar(&policyFile, "policy", "", "the policy `file` (default: the one in the data folder)")
	cmd.Flags().StringVar(&groupsFile, "groups", "", "a YAML or JSON `file` of groups and their members")
	cmd.Flags().StringVar(&scopesFile, "scopes", "", "a YAML or JSON `file` of subjects, their contexts and the scopes of each")
	cmd.Flags().StringVar(&tenant, "tenant", "", "the tenant to name in each row")
	return cmd
}

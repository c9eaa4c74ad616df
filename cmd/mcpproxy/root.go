package main

import (
	"github.com/spf13/cobra"

	"mcpproxy/core/base/version"
)

// groups are the commands that only hold others, by path. A parent comes before its children.
var groups = []struct{ parent, name, short string }{
	{"", "activity", "Read the activity log"},
	{"", "approvals", "Answer calls and changes that wait for a person"},
	{"", "audit", "Verify and export the audit journal"},
	{"audit", "export", "Export reports for an auditor"},
	{"", "auth", "Sign in to remote servers"},
	{"", "call", "Call a tool from the command line"},
	{"", "policy", "Check, explain and sign the policy"},
	{"", "secrets", "Keep secrets in the keychain"},
	{"", "token", "Manage the tokens of AI clients"},
	{"", "upstream", "Manage MCP servers"},
	{"upstream", "tools", "Turn a server's tools on and off"},
}

var commands = map[string][]func(*cli) *cobra.Command{}

// register adds commands to the group with the given path, such as "audit export". The root's is "".
func register(group string, build ...func(*cli) *cobra.Command) {
	commands[group] = append(commands[group], build...)
}

func (c *cli) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:               "mcpproxy",
		Short:             "See, stop and prove what your AI agents do with MCP servers",
		Version:           version.Number,
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return c.prepare(cmd) },
	}
	flags := root.PersistentFlags()
	flags.StringVarP(&c.configFlag, "config", "c", "", "config file (default: mcp_config.json in the data folder)")
	flags.StringVarP(&c.dataDirFlag, "data-dir", "d", "", "data folder (default: ~/.mcpproxy)")
	flags.StringVarP(&c.format, "output", "o", formatTable, "output format: table, json or yaml")
	flags.BoolVar(&c.jsonFlag, "json", false, "the same as -o json")
	flags.String("log-level", "", "how much serve logs: debug, info, warn or error")
	flags.StringVar(&c.logDir, "log-dir", "", "where serve writes core.log (default: logs in the data folder)")
	flags.BoolVar(&c.logToFile, "log-to-file", true, "whether serve writes core.log")
	completeWith(root, "log-level", "debug", "info", "warn", "error")
	completeWith(root, "output", formatTable, formatJSON, formatYAML)
	c.addCommands(root, "")
	return root
}

func (c *cli) addCommands(parent *cobra.Command, path string) {
	for _, build := range commands[path] {
		parent.AddCommand(build(c))
	}
	for _, group := range groups {
		if group.parent != path {
			continue
		}
		// Cobra reports a mistyped subcommand only under a command that runs.
		child := &cobra.Command{
			Use: group.name, Short: group.short, Args: cobra.NoArgs,
			RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
		}
		parent.AddCommand(child)
		c.addCommands(child, child.CommandPath()[len("mcpproxy "):])
	}
}

// completeWith offers a flag's values to the shell.
func completeWith[T ~string](cmd *cobra.Command, flag string, values ...T) {
	words := make([]string, len(values))
	for i, value := range values {
		words[i] = string(value)
	}
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)))
}

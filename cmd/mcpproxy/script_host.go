package main

import (
	"github.com/spf13/cobra"

	"mcpproxy/core/builtin/script"
)

// newScriptHost is the child process of code_execution. It has no home folder to prepare.
func newScriptHost() *cobra.Command {
	return &cobra.Command{
		Use: script.HostCommand, Hidden: true,
		PersistentPreRun: func(*cobra.Command, []string) {},
		Run:              func(*cobra.Command, []string) { script.Host() },
	}
}

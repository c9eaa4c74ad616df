package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"mcpproxy/core/api"
)

func newActivityErase(c *cli) *cobra.Command {
	return &cobra.Command{
		Use:   "erase ID",
		Short: "Remove a call's arguments, result and error for good; its row and its proof remain",
		Args:  cobra.ExactArgs(1),
		RunE: c.withCore(func(ctx context.Context, client *api.Client, args []string) error {
			erased, err := client.ErasePayload(ctx, args[0])
			if err != nil {
				return err
			}
			return c.print(erased, func(p *printer) {
				if len(erased.IDs) == 0 {
					p.text("The payload of %s was erased already.", args[0])
					return
				}
				p.text("Erased the payload of %s.", strings.Join(erased.IDs, " and "))
			})
		}),
	}
}

package api

import (
	"context"
	"encoding/json"
	"net/http"
)

// AddServers adds config entries in one save, all or none.
func (c *Client) AddServers(ctx context.Context, entries []json.RawMessage) error {
	return c.act(ctx, http.MethodPost, "/servers/import", entries)
}

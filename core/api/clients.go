package api

import (
	"context"
	"net/http"
	"net/url"
)

// ClientChange says that a client's own files now lead to MCPProxy, or no longer do.
type ClientChange struct {
	Connected bool `json:"connected"`
}

// ReportClient gives the activity log a row for a client that has been connected or disconnected.
func (c *Client) ReportClient(ctx context.Context, name string, connected bool) error {
	return c.act(ctx, http.MethodPost, "/clients/"+url.PathEscape(name), ClientChange{connected})
}

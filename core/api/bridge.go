package api

import (
	"context"
	"io"
	"net/http"
)

// Bridge is where a `mcpproxy stdio` runs. Servers with per_session are started there for it.
type Bridge struct {
	ID  string   `json:"id"`
	Dir string   `json:"dir"`
	Env []string `json:"env"`
}

// OpenBridge tells the core of a bridge. The core knows it until the stream is closed, or ends.
func (c *Client) OpenBridge(ctx context.Context, bridge Bridge) (io.ReadCloser, error) {
	return c.open(ctx, http.MethodPost, "/bridges", bridge)
}

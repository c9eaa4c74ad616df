package api

import (
	"context"
	"net/http"
	"time"
)

// WebLink signs one browser in to the web page.
type WebLink struct {
	URL       string    `json:"url"`
	ExpiresAt time.Time `json:"expires_at"`
}

// NewWebLink returns a link to the web page that works once.
func (c *Client) NewWebLink(ctx context.Context) (WebLink, error) {
	return send[WebLink](ctx, c, http.MethodPost, "/web/links", nil)
}

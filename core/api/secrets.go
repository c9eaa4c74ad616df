package api

import (
	"context"
	"net/http"
)

// SecretChange names a secret. Its value never passes through the API.
type SecretChange struct {
	Name string `json:"name"`
}

// AnnounceSecret journals that the caller is about to "set" or "delete" a secret.
func (c *Client) AnnounceSecret(ctx context.Context, verb, name string) error {
	return c.act(ctx, http.MethodPost, "/secrets/"+verb, SecretChange{name})
}

package api

import (
	"context"
	"io"
	"net/url"

	"mcpproxy/core/content"
)

func contentRoute(id string) string { return "/activity/" + url.PathEscape(id) + "/content" }

// Content returns a row, and its payload as parts with one window of text each.
func (c *Client) Content(ctx context.Context, id string, query content.Query) (content.Content, error) {
	return get[content.Content](ctx, c, contentRoute(id), query.Values())
}

// Part returns one part of a row at the window that the query chooses.
func (c *Client) Part(ctx context.Context, id, part string, query content.Query) (content.Part, error) {
	return get[content.Part](ctx, c, contentRoute(id)+"/"+url.PathEscape(part), query.Values())
}

// SavePart writes all of a part to out: a picture's bytes, or the whole text.
func (c *Client) SavePart(ctx context.Context, id, part string, out io.Writer) error {
	return c.download(ctx, contentRoute(id)+"/"+url.PathEscape(part)+"/bytes", out)
}

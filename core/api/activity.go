package api

import (
	"context"
	"io"
	"net/http"
	"net/url"

	"mcpproxy/core/activity"
	"mcpproxy/core/call"
)

// ActivityDetail is the answer of GET /activity/{id}.
type ActivityDetail struct {
	Activity activity.Record `json:"activity"`
}

// ActivityImport asks the core to read the original MCPProxy's database.
type ActivityImport struct {
	// Path is absolute. Without one, config.db in the data folder is read.
	Path string `json:"path,omitempty"`
}

func NoActivityRecord(id string) error {
	return call.NotFound.Errorf("there is no activity record %q; `mcpproxy activity list` shows the ids, and old records expire", id)
}

// Activity returns one page of the log, of at most activity.MaxLimit rows.
func (c *Client) Activity(ctx context.Context, query activity.Query) (activity.Page, error) {
	return get[activity.Page](ctx, c, "/activity", query.Values())
}

func (c *Client) ActivityRecord(ctx context.Context, id string) (activity.Record, error) {
	detail, err := get[ActivityDetail](ctx, c, "/activity/"+url.PathEscape(id), nil)
	if err == nil && detail.Activity.ID != id { // Such an id as "summary" names another route.
		err = NoActivityRecord(id)
	}
	return detail.Activity, err
}

// Conversations lists those in which the query's filter selects a row. Limit and Offset choose the page.
func (c *Client) Conversations(ctx context.Context, query activity.Query) (activity.Conversations, error) {
	return get[activity.Conversations](ctx, c, "/activity/conversations", query.Values())
}

// Timeline returns the calls of the query's ConversationID. Limit and Offset, or Around, choose the page.
func (c *Client) Timeline(ctx context.Context, query activity.Query) (activity.Timeline, error) {
	return get[activity.Timeline](ctx, c, "/activity/timeline", query.Values())
}

// Costs ranks tools and servers by the context that they take, over the query's Window.
func (c *Client) Costs(ctx context.Context, query activity.UsageQuery) (activity.Costs, error) {
	return get[activity.Costs](ctx, c, "/activity/costs", query.Values())
}

// Summary counts the rows of a period such as 1h, 24h, 7d or "all".
func (c *Client) Summary(ctx context.Context, period string) (activity.Summary, error) {
	return get[activity.Summary](ctx, c, "/activity/summary", url.Values{"period": {period}})
}

// Usage returns calls, errors and durations by tool, server and client, and over time.
func (c *Client) Usage(ctx context.Context, query activity.UsageQuery) (activity.Usage, error) {
	return get[activity.Usage](ctx, c, "/activity/usage", query.Values())
}

// ExportActivity writes an export to out. It returns an error if the export is not whole.
func (c *Client) ExportActivity(ctx context.Context, export activity.Export, out io.Writer) error {
	return c.download(ctx, "/activity/export?"+export.Values().Encode(), out)
}

// ImportActivity adds the original MCPProxy's records that the log does not have yet.
func (c *Client) ImportActivity(ctx context.Context, request ActivityImport) (activity.Imported, error) {
	return send[activity.Imported](ctx, c, http.MethodPost, "/activity/import", request)
}

// DataMap returns the classes of data that a tenant's principals have touched.
func (c *Client) DataMap(ctx context.Context, query activity.RollupQuery) (activity.DataMap, error) {
	return send[activity.DataMap](ctx, c, http.MethodPost, "/admin/reports/data-map", query)
}

// RollupUsage returns a tenant's use of tools, as far back as the rollups go.
func (c *Client) RollupUsage(ctx context.Context, query activity.RollupQuery) (activity.RollupUsage, error) {
	return send[activity.RollupUsage](ctx, c, http.MethodPost, "/admin/reports/usage", query)
}

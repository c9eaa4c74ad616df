package server

import (
	"context"
	"net/http"
	"slices"
	"time"

	"mcpproxy/core/activity"
	"mcpproxy/core/api"
	"mcpproxy/core/approval"
	"mcpproxy/core/call"
	"mcpproxy/storage/activitylog"
)

// tenantRoutes are all that an administrator who belongs to a tenant may use: those whose handlers narrow what they give
// or do to that tenant, and those that hold nobody's rows. Whoever can change servers, settings or the policy can read anything.
var tenantRoutes = []string{
	"GET /events", "GET status", "GET info", "POST web/links",
	"GET activity", "GET activity/{id}", "GET activity/summary", "GET activity/usage", "GET activity/export", "DELETE activity/{id}/payload",
	"POST admin/reports/data-map", "POST /admin/reports/data-map", "POST admin/reports/usage", "POST /admin/reports/usage",
	"GET audit/export", "GET audit/key",
	"GET tools", "GET index/search", "POST tools/call", "POST code/exec", "GET servers", "GET servers/{name}/tools",
	"GET tokens", "POST tokens", "DELETE tokens/{name}",
	"GET approvals", "POST approvals/{id}/approve", "POST approvals/{id}/reject", "GET marks", "DELETE marks/{subject}",
}

// tenantOf is empty for a caller who is confined to none.
func tenantOf(r *http.Request) string { return call.FromContext(r.Context()).Tenant }

func isHidden(r *http.Request, tenant string) bool {
	return !call.FromContext(r.Context()).Oversees(tenant)
}

func confineTenants(pattern string, next handler) handler {
	if slices.Contains(tenantRoutes, pattern) {
		return next
	}
	return func(w http.ResponseWriter, r *http.Request) error {
		if tenant := tenantOf(r); tenant != "" {
			return call.Forbidden.Errorf("this covers every tenant, and the token belongs to %q; use the owner's api_key, or an administrator's token that has no tenant", tenant)
		}
		return next(w, r)
	}
}

// tenantLog is the activity log as one tenant sees it, or all of it if the tenant is empty.
type tenantLog struct {
	store  *activitylog.Store
	tenant string
}

func (s *server) logOf(tenant string) tenantLog { return tenantLog{s.activityLog(), tenant} }

func (l tenantLog) Query(ctx context.Context, q activity.Query) (activity.Page, error) {
	q.Tenant = l.tenant
	return l.store.Query(ctx, q)
}

func (l tenantLog) Usage(ctx context.Context, q activity.UsageQuery, now time.Time) (activity.Usage, error) {
	q.Tenant = l.tenant
	return l.store.Usage(ctx, q, now)
}

func (l tenantLog) Get(id string) (activity.Record, error) {
	row, err := l.store.Get(id)
	if err == nil && l.tenant != "" && row.Access.Tenant != l.tenant {
		return activity.Record{}, activitylog.ErrNotFound
	}
	return row, err
}

func (l tenantLog) Changed() <-chan struct{} { return l.store.Changed() }

// statusFor keeps from a tenant the others' approvals, and the problems, which may quote anyone.
func (s *server) statusFor(r *http.Request) api.Status {
	status := s.Status()
	if tenantOf(r) != "" {
		status.PendingApprovals, status.Problems = len(s.pendingFor(r)), nil
	}
	return status
}

func (s *server) pendingFor(r *http.Request) []approval.Shown {
	return slices.DeleteFunc(s.Approvals.Pending(), func(a approval.Shown) bool { return isHidden(r, a.Asker.Tenant) })
}

func (s *server) listTokens(r *http.Request) ([]api.Token, error) {
	return slices.DeleteFunc(s.Auth.Tokens(), func(token api.Token) bool { return isHidden(r, token.Tenant) }), nil
}

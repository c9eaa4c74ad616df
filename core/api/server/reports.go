package server

import (
	"cmp"
	"net/http"

	"mcpproxy/core/activity"
	"mcpproxy/core/api"
	"mcpproxy/core/call"
	"mcpproxy/storage/activitylog"
)

func init() {
	register(func(s *server) {
		rollupReport(s, "data-map", (*activitylog.Store).DataMap)
		rollupReport(s, "usage", (*activitylog.Store).RollupUsage)
	})
}

// rollupReport adds a report that is bound to the caller's tenant. Only the owner, who holds the file, may name another.
func rollupReport[T any](s *server, name string, report func(*activitylog.Store, activity.RollupQuery) (T, error)) {
	answer := enveloped(func(r *http.Request) (none T, err error) {
		query, err := readBody[activity.RollupQuery](r)
		if err != nil {
			return none, err
		}
		if err := query.Check(); err != nil {
			return none, badRequest(err)
		}
		caller := call.FromContext(r.Context())
		if query.Tenant = cmp.Or(query.Tenant, caller.Tenant); query.Tenant != caller.Tenant && !caller.IsOwner() {
			return none, api.Errorf(http.StatusForbidden, "this token reads only its own tenant's reports; leave out the tenant")
		}
		return report(s.activityLog(), query)
	})
	s.owner("POST /admin/reports/"+name, answer)
	s.owner("POST "+api.Prefix+"/admin/reports/"+name, answer)
}

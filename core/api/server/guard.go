package server

import (
	"cmp"
	"net/http"

	"mcpproxy/core/activity"
	"mcpproxy/core/api"
	"mcpproxy/core/base/texts"
)

func init() {
	register(tokenRoutes)
	register(approvalRoutes)
	register(policyRoutes)
}

func tokenRoutes(s *server) {
	route(s, http.MethodGet, "/tokens", func(*http.Request) ([]api.Token, error) { return s.Guard.Tokens(), nil })
	route(s, http.MethodPost, "/tokens", withBody(func(r *http.Request, request api.TokenRequest) (api.Token, error) {
		return s.Guard.CreateToken(actor(r), request)
	}))
	action(s, http.MethodDelete, "/tokens/{name}", func(r *http.Request) error { return s.Guard.RevokeToken(actor(r), r.PathValue("name")) })
	route(s, http.MethodPost, "/revocations", withBody(func(_ *http.Request, revocation api.Revocation) (api.None, error) {
		return api.None{}, s.Guard.Revoke(revocation)
	}))
}

func approvalRoutes(s *server) {
	route(s, http.MethodGet, "/approvals", func(*http.Request) ([]api.Approval, error) { return s.Guard.Pending(), nil })
	route(s, http.MethodPost, "/approvals/{id}/approve", func(r *http.Request) (api.Approval, error) {
		return s.Guard.Approve(actor(r), r.PathValue("id"))
	})
	route(s, http.MethodPost, "/approvals/{id}/reject", withBody(func(r *http.Request, rejection api.Rejection) (api.Approval, error) {
		return s.Guard.Reject(actor(r), r.PathValue("id"), rejection.Reason)
	}))
	s.owner("GET "+api.Prefix+"/approvals/attend", func(w http.ResponseWriter, r *http.Request) error {
		defer s.Guard.Attend()()
		if http.NewResponseController(w).Flush() == nil {
			<-r.Context().Done()
		}
		return nil
	})
}

func policyRoutes(s *server) {
	route(s, http.MethodGet, "/policy", func(*http.Request) (api.Policy, error) { return s.Guard.Describe(), nil })
	route(s, http.MethodPut, "/policy", withBody(func(_ *http.Request, files api.PolicyFiles) (api.None, error) {
		return api.None{}, s.Guard.Apply(files)
	}))
	route(s, http.MethodPut, "/policy/access/{server}", withBody(func(r *http.Request, change api.AccessChange) (api.None, error) {
		server := r.PathValue("server")
		// The rule of a server that has been removed may still be taken out.
		if _, err := s.Admin.Server(server); err != nil && s.Guard.Describe().Access[server] == "" {
			return api.None{}, err
		}
		return api.None{}, s.Guard.SetAccess(server, change.Mode)
	}))
	route(s, http.MethodPost, "/policy/explain", withBody(s.explain))
	route(s, http.MethodPost, "/policy/simulate", withBody(func(r *http.Request, request api.SimulationRequest) (api.Simulation, error) {
		return s.Guard.Simulate(r.Context(), request)
	}))
	route(s, http.MethodGet, "/marks", func(*http.Request) ([]api.Mark, error) { return s.Guard.Marks(), nil })
	action(s, http.MethodDelete, "/marks/{subject}", func(r *http.Request) error {
		return s.Guard.ClearMarks(r.PathValue("subject"), r.URL.Query().Get("class"))
	})
}

func (s *server) explain(_ *http.Request, q api.Question) (none api.Explanation, err error) {
	if server := s.Proxy.Catalog.Snapshot().Server(q.Server); server != nil {
		q.Environment = cmp.Or(q.Environment, server.Config.Environment)
		if tool := server.Tool(q.Tool); tool != nil {
			q.Risk = cmp.Or(q.Risk, tool.Risk)
		}
	}
	if q.Server == "" || q.Tool == "" {
		return none, api.Errorf(http.StatusBadRequest, "name a server and a tool")
	}
	if q.Risk == "" {
		return none, api.Errorf(http.StatusBadRequest, "no running server has the tool %s:%s, so its risk is not known; give it with --risk", q.Server, q.Tool)
	}
	if q.Risk, err = texts.Choose("risk", string(q.Risk), activity.Operations); err != nil {
		return none, badRequest(err)
	}
	return s.Guard.Explain(q)
}

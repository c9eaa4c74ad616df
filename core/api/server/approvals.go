package server

import (
	"net/http"

	"mcpproxy/core/api"
	"mcpproxy/core/call"
	"mcpproxy/storage/state"
)

func describeApproval(a state.Approval) api.Approval {
	return api.Approval{
		ID: a.ID, Kind: a.Kind, State: a.State, Summary: a.Summary, Client: a.Client, Subject: a.Asker.Subject,
		Server: a.Server, Tool: a.Tool, Host: a.Host, Risk: a.Risk, Intent: call.Intent(a.Intent), Operation: a.Operation,
		Arguments: a.Arguments, Masked: a.Masked, RuleID: a.RuleID, Reason: a.Reason, CreatedAt: a.CreatedAt, ExpiresAt: a.ExpiresAt,
	}
}

func (s *server) listApprovals() []api.Approval {
	list := []api.Approval{}
	for _, pending := range s.Approvals.Pending() {
		list = append(list, describeApproval(pending))
	}
	return list
}

func (s *server) approve(r *http.Request) (api.Approval, error) {
	answered, err := s.Approvals.Approve(actor(r), r.PathValue("id"))
	return describeApproval(answered), err
}

func (s *server) reject(r *http.Request, rejection api.Rejection) (api.Approval, error) {
	answered, err := s.Approvals.Reject(actor(r), r.PathValue("id"), rejection.Reason)
	return describeApproval(answered), err
}

func (s *server) attend(w http.ResponseWriter, r *http.Request) error {
	defer s.Approvals.Attend()()
	if http.NewResponseController(w).Flush() == nil {
		<-r.Context().Done()
	}
	return nil
}

package api

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"time"

	"mcpproxy/core/activity"
	"mcpproxy/core/call"
)

// Approval is a held call, or an administrator's change that waits for a second one.
type Approval struct {
	ID    string             `json:"id"`
	Kind  call.ApprovalKind  `json:"kind"`
	State call.ApprovalState `json:"state"`
	// Summary is one line for a list or a notification. It quotes no argument.
	Summary string `json:"summary"`
	// Client is who asked, as the activity log names them.
	Client  string    `json:"client"`
	Subject string    `json:"subject"`
	Server  string    `json:"server,omitempty"`
	Tool    string    `json:"tool,omitempty"`
	Host    string    `json:"host,omitempty"`
	Risk    call.Risk `json:"risk,omitempty"`
	// MayDestroy marks a write of which nobody has said whether it is destructive.
	MayDestroy bool        `json:"may_destroy,omitzero"`
	Intent     call.Intent `json:"intent,omitzero"`
	// Target is what the call's row is named by. It is masked.
	Target     string              `json:"target,omitempty"`
	TargetKind activity.TargetKind `json:"target_kind,omitempty"`
	// Folder is the one that the approval is for, if the server works in its client's. It is masked.
	Folder string `json:"folder,omitempty"`
	// Operation is an administrator's change, such as "DELETE /servers/{name}". Summary names its target.
	Operation string `json:"operation,omitempty"`
	// Arguments are the call's exact arguments, or the body of the change.
	Arguments json.RawMessage `json:"arguments,omitempty"`
	// Masked says that secrets in Arguments are masked, as they are after a restart.
	Masked    bool      `json:"masked,omitzero"`
	RuleID    string    `json:"rule_id,omitempty"`
	Reason    string    `json:"reason,omitempty"`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at"`
}

// Rejection is the body of a request to reject.
type Rejection struct {
	// Reason is passed on to the one who asked.
	Reason string `json:"reason,omitempty"`
}

// Approvals lists what waits for an answer, oldest first.
func (c *Client) Approvals(ctx context.Context) ([]Approval, error) {
	return get[[]Approval](ctx, c, "/approvals", nil)
}

// Approve lets a held call run once, or applies a held change.
func (c *Client) Approve(ctx context.Context, id string) (Approval, error) {
	return send[Approval](ctx, c, http.MethodPost, "/approvals/"+url.PathEscape(id)+"/approve", nil)
}

// Reject refuses a held call or change. The reason may be empty.
func (c *Client) Reject(ctx context.Context, id, reason string) (Approval, error) {
	return send[Approval](ctx, c, http.MethodPost, "/approvals/"+url.PathEscape(id)+"/reject", Rejection{reason})
}

// Attend tells the core that a person can be asked, so that held calls wait for the answer.
// It returns when ctx ends or the core goes.
func (c *Client) Attend(ctx context.Context) error {
	stream, err := c.open(ctx, http.MethodGet, "/approvals/attend", nil)
	if err != nil {
		return err
	}
	defer stream.Close()
	_, err = io.Copy(io.Discard, stream)
	return err
}

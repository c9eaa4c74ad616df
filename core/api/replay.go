package api

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"mcpproxy/core/call"
	"mcpproxy/core/content"
)

// Replay asks for a call to be made as the person: that of the row with the ID again, or without an ID any server's tool.
type Replay struct {
	ID string `json:"-"`
	// Server is as GET /servers lists it. Project chooses among a wrapped server's processes. These three count only without an ID.
	Server  string `json:"server_name,omitempty"`
	Tool    string `json:"tool_name,omitempty"`
	Project string `json:"project,omitempty"`
	// Arguments are merged into the row's as RFC 7396 says, or with Replace are sent in their place.
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Replace   bool            `json:"replace,omitzero"`
	// Confirmed must be set if the plan has a Question.
	Confirmed bool `json:"confirmed,omitzero"`
	// Fingerprint, when given, makes the call fail if its plan is no longer the one that was shown.
	Fingerprint string `json:"fingerprint,omitempty"`
}

// ReplayPlan says what a Replay would do.
type ReplayPlan struct {
	Server string    `json:"server_name"`
	Tool   string    `json:"tool_name"`
	Risk   call.Risk `json:"risk,omitempty"`
	// Schema is the tool's input schema as it is now.
	Schema json.RawMessage `json:"schema,omitempty"`
	// Arguments are what would be sent, with any masks still in. Over MaxPlanArguments they are left out, and can still be merged into.
	Arguments        json.RawMessage `json:"arguments,omitempty"`
	ArgumentsOmitted bool            `json:"arguments_omitted,omitzero"`
	// Missing must be filled in before the call can be made.
	Missing []MissingArgument `json:"missing,omitempty"`
	// Where says in a sentence which process would get the call.
	Where string `json:"where,omitempty"`
	// Projects are those in which a tried tool's server runs, if there are several and none was chosen.
	Projects []string `json:"projects,omitempty"`
	// Obstacle says why the call cannot be made now, whatever its arguments, and what to do.
	Obstacle string `json:"obstacle,omitempty"`
	// Question is what a person must say yes to. It is empty for a read that goes where the original went.
	Question    string `json:"question,omitempty"`
	Fingerprint string `json:"fingerprint"`
	// Command has the words of a command that makes the same call.
	Command []string `json:"command"`
}

const (
	MaxPlanArguments = 256 << 10
	// ReplayQuestion ends every Question, after the reasons for asking it.
	ReplayQuestion = " Make the call?"
)

// MissingArgument is something that the log does not have as it was sent.
type MissingArgument struct {
	// Path is a JSON Pointer, such as /headers/Authorization. It is empty for the arguments as a whole.
	Path string `json:"path"`
	// Reason is masked, cut, expired, erased or lost.
	Reason string `json:"reason"`
}

// Refusal says why the plan cannot be carried out as it is. It is nil for one that can.
func (p *ReplayPlan) Refusal() error {
	var paths []string
	for _, missing := range p.Missing {
		paths = append(paths, missing.Path)
	}
	switch {
	case p.Obstacle != "":
		return call.Conflict.Errorf("%s", p.Obstacle)
	case len(paths) == 0:
		return nil
	case paths[0] == "":
		return call.Invalid.Errorf("nothing was sent, because the log does not have the arguments whole (%s); give them all, to replace the row's", p.Missing[0].Reason)
	}
	return call.Invalid.Errorf("nothing was sent, because secrets were masked in the arguments; fill in %s", strings.Join(paths, ", "))
}

// PlanReplay sends nothing to any server.
func (c *Client) PlanReplay(ctx context.Context, replay Replay) (ReplayPlan, error) {
	return send[ReplayPlan](ctx, c, http.MethodPost, replay.route()+"/plan", replay)
}

// Replay makes the call, and returns its new row. A call that the policy or the server refuses is a row too, and no error.
func (c *Client) Replay(ctx context.Context, replay Replay) (content.Content, error) {
	return send[content.Content](ctx, c, http.MethodPost, replay.route(), replay)
}

func (r Replay) route() string {
	if r.ID == "" {
		return "/tools/try"
	}
	return "/activity/" + url.PathEscape(r.ID) + "/replay"
}

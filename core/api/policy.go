package api

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"time"

	"mcpproxy/core/activity"
)

// AccessMode is the simple choice that the window offers for a server. It is kept as a policy rule.
type AccessMode string

// The access modes.
const (
	AccessAllow AccessMode = "allow"
	// AccessAsk holds write and destructive calls for approval.
	AccessAsk      AccessMode = "ask"
	AccessReadOnly AccessMode = "read_only"
)

// AccessModes lists the access modes from the most open.
var AccessModes = []AccessMode{AccessAllow, AccessAsk, AccessReadOnly}

// AccessChange is the body of a request to set a server's access mode.
type AccessChange struct {
	Mode AccessMode `json:"mode"`
}

// Policy describes the policy in force.
type Policy struct {
	Path string `json:"path"`
	// Version is empty while there is no policy file.
	Version string `json:"version,omitempty"`
	Rules   int    `json:"rules"`
	// Signed says that only signed generations come into force, so access modes cannot be set here.
	Signed     bool   `json:"signed"`
	Generation uint64 `json:"generation,omitzero"`
	// Problem says why the files on disk are not in force.
	Problem string `json:"problem,omitempty"`
	// Access has the servers whose mode is not AccessAllow.
	Access map[string]AccessMode `json:"access,omitempty"`
}

// Mark says that a principal has seen data of a class, and from which tool.
type Mark struct {
	Subject   string    `json:"subject"`
	Tenant    string    `json:"tenant,omitempty"`
	Class     string    `json:"class"`
	Server    string    `json:"server"`
	Tool      string    `json:"tool"`
	MarkedAt  time.Time `json:"marked_at"`
	ExpiresAt time.Time `json:"expires_at"`
}

// Question asks what the policy would decide about one call.
type Question struct {
	// Draft is the text of a policy to use in place of the one in force.
	Draft   string `json:"draft,omitempty"`
	Subject string `json:"subject"`
	// Groups and Scopes are added to those of the subject's token, and Classes to its marks.
	Groups  []string `json:"groups,omitempty"`
	Scopes  []string `json:"scopes,omitempty"`
	Classes []string `json:"classes,omitempty"`
	Server  string   `json:"server"`
	Tool    string   `json:"tool"`
	// Risk and Environment are the tool's own when empty.
	Risk        activity.Operation `json:"risk,omitempty"`
	Environment string             `json:"environment,omitempty"`
	Arguments   json.RawMessage    `json:"arguments,omitempty"`
}

// Explanation answers a Question.
type Explanation struct {
	Effect        string `json:"effect"`
	RuleID        string `json:"rule_id,omitempty"`
	Reason        string `json:"reason,omitempty"`
	PolicyVersion string `json:"policy_version,omitempty"`
	// Call is the question with everything that was filled in.
	Call Question `json:"call"`
	// Matches are all the entries of the policy that apply, whether or not they decided.
	Matches []Match `json:"matches"`
}

// Match is an entry of the policy that applies to a call.
type Match struct {
	Section string `json:"section"`
	ID      string `json:"id"`
	Line    int    `json:"line"`
	Does    string `json:"does"`
}

// SimulationRequest asks how a draft would have decided the recorded calls.
type SimulationRequest struct {
	Draft string    `json:"draft"`
	Since time.Time `json:"since,omitzero"`
}

// Simulation answers a SimulationRequest.
type Simulation struct {
	Calls   int `json:"calls"`
	Changed int `json:"changed"`
	// Uncertain counts the calls that a rule on arguments may apply to, but whose arguments are cut or gone.
	Uncertain int               `json:"uncertain"`
	Changes   []SimulatedChange `json:"changes"`
}

// SimulatedChange is a group of like calls that a draft decides differently.
type SimulatedChange struct {
	Subject string `json:"subject"`
	Server  string `json:"server"`
	Tool    string `json:"tool"`
	Was     string `json:"was"`
	Now     string `json:"now"`
	RuleID  string `json:"rule_id,omitempty"`
	Calls   int    `json:"calls"`
	// Example is the id of the latest such row in the activity log.
	Example string `json:"example"`
}

// Policy describes the policy in force.
func (c *Client) Policy(ctx context.Context) (Policy, error) {
	return get[Policy](ctx, c, "/policy", nil)
}

// SetAccess writes a server's access mode into the policy file. It is in force on return.
func (c *Client) SetAccess(ctx context.Context, server string, mode AccessMode) error {
	return c.act(ctx, http.MethodPut, "/policy/access/"+url.PathEscape(server), AccessChange{mode})
}

// Explain says what the policy would decide about a call, without making it.
func (c *Client) Explain(ctx context.Context, question Question) (Explanation, error) {
	return send[Explanation](ctx, c, http.MethodPost, "/policy/explain", question)
}

// Simulate replays the recorded calls against a draft.
func (c *Client) Simulate(ctx context.Context, request SimulationRequest) (Simulation, error) {
	return send[Simulation](ctx, c, http.MethodPost, "/policy/simulate", request)
}

// Marks lists the marks that have not expired.
func (c *Client) Marks(ctx context.Context) ([]Mark, error) {
	return get[[]Mark](ctx, c, "/marks", nil)
}

// ClearMarks removes a subject's mark of one class, or all its marks if class is empty.
func (c *Client) ClearMarks(ctx context.Context, subject, class string) error {
	return c.act(ctx, http.MethodDelete, "/marks/"+url.PathEscape(subject)+"?"+url.Values{"class": {class}}.Encode(), nil)
}

// PolicyFiles is the text of a policy and of the two files that lie beside it. A file that is not there is empty.
type PolicyFiles struct {
	Policy      string `json:"policy"`
	Revocations string `json:"revocations,omitempty"`
	Generation  string `json:"generation,omitempty"`
}

// ApplyPolicy checks the files, saves them in the data folder and puts them in force.
func (c *Client) ApplyPolicy(ctx context.Context, files PolicyFiles) error {
	return c.act(ctx, http.MethodPut, "/policy", files)
}

package activity

import "time"

// RollupQuery selects from the hourly rollups, which outlive the rows that they count.
// An hour's calls count together when any of them may lie between Since and Until; a zero bound is open.
type RollupQuery struct {
	// Tenant is empty for the callers that belong to none, the owner among them.
	Tenant string    `json:"tenant,omitempty"`
	Since  time.Time `json:"since,omitzero"`
	Until  time.Time `json:"until,omitzero"`
}

// Check refuses bounds that are the wrong way round.
func (q RollupQuery) Check() error { return checkRange(q.Since, q.Until) }

// DataMap says which classes of data a tenant's principals have touched.
type DataMap struct {
	Tenant string       `json:"tenant"`
	Rows   []DataMapRow `json:"rows"`
}

// DataMapRow counts the results of one class that a subject got from a tool.
type DataMapRow struct {
	Subject string    `json:"subject"`
	Server  string    `json:"vendor"`
	Tool    string    `json:"tool"`
	Model   string    `json:"model"`
	Class   string    `json:"class"`
	Count   int       `json:"count"`
	First   time.Time `json:"first"`
	Last    time.Time `json:"last"`
}

// RollupUsage is a tenant's use of tools, as far back as the rollups go.
type RollupUsage struct {
	Tenant   string        `json:"tenant"`
	Total    RollupGroup   `json:"total"`
	Subjects []RollupGroup `json:"subjects"`
	Servers  []RollupGroup `json:"vendors"`
	// Tools are named server:tool.
	Tools []RollupGroup `json:"tools"`
	// Timeline has a group for each UTC day with calls, oldest first.
	Timeline []RollupGroup `json:"timeline"`
	// DenialsByEnvironment leaves out the environments in which nothing was denied.
	DenialsByEnvironment []RollupGroup `json:"denials_by_environment"`
}

// RollupGroup counts the calls that share a name. Only allowed calls have a duration.
type RollupGroup struct {
	Name string `json:"name"`
	Tally
	AllowShare float64 `json:"allow_share"`
	MeanMs     float64 `json:"mean_duration_ms"`
}

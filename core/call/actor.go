package call

import "mcpproxy/core/activity"

// Actor is the "who" of a record: a principal, the door it came through and the program it used.
type Actor struct {
	// Principal is nil for the core itself and for edits made in a file.
	Principal *Principal
	Source    activity.Source
	SessionID string
	// ClientName and ClientVersion are the client's own word, and prove nothing.
	ClientName, ClientVersion string
}

// Core is the actor of what the core does unasked.
var Core = Actor{Source: activity.SourceInternal}

// Client is the name that the activity log shows. A token's subject comes first because it is proven.
func (a Actor) Client() string {
	switch p := a.Principal; {
	case p == nil:
		return ""
	case a.ClientName != "" && (p.IsOwner() || p.Method == MethodNone):
		return a.ClientName
	default:
		return p.Subject
	}
}

// IsAgent reports whether a model may be behind the actor, whatever credential it came with.
func (a Actor) IsAgent() bool { return a.Source == activity.SourceMCP }

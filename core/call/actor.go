package call

// Source is the way by which a request or a change came in.
type Source string

// The sources.
const (
	SourceMCP      Source = "mcp"
	SourceCLI      Source = "cli"
	SourceAPI      Source = "api"
	SourceWindow   Source = "window"
	SourceFile     Source = "file"
	SourceInternal Source = "internal"
)

// Actor is the "who" of a record: a principal, the way it came in and the program it used.
type Actor struct {
	// Principal is nil for the core itself and for edits made in a file.
	Principal *Principal
	Source    Source
	SessionID string
	// ClientName and ClientVersion are what the client says of itself, and prove nothing.
	ClientName, ClientVersion string
}

// Core is the actor of what the core does unasked.
var Core = Actor{Source: SourceInternal}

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
func (a Actor) IsAgent() bool { return a.Source == SourceMCP }

package policy

// AccessMode is the simple choice that the window offers for a server. It is kept as a policy rule.
type AccessMode string

const (
	AccessAllow AccessMode = "allow"
	// AccessAsk holds write and destructive calls for approval.
	AccessAsk      AccessMode = "ask"
	AccessReadOnly AccessMode = "read_only"
)

// AccessModes lists the access modes from the most open.
var AccessModes = []AccessMode{AccessAllow, AccessAsk, AccessReadOnly}

type Status struct {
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

// Files is the text of a policy and of the two files that lie beside it. A file that is not there is empty.
type Files struct {
	Policy      string `json:"policy"`
	Revocations string `json:"revocations,omitempty"`
	Generation  string `json:"generation,omitempty"`
}

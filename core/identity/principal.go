// Package identity says who is calling.
package identity

// Method is how a principal proved who it is.
type Method string

// The ways to authenticate.
const (
	MethodSocket Method = "socket"
	MethodAPIKey Method = "api_key"
	MethodToken  Method = "token"
	MethodOIDC   Method = "oidc"
	// MethodNone is a caller let in because require_mcp_auth is off.
	MethodNone Method = "none"
)

// OwnerSubject is the subject of the person who holds the socket and the API key.
const OwnerSubject = "owner"

// Principal is an authenticated caller. It is shared between calls and never changed.
type Principal struct {
	Subject string `json:"subject"`
	// Display is a name for people to read. It never affects a decision.
	Display string   `json:"subject_display,omitempty"`
	Tenant  string   `json:"tenant,omitempty"`
	Groups  []string `json:"groups,omitempty"`
	Scopes  []string `json:"scopes,omitempty"`
	Method  Method   `json:"method"`
	TokenID string   `json:"token_id,omitempty"`
}

// Owner returns the owner, as known by the given method.
func Owner(method Method) *Principal {
	return &Principal{Subject: OwnerSubject, Method: method}
}

// IsOwner reports whether the principal holds the socket or the API key.
func (p *Principal) IsOwner() bool {
	return p.Method == MethodSocket || p.Method == MethodAPIKey
}

// Key tells principals apart: what is kept under one key belongs to that principal alone.
func (p *Principal) Key() string {
	if p.IsOwner() {
		return OwnerSubject
	}
	return string(p.Method) + "\x00" + p.Tenant + "\x00" + p.Subject
}

package pipeline

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"mcpproxy/core/call"
	"mcpproxy/core/config"
	"mcpproxy/core/mcp"
	"mcpproxy/core/policy/enforce"
	"mcpproxy/core/recorder"
)

// Scope is what an endpoint offers. The zero value is /mcp.
type Scope struct {
	// Mode overrules the routing_mode setting.
	Mode    config.RoutingMode
	Profile string
	// Server shows that one server as it is.
	Server string
}

func (s Scope) includes(cfg *config.Config, server string) bool {
	if s.Profile != "" {
		profile, _ := cfg.Profile(s.Profile)
		return slices.Contains(profile.Servers, server)
	}
	return s.Server == "" || s.Server == server
}

// Caller is who asks, and through which endpoint.
type Caller struct {
	call.Actor
	Scope Scope
	// Peer is nil for a caller that cannot be notified or asked.
	Peer mcp.Peer
	// Roots asks the Peer for its roots, and gives nil if that fails. It is nil for a client that has declared none.
	Roots func(context.Context) json.RawMessage
	// Listener gets the updates that the caller subscribes to. It is nil for a client with no stream for them.
	Listener *Listener
	// Script is set for the calls of a script that runs under a policy.
	Script *enforce.Script
	// WholeResults lifts tool_response_limit, which is there to spare a model's context.
	WholeResults bool
}

// Stamp makes a request the caller's, and gives it an id and a time.
func (c *Caller) Stamp(r *call.Request) {
	r.Actor, r.ID, r.Started = c.Actor, recorder.NewRequestID(), time.Now()
}

package server

import (
	"net/http"

	"mcpproxy/core/admin"
	"mcpproxy/core/api"
	"mcpproxy/core/base/datadir"
	"mcpproxy/core/base/events"
	"mcpproxy/core/guard"
	"mcpproxy/core/proxy"
	"mcpproxy/core/recorder"
	"mcpproxy/core/secrets"
	"mcpproxy/core/upstream"
	"mcpproxy/storage/state"
)

// Core is what the routes work on.
type Core struct {
	Dir      datadir.Dir
	Hub      *events.Hub
	Recorder *recorder.Recorder
	State    *state.DB
	Secrets  *secrets.Store
	Pool     *upstream.Pool
	Admin    *admin.Admin
	Guard    *guard.Guard
	Proxy    *proxy.Proxy
	// MCP serves the MCP endpoints. It is nil while a command has the files of a stopped core open.
	MCP      http.Handler
	Status   func() api.Status
	Shutdown func()
}

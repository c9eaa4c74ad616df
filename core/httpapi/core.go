package httpapi

import (
	"net/http"

	"mcpproxy/core/api"
	"mcpproxy/core/datadir"
	"mcpproxy/core/events"
	"mcpproxy/core/recorder"
)

// Core is what the routes work on.
type Core struct {
	Dir      datadir.Dir
	Hub      *events.Hub
	Recorder *recorder.Recorder
	// MCP serves the MCP endpoints. It is nil while a command has the files of a stopped core open.
	MCP      http.Handler
	Status   func() api.Status
	Shutdown func()
	// Access returns the API key in force, and whether MCP needs a credential.
	Access func() (apiKey string, requireMCPAuth bool)
}

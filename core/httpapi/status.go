package httpapi

import (
	"net/http"

	"mcpproxy/core/api"
)

// errStopped answers routes that need a running core while a command has its files open.
var errStopped = api.Errorf(http.StatusServiceUnavailable, "%v", api.ErrNotRunning)

func init() { register(statusRoutes) }

func statusRoutes(s *server) {
	// The listeners open only when the core can take calls, so alive and ready are the same.
	healthy := func(w http.ResponseWriter, _ *http.Request) error {
		writeJSON(w, http.StatusOK, map[string]string{"status": "ok"})
		return nil
	}
	s.public("GET /healthz", healthy)
	s.public("GET /readyz", healthy)
	route(s, http.MethodGet, "/status", func(*http.Request) (api.Status, error) { return s.Status(), nil })
	action(s, http.MethodPost, "/shutdown", func(*http.Request) error {
		s.Shutdown()
		return nil
	})
}

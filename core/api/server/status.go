package server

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
	route(s, http.MethodGet, "/info", func(*http.Request) (info api.Info, _ error) {
		status := s.Status()
		info.Version, info.ListenAddress, info.WebPage = status.Version, status.ListenAddress, "http://"+status.ListenAddress+"/ui/"
		info.Endpoints.HTTP, info.Endpoints.Socket = status.ListenAddress, s.Dir.Socket()
		return info, nil
	})
	action(s, http.MethodPost, "/shutdown", func(*http.Request) error {
		s.Shutdown()
		return nil
	})
}

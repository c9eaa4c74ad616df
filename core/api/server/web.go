package server

import (
	"net"
	"net/http"
	"time"

	"mcpproxy/core/api"
	"mcpproxy/gui/web"
)

func init() { register(webRoutes) }

func webRoutes(s *server) {
	site := web.New(func() web.Log { return s.activityLog() })
	// The site signs browsers in itself.
	s.mux.Handle(web.Path, site)
	s.mux.Handle(web.Path+"/", site)
	// The original MCPProxy's page is at /ui/.
	for _, pattern := range []string{"GET /{$}", "GET /ui/"} {
		s.mux.Handle(pattern, http.RedirectHandler(web.Path, http.StatusSeeOther))
	}
	route(s, http.MethodPost, "/web/links", func(*http.Request) (api.WebLink, error) {
		status := s.Status()
		if !status.Running {
			return api.WebLink{}, errStopped
		}
		host, port, err := net.SplitHostPort(status.ListenAddress)
		if net.ParseIP(host).IsUnspecified() {
			host = "127.0.0.1"
		}
		return api.WebLink{URL: "http://" + net.JoinHostPort(host, port) + site.NewLink(), ExpiresAt: time.Now().Add(web.LinkLifetime)}, err
	})
}

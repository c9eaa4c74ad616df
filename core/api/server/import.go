package server

import (
	"encoding/json"
	"net/http"

	"mcpproxy/core/api"
)

func init() { register(importRoutes) }

func importRoutes(s *server) {
	route(s, http.MethodPost, "/servers/import", withBody(func(r *http.Request, entries []json.RawMessage) (api.None, error) {
		return api.None{}, s.Admin.AddServers(actor(r), entries)
	}))
}

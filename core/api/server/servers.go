package server

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strconv"

	"mcpproxy/core/api"
	"mcpproxy/core/call"
)

const maxLogLines = 10_000

func init() { register(serverRoutes) }

func serverRoutes(s *server) {
	name := func(r *http.Request) string { return r.PathValue("name") }
	route(s, http.MethodGet, "/servers", func(*http.Request) (api.ServerList, error) { return s.Admin.Servers(), nil })
	route(s, http.MethodGet, "/servers/{name}/tools", func(r *http.Request) (api.Review, error) { return s.Admin.Review(name(r)) })
	route(s, http.MethodGet, "/servers/{name}/logs", s.serverLog)
	route(s, http.MethodPost, "/servers", withBody(func(r *http.Request, entry json.RawMessage) (api.Server, error) {
		return s.Admin.AddServer(actor(r), entry)
	}))
	route(s, http.MethodPatch, "/servers/{name}", withBody(func(r *http.Request, patch json.RawMessage) (api.Server, error) {
		return s.Admin.PatchServer(actor(r), name(r), patch)
	}))
	route(s, http.MethodPatch, "/config", withBody(func(r *http.Request, patch json.RawMessage) (api.None, error) {
		return api.None{}, s.Admin.PatchSettings(actor(r), patch)
	}))
	action(s, http.MethodDelete, "/servers/{name}", func(r *http.Request) error { return s.Admin.RemoveServer(actor(r), name(r)) })
	for _, act := range []api.ServerAction{api.EnableServer, api.DisableServer, api.RestartServer, api.QuarantineServer, api.EnableAllTools, api.DisableAllTools} {
		action(s, http.MethodPost, "/servers/{name}/"+string(act), func(r *http.Request) error { return s.Admin.Act(actor(r), name(r), act) })
	}
	route(s, http.MethodPost, "/servers/{name}/tools/{tool}/enabled", withBody(func(r *http.Request, to api.ToolSwitch) (api.None, error) {
		return api.None{}, s.Admin.SwitchTools(actor(r), name(r), to.Enabled, r.PathValue("tool"))
	}))
	for path, approve := range map[string]func(call.Actor, string, api.ServerApproval) error{"approve": s.Admin.Approve, "tools/approve": s.Admin.ApproveTools} {
		route(s, http.MethodPost, "/servers/{name}/"+path, withBody(func(r *http.Request, approval api.ServerApproval) (api.None, error) {
			return api.None{}, approve(actor(r), name(r), approval)
		}))
	}
	action(s, http.MethodPost, "/servers/{name}/unquarantine", func(r *http.Request) error {
		_, err := s.Admin.PatchServer(actor(r), name(r), json.RawMessage(`{"quarantined":false}`))
		return err
	})
}

func (s *server) serverLog(r *http.Request) (log api.ServerLog, err error) {
	lines, err := strconv.Atoi(cmp.Or(r.URL.Query().Get("tail"), "50"))
	if err != nil || lines < 1 || lines > maxLogLines {
		return log, api.Errorf(http.StatusBadRequest, "tail must be a number of lines from 1 to %d", maxLogLines)
	}
	log.Lines, err = s.Admin.Log(r.PathValue("name"), lines)
	return log, err
}

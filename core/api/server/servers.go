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

func (s *server) serverLog(r *http.Request) (log api.ServerLog, err error) {
	lines, err := strconv.Atoi(cmp.Or(r.URL.Query().Get("tail"), "50"))
	if err != nil || lines < 1 || lines > maxLogLines {
		return log, call.Invalid.Errorf("tail must be a number of lines from 1 to %d", maxLogLines)
	}
	log.Lines, err = s.Admin.Log(r.PathValue("name"), lines)
	return log, err
}

func (s *server) reviewServer(r *http.Request) (api.Review, error) {
	return s.Admin.Review(r.PathValue("name"))
}

func (s *server) addServer(r *http.Request, entry json.RawMessage) (api.Server, error) {
	return s.Admin.AddServer(actor(r), entry)
}

func (s *server) patchServer(r *http.Request, patch json.RawMessage) (api.Server, error) {
	return s.Admin.PatchServer(actor(r), r.PathValue("name"), patch)
}

func (s *server) act(what api.ServerAction) handler {
	return onName(func(actor call.Actor, name string) error { return s.Admin.Act(actor, name, what) })
}

func approveWith(approve func(call.Actor, string, api.ServerApproval) error) handler {
	return changeWith(func(r *http.Request, approval api.ServerApproval) error {
		return approve(actor(r), r.PathValue("name"), approval)
	})
}

func (s *server) switchTool(r *http.Request, to api.ToolSwitch) error {
	return s.Admin.SwitchTools(actor(r), r.PathValue("name"), to.Enabled, r.PathValue("tool"))
}

func (s *server) classifyTools(r *http.Request, chosen api.Classification) error {
	return s.Admin.ClassifyTools(actor(r), r.PathValue("name"), chosen)
}

func (s *server) beginSignIn(r *http.Request) (api.SignInPage, error) {
	return s.Admin.BeginSignIn(r.Context(), actor(r), r.PathValue("name"))
}

func (s *server) awaitSignIn(r *http.Request) (api.SignIn, error) {
	return s.Admin.AwaitSignIn(r.Context(), r.PathValue("name"))
}

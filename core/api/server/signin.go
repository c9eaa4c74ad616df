package server

import (
	"log/slog"
	"net/http"

	"mcpproxy/core/activity"
	"mcpproxy/core/api"
	"mcpproxy/core/config"
	"mcpproxy/core/upstream"
)

func init() { register(signInRoutes) }

func signInRoutes(s *server) {
	route(s, http.MethodGet, "/sign-ins", s.signIns)
	route(s, http.MethodPost, "/servers/{name}/login", s.beginSignIn)
	route(s, http.MethodGet, "/servers/{name}/login", s.awaitSignIn)
	action(s, http.MethodPost, "/servers/{name}/logout", s.signOut)
}

func (s *server) signIns(*http.Request) ([]api.SignIn, error) {
	signIns := []api.SignIn{}
	for _, settings := range s.Admin.Config().Servers {
		if upstream.CheckOAuth(settings) == nil {
			signIns = append(signIns, s.describeSignIn(settings))
		}
	}
	return signIns, nil
}

func (s *server) describeSignIn(settings config.Server) api.SignIn {
	status, err := s.Pool.SignInStatus(settings)
	signIn := api.SignIn{Server: settings.Name, State: api.SignInUnasked, Scopes: status.Scopes, MissingScopes: status.MissingScopes, Expires: status.Expiry}
	switch {
	case err != nil:
		signIn.Error = err.Error()
	case status.Usable:
		signIn.State = api.SignedIn
	case status.Stored || status.Challenged:
		signIn.State = api.SignInNeeded
	}
	return signIn
}

// remoteServer returns the settings of the server that a route names, if it is one to sign in to.
func (s *server) remoteServer(r *http.Request) (config.Server, error) {
	name := r.PathValue("name")
	if _, err := s.Admin.Server(name); err != nil {
		return config.Server{}, err
	}
	settings, _ := s.Admin.Config().Server(name)
	if err := upstream.CheckOAuth(settings); err != nil {
		return settings, badRequest(err)
	}
	return settings, nil
}

func (s *server) beginSignIn(r *http.Request) (page api.SignInPage, err error) {
	settings, err := s.remoteServer(r)
	if err != nil {
		return page, err
	}
	if s.Pool.Get(settings.Name) == nil {
		return page, api.Errorf(http.StatusConflict, "the server %q is not running; enable or approve it, then sign in", settings.Name)
	}
	person := actor(r)
	page.URL, err = s.Pool.SignIn(r.Context(), settings, func(failure error) {
		change := activity.ServerChange{Action: "signed_in"}
		if failure != nil {
			change.Action = "sign_in_failed"
		}
		if err := s.Recorder.Event(person, activity.TypeServerChange, settings.Name, change, failure); err != nil {
			slog.Error("a sign-in was not recorded", "server", settings.Name, "error", err)
		}
	})
	if err != nil {
		return page, api.Errorf(http.StatusBadGateway, "cannot sign in to %q: %v", settings.Name, err)
	}
	return page, nil
}

func (s *server) awaitSignIn(r *http.Request) (api.SignIn, error) {
	settings, err := s.remoteServer(r)
	if err != nil {
		return api.SignIn{}, err
	}
	if err := s.Pool.AwaitSignIn(r.Context(), settings.Name); err != nil {
		return api.SignIn{}, api.Errorf(http.StatusConflict, "the sign-in to %q failed: %v", settings.Name, err)
	}
	return s.describeSignIn(settings), nil
}

// signOut also serves a server that has left the config, whose tokens would otherwise stay for good.
func (s *server) signOut(r *http.Request) error {
	name := r.PathValue("name")
	hadTokens, err := s.Pool.SignOut(name)
	if err != nil {
		return err
	}
	if !hadTokens {
		_, err := s.remoteServer(r)
		return err
	}
	return s.Recorder.Event(actor(r), activity.TypeServerChange, name, activity.ServerChange{Action: "signed_out"}, nil)
}

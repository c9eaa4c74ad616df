package admin

import (
	"context"

	"mcpproxy/core/activity"
	"mcpproxy/core/api"
	"mcpproxy/core/call"
	"mcpproxy/core/config"
	"mcpproxy/core/recorder"
	"mcpproxy/core/upstream"
)

// SignIns describes the sign-in to each server that can have one.
func (a *Admin) SignIns() []api.SignIn {
	signIns := []api.SignIn{}
	for _, settings := range a.Config().Servers {
		if upstream.CheckOAuth(settings) == nil {
			signIns = append(signIns, a.describeSignIn(settings))
		}
	}
	return signIns
}

func (a *Admin) describeSignIn(settings config.Server) api.SignIn {
	status, err := a.options.Pool.SignInStatus(settings)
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

// remoteServer returns the settings of a server, if it is one to sign in to.
func (a *Admin) remoteServer(name string) (config.Server, error) {
	s, err := a.find(name)
	if err != nil {
		return config.Server{}, err
	}
	return s.Config, call.Invalid.Wrap(upstream.CheckOAuth(s.Config))
}

// BeginSignIn returns the page that a person must open.
func (a *Admin) BeginSignIn(ctx context.Context, person call.Actor, name string) (page api.SignInPage, err error) {
	settings, err := a.remoteServer(name)
	if err != nil {
		return page, err
	}
	if a.options.Pool.Get(name) == nil {
		return page, call.Conflict.Errorf("the server %q is not running; enable or approve it, then sign in", name)
	}
	page.URL, err = a.options.Pool.SignIn(ctx, settings, func(failure error) {
		change := activity.ServerChange{Action: "signed_in"}
		if failure != nil {
			change.Action = "sign_in_failed"
		}
		recorder.LogFailure(a.options.Recorder.Event(person, activity.TypeServerChange, name, change, failure))
	})
	if err != nil {
		return page, call.ServerFault.Errorf("cannot sign in to %q: %v", name, err)
	}
	return page, nil
}

// AwaitSignIn returns when the sign-in that was begun has ended.
func (a *Admin) AwaitSignIn(ctx context.Context, name string) (api.SignIn, error) {
	settings, err := a.remoteServer(name)
	if err != nil {
		return api.SignIn{}, err
	}
	if err := a.options.Pool.AwaitSignIn(ctx, name); err != nil {
		return api.SignIn{}, call.Conflict.Errorf("the sign-in to %q failed: %v", name, err)
	}
	return a.describeSignIn(settings), nil
}

// SignOut forgets a server's tokens. It also serves a server that has left the config, whose tokens would otherwise stay for good.
func (a *Admin) SignOut(person call.Actor, name string) error {
	hadTokens, err := a.options.Pool.SignOut(name)
	if err != nil {
		return err
	}
	if !hadTokens {
		_, err := a.remoteServer(name)
		return err
	}
	return a.options.Recorder.Event(person, activity.TypeServerChange, name, activity.ServerChange{Action: "signed_out"}, nil)
}

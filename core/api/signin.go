package api

import (
	"context"
	"net/http"
	"time"
)

// SignInState says whether a remote server has a token that works.
type SignInState string

// The states of a sign-in.
const (
	SignedIn SignInState = "signed_in"
	// SignInNeeded means that the server has asked for a sign-in, or that the last one has run out.
	SignInNeeded SignInState = "needs_sign_in"
	// SignInUnasked means that there is no token and the server has not asked for one.
	SignInUnasked SignInState = "not_asked"
)

// SignIn describes the OAuth sign-in to one remote server. It never holds a token.
type SignIn struct {
	Server string      `json:"server"`
	State  SignInState `json:"state"`
	Scopes []string    `json:"scopes,omitempty"`
	// MissingScopes were wanted by a call that the server refused. Signing in again asks for them.
	MissingScopes []string `json:"missing_scopes,omitempty"`
	// Expires is set for a token that cannot be refreshed.
	Expires time.Time `json:"expires,omitzero"`
	// Error says why the state could not be read.
	Error string `json:"error,omitempty"`
}

// SignInPage is the answer of POST /servers/{name}/login.
type SignInPage struct {
	URL string `json:"url"`
}

// SignIns describes the sign-in to each server that can have one.
func (c *Client) SignIns(ctx context.Context) ([]SignIn, error) {
	return get[[]SignIn](ctx, c, "/sign-ins", nil)
}

// BeginSignIn returns the page that a person must open in a browser on the core's computer.
func (c *Client) BeginSignIn(ctx context.Context, server string) (string, error) {
	page, err := send[SignInPage](ctx, c, http.MethodPost, serverRoute(server)+"/login", nil)
	return page.URL, err
}

// AwaitSignIn returns when the sign-in that was begun has ended, with the reason if it failed.
func (c *Client) AwaitSignIn(ctx context.Context, server string) (SignIn, error) {
	return get[SignIn](ctx, c, serverRoute(server)+"/login", nil)
}

func (c *Client) SignOut(ctx context.Context, server string) error {
	return c.act(ctx, http.MethodPost, serverRoute(server)+"/logout", nil)
}

package httpapi

import (
	"cmp"
	"crypto/subtle"
	"net/http"
	"strings"

	"mcpproxy/core/activity"
	"mcpproxy/core/api"
	"mcpproxy/core/identity"
)

func init() {
	register(func(s *server) {
		for _, pattern := range []string{"/mcp", "/mcp/", "/v1/tool_code", "/v1/tool_code/", "/v1/tool-code", "/v1/tool-code/"} {
			s.public(pattern, s.serveMCP)
		}
	})
}

func (s *server) serveMCP(w http.ResponseWriter, r *http.Request) error {
	if s.MCP == nil {
		return errStopped
	}
	principal, err := s.authenticate(r)
	if err != nil && !s.Admin.Config().RequireMCPAuth && credential(r) == "" {
		principal, err = &identity.Principal{Subject: "anonymous", Method: identity.MethodNone}, nil
	}
	if err != nil {
		w.Header().Set("WWW-Authenticate", "Bearer")
		return err
	}
	s.MCP.ServeHTTP(w, r.WithContext(identity.NewContext(r.Context(), principal)))
	return nil
}

func (s *server) requireOwner(next handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		principal, err := s.authenticate(r)
		if err != nil {
			return err
		}
		return next(w, r.WithContext(identity.NewContext(r.Context(), principal)))
	}
}

func (s *server) authenticate(r *http.Request) (*identity.Principal, error) {
	presented := credential(r)
	apiKey := s.Admin.Config().APIKey
	switch {
	case presented == "" && isLocal(r):
		return identity.Owner(identity.MethodSocket), nil
	case presented == "":
		return nil, api.Errorf(http.StatusUnauthorized, "a token is needed: `mcpproxy connect` gives a client one, and the owner's api_key is in the config file")
	case subtle.ConstantTimeCompare([]byte(presented), []byte(apiKey)) == 1:
		return identity.Owner(identity.MethodAPIKey), nil
	}
	return nil, api.Errorf(http.StatusUnauthorized, "the token is not valid; run `mcpproxy connect` for a new one")
}

func credential(r *http.Request) string {
	var bearer string
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		bearer = strings.TrimSpace(token)
	}
	if presented := cmp.Or(r.Header.Get("X-Api-Key"), bearer); presented != "" {
		return presented
	}
	return r.URL.Query().Get("apikey")
}

// actor is who made a REST request.
func actor(r *http.Request) identity.Actor {
	source := activity.Source(r.Header.Get(api.SourceHeader))
	if source != activity.SourceCLI && source != activity.SourceWindow {
		source = activity.SourceAPI
	}
	return identity.Actor{Principal: identity.FromContext(r.Context()), Source: source}
}

package server

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	"mcpproxy/core/activity"
	"mcpproxy/core/api"
	"mcpproxy/core/call"
)

// resourceMetadataPath is where RFC 9728 has a client learn which provider issues our tokens.
const resourceMetadataPath = "/.well-known/oauth-protected-resource"

func init() {
	register(func(s *server) {
		for _, pattern := range []string{"/mcp", "/mcp/", "/v1/tool_code", "/v1/tool_code/", "/v1/tool-code", "/v1/tool-code/"} {
			s.public(pattern, s.serveMCP)
		}
		if s.Guard.Issuer() != nil {
			s.public("GET "+resourceMetadataPath, s.serveResourceMetadata)
			s.public("GET "+resourceMetadataPath+"/", s.serveResourceMetadata)
		}
	})
}

func (s *server) serveMCP(w http.ResponseWriter, r *http.Request) error {
	if s.MCP == nil {
		return errStopped
	}
	principal, err := s.authenticate(r)
	if err != nil && credential(r) == "" {
		principal = s.Guard.Anonymous()
	}
	if principal == nil {
		w.Header().Set("WWW-Authenticate", s.challenge(r))
		return err
	}
	s.MCP.ServeHTTP(w, r.WithContext(call.NewContext(r.Context(), principal)))
	return nil
}

func (s *server) challenge(r *http.Request) string {
	issuer := s.Guard.Issuer()
	if issuer == nil {
		return "Bearer"
	}
	challenge := fmt.Sprintf("Bearer resource_metadata=%q", s.publicOrigin(r)+resourceMetadataPath+r.URL.EscapedPath())
	if issuer.RequiredScope != "" {
		challenge += fmt.Sprintf(", scope=%q", issuer.RequiredScope)
	}
	return challenge
}

func (s *server) publicOrigin(r *http.Request) string {
	return cmp.Or(s.Guard.Issuer().PublicOrigin, "http://"+r.Host)
}

func (s *server) serveResourceMetadata(w http.ResponseWriter, r *http.Request) error {
	issuer := s.Guard.Issuer()
	writeJSON(w, http.StatusOK, struct {
		Resource string   `json:"resource"`
		Servers  []string `json:"authorization_servers"`
		Methods  []string `json:"bearer_methods_supported"`
		Scopes   []string `json:"scopes_supported,omitempty"`
	}{
		s.publicOrigin(r) + strings.TrimPrefix(r.URL.EscapedPath(), resourceMetadataPath),
		[]string{issuer.URL}, []string{"header"}, strings.Fields(issuer.RequiredScope),
	})
	return nil
}

// requireOwner lets in the owner and administrators, for as long as their credential lasts.
func (s *server) requireOwner(next handler) handler {
	next = s.authorizeChanges(next)
	return func(w http.ResponseWriter, r *http.Request) error {
		principal, err := s.authenticate(r)
		if err == nil {
			err = s.Guard.CheckAdmin(principal)
		}
		if err != nil {
			return err
		}
		ctx, cancel := context.WithCancel(call.NewContext(r.Context(), principal))
		defer cancel()
		defer context.AfterFunc(principal.Lifetime(), cancel)()
		return next(w, r.WithContext(ctx))
	}
}

var socketOwner = call.Owner(call.MethodSocket)

func (s *server) authenticate(r *http.Request) (*call.Principal, error) {
	switch presented := credential(r); {
	case presented != "":
		return s.Guard.Authenticate(r.Context(), presented)
	case isLocal(r):
		return socketOwner, nil
	}
	return nil, api.Errorf(http.StatusUnauthorized, "a token is needed: `mcpproxy connect` gives a client one, and the owner's api_key is in the config file")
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
func actor(r *http.Request) call.Actor {
	source := activity.Source(r.Header.Get(api.SourceHeader))
	if source != activity.SourceCLI && source != activity.SourceWindow {
		source = activity.SourceAPI
	}
	return call.Actor{Principal: call.FromContext(r.Context()), Source: source}
}

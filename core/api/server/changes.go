package server

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"

	"mcpproxy/core/api"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/guard"
	"mcpproxy/core/mcp"
)

// treatment is how a route differs from an ordinary change by an administrator.
type treatment int

const (
	// A route that is not listed is journaled, and held where a second administrator is required.
	_ treatment = iota
	// noChange has its own records, or alters nothing.
	noChange
	// neverHeld is journaled only.
	neverHeld
	// answerNeeded is not applied by the approval: the proposer repeats it, and so gets the answer.
	answerNeeded
)

var treatments = map[string]treatment{
	"POST /tools/call":             noChange,
	"POST /code/exec":              noChange,
	"POST /shutdown":               noChange,
	"POST /audit/verify":           noChange,
	"POST /admin/reports/data-map": noChange,
	"POST /admin/reports/usage":    noChange,
	"POST /policy/explain":         noChange,
	"POST /policy/simulate":        noChange,
	"POST /approvals/{id}/approve": noChange,
	"POST /approvals/{id}/reject":  noChange,
	"POST /web/links":              neverHeld,
	"DELETE /tokens/{name}":        neverHeld,
	"POST /revocations":            neverHeld,
	"POST /tokens":                 answerNeeded,
	"POST /servers/{name}/login":   answerNeeded,
}

// authorizeChanges journals every request that is not a GET before it has its effect.
func (s *server) authorizeChanges(next handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		operation := strings.Replace(r.Pattern, api.Prefix, "", 1)
		how := treatments[operation]
		if r.Method == http.MethodGet || r.Method == http.MethodHead || how == noChange {
			return next(w, r)
		}
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, mcp.MaxMessageSize))
		if err != nil {
			return badRequest(err)
		}
		change := guard.Change{Operation: operation, Target: target(r, body), Body: body, Urgent: how == neverHeld}
		if operation == "PUT /policy" {
			change.Document, change.Signature = rawjson.GetString(body, "policy"), rawjson.GetString(body, "generation")
		}
		if again := r.Clone(context.WithoutCancel(r.Context())); how != answerNeeded {
			change.Repeat = func() error {
				if actor(again).Principal.Lifetime().Err() != nil {
					return api.Errorf(http.StatusConflict, "the proposer's credential has ended")
				}
				again.Body = io.NopCloser(bytes.NewReader(body))
				return s.authorizeChanges(next)(unheard{}, again)
			}
		}
		if err := s.Guard.Authorize(actor(r), change); err != nil {
			return err
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		return next(w, r)
	}
}

// target is what a change is about: the parts of the address that vary, or else what the body names.
func target(r *http.Request, body []byte) string {
	var parts []string
	for segment := range strings.SplitSeq(r.Pattern, "/") {
		if strings.HasPrefix(segment, "{") {
			parts = append(parts, r.PathValue(strings.Trim(segment, "{.}")))
		}
	}
	for _, name := range []string{"name", "subject", "token_id", "not_before"} {
		if value := rawjson.GetString(body, name); value != "" && len(parts) == 0 {
			parts = append(parts, value)
		}
	}
	query := r.URL.Query()
	if query.Del("apikey"); len(query) > 0 {
		parts = append(parts, query.Encode())
	}
	return strings.Join(parts, " ")
}

// unheard takes the answer to a request whose sender has long gone.
type unheard struct{}

func (unheard) Header() http.Header         { return http.Header{} }
func (unheard) Write(b []byte) (int, error) { return len(b), nil }
func (unheard) WriteHeader(int)             {}

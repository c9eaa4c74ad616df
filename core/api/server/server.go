// Package server is the core's HTTP front: authentication, the REST routes and the event stream.
// Each feature's routes are in a file of their own, which registers them.
package server

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/oklog/ulid/v2"

	"mcpproxy/core/api"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/mcp"
)

type server struct {
	Core
	mux *http.ServeMux
}

var routeGroups []func(*server)

// register adds a feature's routes to every handler that New makes.
func register(group func(*server)) { routeGroups = append(routeGroups, group) }

// New returns the handler for the TCP port and the local socket alike.
func New(core Core) http.Handler {
	s := &server{Core: core, mux: http.NewServeMux()}
	for _, group := range routeGroups {
		group(s)
	}
	s.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		writeError(w, api.Errorf(http.StatusNotFound, "there is no route %s %s; MCP clients use /mcp", r.Method, r.URL.Path))
	})
	return checkHostAndOrigin(s.mux)
}

// handler answers a request itself. An error that it returns before writing becomes the answer.
type handler func(http.ResponseWriter, *http.Request) error

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := h(w, r); err != nil {
		writeError(w, err)
	}
}

// public adds a route that anyone on the port may use.
func (s *server) public(pattern string, h handler) { s.mux.Handle(pattern, h) }

// owner adds a route for the owner. The pattern has the whole path.
func (s *server) owner(pattern string, h handler) { s.mux.Handle(pattern, s.requireOwner(h)) }

// route adds a REST route for the owner, under api.Prefix, that answers with an envelope.
func route[T any](s *server, method, path string, answer func(*http.Request) (T, error)) {
	s.owner(method+" "+api.Prefix+path, enveloped(answer))
}

// action is route for an answer with no data.
func action(s *server, method, path string, do func(*http.Request) error) {
	route(s, method, path, func(r *http.Request) (api.None, error) { return api.None{}, do(r) })
}

func enveloped[T any](answer func(*http.Request) (T, error)) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		data, err := answer(r)
		if err == nil {
			writeJSON(w, http.StatusOK, api.Envelope[T]{Success: true, Data: data})
		}
		return err
	}
}

// readBody decodes a request's JSON body. An empty body is the zero value.
func readBody[T any](r *http.Request) (T, error) {
	var body T
	err := json.NewDecoder(http.MaxBytesReader(nil, r.Body, mcp.MaxMessageSize)).Decode(&body)
	if err != nil && !errors.Is(err, io.EOF) {
		return body, api.Errorf(http.StatusBadRequest, "the request body is not the JSON that this route takes: %v", err)
	}
	return body, nil
}

// withBody adapts an answer that takes the request's decoded body.
func withBody[Body, T any](answer func(*http.Request, Body) (T, error)) func(*http.Request) (T, error) {
	return func(r *http.Request) (data T, err error) {
		body, err := readBody[Body](r)
		if err != nil {
			return data, err
		}
		return answer(r, body)
	}
}

// badRequest marks an error as the caller's fault.
func badRequest(err error) error {
	return &api.Error{Status: http.StatusBadRequest, Message: err.Error()}
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = w.Write(append(rawjson.Marshal(body), '\n'))
}

func writeError(w http.ResponseWriter, err error) {
	status := http.StatusInternalServerError
	if known, ok := errors.AsType[*api.Error](err); ok {
		status = known.Status
	}
	writeJSON(w, status, api.Envelope[api.None]{Error: err.Error(), RequestID: ulid.Make().String()})
}

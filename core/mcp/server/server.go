// Package server is the way in for AI clients: MCP's Streamable HTTP transport, with sessions
// up to version 2025-11-25 and stateless from 2026-07-28. To the pipeline both look the same,
// a pipeline.Caller whose mcp.Peer can be told and asked things while its request runs.
package server

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"mcpproxy/core/api"
	"mcpproxy/core/base/origin"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/base/texts"
	"mcpproxy/core/builtin"
	"mcpproxy/core/call"
	"mcpproxy/core/config"
	"mcpproxy/core/mcp"
	"mcpproxy/core/pipeline"
)

// Server serves every MCP endpoint. Each request's context must carry its principal.
type Server struct {
	pipeline *pipeline.Pipeline
	builtins *builtin.Tools
	sessions sessionTable
	parked   parking
	// load counts the requests that run, and arriving the messages that are still on their way.
	load, arriving load
	// run tells the ids of this run's sessions from those of earlier ones.
	run      string
	takingUp sync.Mutex
}

// New returns a Server in front of p. Its listening streams end with their requests' contexts.
func New(p *pipeline.Pipeline, builtins *builtin.Tools) *Server {
	return &Server{pipeline: p, builtins: builtins, run: rand.Text()[:idRunLength]}
}

// exchange is one HTTP request and its reply.
type exchange struct {
	stream
	request   *http.Request
	principal *call.Principal
	scope     pipeline.Scope
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x := &exchange{request: r, principal: call.FromContext(r.Context())}
	x.start(w, r)
	defer x.close()

	var known bool
	if x.scope, known = parseScope(r.URL.Path); !known {
		x.refuse(http.StatusNotFound, nil, "%s is not an MCP endpoint; use /mcp, /mcp/call, /mcp/code, /mcp/all, /mcp/p/PROFILE or /mcp/s/SERVER", r.URL.Path)
		return
	}
	hasSession := r.Header.Get(mcp.HeaderSession) != "" && !mcp.Stateless(x.version())
	switch {
	case r.Method == http.MethodPost:
		s.servePost(x)
	case hasSession && !x.versionIsKnown():
		x.fail(http.StatusBadRequest, nil, unsupportedVersion(x.version()))
	case r.Method == http.MethodGet && hasSession:
		s.serveSessionStream(x)
	case r.Method == http.MethodDelete && hasSession:
		if session := s.findSession(x); session != nil {
			s.sessions.delete(session)
			w.WriteHeader(http.StatusNoContent)
		}
	default:
		w.Header().Set("Allow", http.MethodPost)
		x.refuse(http.StatusMethodNotAllowed, nil, "this is a Streamable HTTP endpoint: POST an MCP message to it, or use `mcpproxy stdio`")
	}
}

func parseScope(path string) (pipeline.Scope, bool) {
	path = strings.TrimSuffix(path, "/")
	switch path {
	case "/mcp", "/v1/tool_code", "/v1/tool-code":
		return pipeline.Scope{}, true
	case "/mcp/call":
		return pipeline.Scope{Mode: config.RoutingRetrieve}, true
	case "/mcp/code":
		return pipeline.Scope{Mode: config.RoutingCode}, true
	case "/mcp/all":
		return pipeline.Scope{Mode: config.RoutingDirect}, true
	}
	if name, ok := strings.CutPrefix(path, "/mcp/p/"); ok {
		return pipeline.Scope{Profile: name}, name != ""
	}
	name, ok := strings.CutPrefix(path, "/mcp/s/")
	return pipeline.Scope{Server: name}, ok && name != ""
}

func (s *Server) servePost(x *exchange) {
	body, ok := s.readBody(x)
	if !ok {
		return
	}
	parts, isBatch := mcp.Split(body)
	if isBatch && !x.versionIsKnown() {
		x.fail(http.StatusBadRequest, nil, unsupportedVersion(x.version()))
		return
	} else if isBatch {
		s.serveBatch(x, parts)
		return
	}
	message, failure := mcp.ParseFromClient(body)
	switch {
	case failure != nil:
		x.fail(http.StatusBadRequest, message.ID, failure)
	case message.Method == mcp.MethodInitialize && message.ID != nil:
		s.initialize(x, message)
	case !x.versionIsKnown():
		x.fail(http.StatusBadRequest, message.ID, unsupportedVersion(x.version()))
	case mcp.Stateless(x.version()):
		s.serveStateless(x, message)
	default:
		if err := x.checkBodyVersion(message); err != nil {
			x.fail(http.StatusBadRequest, message.ID, err)
			return
		}
		s.serveInSession(x, message)
	}
}

func (x *exchange) version() string { return x.request.Header.Get(mcp.HeaderVersion) }

func (x *exchange) fromBridge() bool { return x.request.Header.Get(mcp.HeaderBridge) != "" }

func (x *exchange) versionIsKnown() bool { return x.version() == "" || mcp.Supported(x.version()) }

// checkBodyVersion refuses a message that names another version than its headers, which say that it is not stateless.
func (x *exchange) checkBodyVersion(m mcp.Message) error {
	// No gateway reads the bridge's headers. And Get cannot skip the parsing for a name with these characters, and params may be megabytes.
	if x.fromBridge() || !bytes.Contains(m.Params, []byte("Version")) {
		return nil
	}
	named := rawjson.GetString(m.Params, "_meta", mcp.MetaProtocolVersion)
	if named == "" || named == x.version() || x.version() == "" && !mcp.Stateless(named) {
		return nil
	}
	return headerMismatch(mcp.HeaderVersion, named)
}

func headerMismatch(header, want string) error {
	return mcp.Errorf(mcp.CodeHeaderMismatch, "the header %s must say %.200q, as the body does", header, want)
}

func unsupportedVersion(requested string) *mcp.Error {
	failure := mcp.Errorf(mcp.CodeUnsupportedVersion, "protocol version %q is not supported; use one of %s", requested, strings.Join(mcp.Versions, ", "))
	failure.Data = rawjson.Marshal(struct {
		Supported []string `json:"supported"`
		Requested string   `json:"requested"`
	}{mcp.Versions, requested})
	return failure
}

func (x *exchange) caller(clientName, clientVersion string) pipeline.Caller {
	given, _ := url.QueryUnescape(x.request.Header.Get(api.ClientHeader))
	from := origin.FromHeader(x.request.Header.Get(mcp.HeaderOrigin))
	return pipeline.Caller{Scope: x.scope, Bridge: x.request.Header.Get(mcp.HeaderBridge), Origin: from, Actor: call.Actor{
		Principal:     x.principal,
		Source:        call.SourceMCP,
		ClientName:    texts.Cut(cmp.Or(given, clientName), maxClientName),
		ClientVersion: texts.Cut(clientVersion, maxClientName),
	}}
}

// holdOpen keeps a listening stream open until either side, the client's credential or ended closes it.
func (x *exchange) holdOpen(ended <-chan struct{}) {
	select {
	case <-ended:
	case <-x.gone:
	case <-x.principal.Lifetime().Done():
	}
}

package server

import (
	"cmp"
	"context"
	"encoding/json"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/mcp"
	"mcpproxy/core/pipeline"
)

// statelessRequest is a request split into what it says about the client and what it asks of a server.
type statelessRequest struct {
	// Params has none of the fields below but the progress token and, for a client with extensions, the version.
	mcp.Message
	caller pipeline.Caller
	// client stands in for a session: requests with one credential, name and bridge count as one client's.
	client                      string
	version, logLevel           string
	capabilities, progressToken json.RawMessage
	// state and responses are set when the client comes back with the input that it was asked for.
	state     string
	responses json.RawMessage
}

func (x *exchange) splitStateless(m mcp.Message) *statelessRequest {
	request := &statelessRequest{Message: m}
	var meta, clientInfo json.RawMessage
	_ = rawjson.EachMember(m.Params, func(name string, value json.RawMessage) error {
		switch name {
		case "_meta":
			meta = value
		case "requestState":
			request.state = rawjson.GetString(value)
		case "inputResponses":
			request.responses = value
		}
		return nil
	})
	var kept []rawjson.Member
	_ = rawjson.EachMember(meta, func(name string, value json.RawMessage) error {
		switch name {
		case mcp.MetaProtocolVersion:
			request.version = rawjson.GetString(value)
		case mcp.MetaLogLevel:
			request.logLevel = rawjson.GetString(value)
		case mcp.MetaClientCapabilities:
			request.capabilities = value
		case mcp.MetaClientInfo:
			clientInfo = value
		case mcp.MetaProgressToken:
			request.progressToken = value
			fallthrough
		default:
			kept = append(kept, rawjson.Member{Name: name, Value: value})
		}
		return nil
	})
	// The connection to a server goes by this to tell which extensions the client can use.
	if rawjson.Get(request.capabilities, "extensions") != nil {
		kept = append(kept, rawjson.Member{Name: mcp.MetaProtocolVersion, Value: rawjson.Marshal(request.version)})
	}
	if meta = nil; kept != nil {
		meta = rawjson.Edit(nil, kept...)
	}
	request.caller = x.caller(rawjson.GetString(clientInfo, "name"), rawjson.GetString(clientInfo, "version"))
	request.client = x.principal.Key() + "\n" + x.request.Header.Get(mcp.HeaderBridge) + "\n" + request.caller.ClientName
	request.Params = rawjson.Edit(m.Params, rawjson.Member{Name: "_meta", Value: meta}, rawjson.Member{Name: "requestState"})
	// An update of a task carries its answers under the same name.
	if request.mayPause() && request.responses != nil {
		request.Params = rawjson.Without(request.Params, "inputResponses")
	}
	return request
}

// mayPause reports whether the request may be answered with input_required.
func (r *statelessRequest) mayPause() bool {
	return r.Method == mcp.MethodCallTool || r.Method == mcp.MethodGetPrompt || r.Method == mcp.MethodReadResource
}

// check refuses headers that differ from the body, because a gateway in front of us may have acted on them.
func (r *statelessRequest) check(header http.Header) error {
	if r.version == "" || !isObject(r.capabilities) {
		return mcp.Errorf(mcp.CodeInvalidParams, "params._meta needs %s and %s", mcp.MetaProtocolVersion, mcp.MetaClientCapabilities)
	}
	mirrors := [][2]string{{mcp.HeaderVersion, r.version}, {mcp.HeaderMethod, r.Method}}
	if subject, named := mcp.Subject(r.Method, r.Params); named {
		mirrors = append(mirrors, [2]string{mcp.HeaderName, subject})
	}
	for _, mirror := range mirrors {
		name, want := mirror[0], mirror[1]
		if got, err := mcp.DecodeHeader(header.Get(name)); err != nil || got != want {
			return headerMismatch(name, want)
		}
	}
	if r.logLevel != "" {
		return checkLogLevel(r.logLevel)
	}
	return nil
}

// checkMirroredArguments skips the local socket, where no gateway reads headers and the bridge knows no schemas.
func (s *Server) checkMirroredArguments(x *exchange, r *statelessRequest) error {
	if _, overTCP := x.request.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr); !overTCP || r.Method != mcp.MethodCallTool {
		return nil
	}
	// Mcp-Name has been compared with the body, and is quicker to read.
	tool, _ := mcp.DecodeHeader(x.request.Header.Get(mcp.HeaderName))
	for _, param := range mirroredArguments(s.pipeline.View(&r.caller), tool) {
		if !param.Matches(x.request.Header.Values(param.Header), rawjson.Get(r.Params, "arguments")) {
			return mcp.Errorf(mcp.CodeHeaderMismatch, "the header %s must say what the argument %q does, and be left out without it", param.Header, strings.Join(param.Path, "."))
		}
	}
	return nil
}

func (s *Server) serveStateless(x *exchange, m mcp.Message) {
	if !m.IsRequest() {
		x.w.WriteHeader(http.StatusAccepted)
		return
	}
	request := x.splitStateless(m)
	if err := cmp.Or(request.check(x.request.Header), s.checkMirroredArguments(x, request)); err != nil {
		x.fail(http.StatusBadRequest, m.ID, err)
		return
	}
	x.keepAlive(heartbeatTime)
	if request.state != "" {
		s.resume(x, request)
		return
	}
	principal, size := x.principal.Key(), len(m.Params)
	if err := s.load.take(principal, size); err != nil {
		x.fail(http.StatusOK, m.ID, err)
		return
	}
	ctx, cancel := context.WithCancel(x.principal.Lifetime())
	call := &statelessCall{request: request, out: &x.stream, end: func() {
		cancel()
		s.load.release(principal, size)
	}}
	if request.caller.Peer = call; hasRoots(request.capabilities) {
		request.caller.Roots = call.currentRoots
	}
	if call.canBeAsked() {
		s.runPausable(ctx, x, call)
		return
	}
	defer call.end()
	defer context.AfterFunc(x.request.Context(), cancel)()

	var result json.RawMessage
	var err error
	switch m.Method {
	case mcp.MethodDiscover:
		result, err = s.discover(ctx, request)
	case mcp.MethodListen:
		result, err = s.listen(ctx, x, request)
	default:
		result, err = s.answerStateless(ctx, request)
	}
	s.conclude(x, request, result, err)
}

func (s *Server) discover(ctx context.Context, request *statelessRequest) (json.RawMessage, error) {
	hello, err := s.hello(ctx, &request.caller, request.version)
	if err != nil {
		return nil, err
	}
	return introduction(hello, []rawjson.Member{{Name: mcp.MetaServerInfo, Value: hello.ServerInfo}}, rawjson.Member{Name: "supportedVersions", Value: rawjson.Marshal(mcp.Versions)}), nil
}

// listen serves subscriptions/listen, and returns the result that closes the stream.
func (s *Server) listen(ctx context.Context, x *exchange, request *statelessRequest) (json.RawMessage, error) {
	var asked, granted mcp.Interests
	if err := json.Unmarshal(rawjson.Get(request.Params, "notifications"), &asked); err != nil || !x.takesEvents {
		return nil, mcp.Errorf(mcp.CodeInvalidParams, "%s needs a notifications object, and Accept: text/event-stream", mcp.MethodListen)
	}
	hello, err := s.hello(ctx, &request.caller, request.version)
	if err != nil {
		return nil, err
	}
	tagged := func(params json.RawMessage) json.RawMessage {
		return mcp.EditMeta(params, rawjson.Member{Name: mcp.MetaSubscriptionID, Value: request.ID})
	}
	// Nothing is wanted until the acknowledgement has gone out.
	var mu sync.Mutex
	var wanted []string
	listener := newListener(s.pipeline, request.caller, func(method string, params json.RawMessage) {
		mu.Lock()
		defer mu.Unlock()
		if slices.Contains(wanted, method) {
			x.send(mcp.Message{Method: method, Params: tagged(params)})
		}
	})
	defer listener.Close()

	granted.Tools = asked.Tools && rawjson.Get(hello.Capabilities, "tools") != nil
	granted.Prompts = asked.Prompts && rawjson.Get(hello.Capabilities, "prompts") != nil
	granted.Resources = asked.Resources && rawjson.Get(hello.Capabilities, "resources") != nil
	for _, uri := range asked.URIs {
		if s.subscribe(ctx, request.caller, listener.Listener, uri) == nil {
			granted.URIs = append(granted.URIs, uri)
		}
	}
	mu.Lock()
	wanted = append(granted.ListChanges(), mcp.NotifyResourceUpdated)
	x.send(mcp.Message{Method: mcp.NotifyListening, Params: tagged(rawjson.Set(nil, "notifications", rawjson.Marshal(granted)))})
	mu.Unlock()
	x.holdOpen(nil)
	// The bridge listens again by itself, so for its client nothing ends.
	if !x.fromBridge() {
		x.send(mcp.Message{Method: mcp.NotifyCancelled, Params: tagged(rawjson.Set(nil, "requestId", request.ID))})
	}
	return tagged(nil), nil
}

package server

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/builtin"
	"mcpproxy/core/call"
	"mcpproxy/core/config"
	"mcpproxy/core/mcp"
)

// answerStateless is answer, and deals with the errors that a stateless client must get in another form.
func (s *Server) answerStateless(ctx context.Context, request *statelessRequest) (json.RawMessage, error) {
	for {
		result, err := s.answer(ctx, &request.caller, request.version, request.Method, request.Params)
		failure, failed := errors.AsType[*mcp.Error](err)
		if err == nil {
			failure, failed = s.errorInside(request, result)
		}
		switch {
		case !failed:
			return result, err
		case failure.Code == mcp.CodeMissingCapability:
			return nil, failure
		case failure.Code != builtin.CodeURLRequired:
			return result, err
		}
		// The server did nothing. The client's retry, once the person has agreed to each page, is a new call.
		refusal := sendToPages(ctx, request.caller.Peer, failure)
		if refusal != nil && err == nil {
			return result, nil
		} else if refusal != nil {
			return nil, refusal
		}
	}
}

// errorInside returns the server's error that a call_tool_* has made into a result.
func (s *Server) errorInside(request *statelessRequest, result json.RawMessage) (*mcp.Error, bool) {
	if request.Method != mcp.MethodCallTool || request.caller.Scope.Server != "" || !bytes.Contains(result, []byte(call.CodeProtocolError)) ||
		rawjson.GetString(result, "_meta", "code") != string(call.CodeProtocolError) || s.pipeline.View(&request.caller).Mode() == config.RoutingDirect {
		return nil, false
	}
	failure := new(mcp.Error)
	return failure, json.Unmarshal(rawjson.Get(result, "_meta", "error"), failure) == nil
}

// sendToPages asks the client to open the pages that an error names. It returns an error to give in its place if that does not happen.
func sendToPages(ctx context.Context, peer mcp.Peer, failure *mcp.Error) *mcp.Error {
	refusal := &mcp.Error{Code: mcp.CodeInternalError, Message: builtin.WithLinks(failure), Data: failure.Data}
	links := builtin.Links(failure)
	for _, link := range links {
		link = rawjson.Edit(link, rawjson.Member{Name: "elicitationId"}, rawjson.Member{Name: "mode", Value: json.RawMessage(`"url"`)})
		answer, err := peer.Request(ctx, mcp.MethodElicit, link)
		if lacking, ok := errors.AsType[*mcp.Error](err); ok {
			refusal.Code, refusal.Data = lacking.Code, lacking.Data
		}
		if err != nil || rawjson.GetString(answer, "action") != "accept" {
			return refusal
		}
	}
	if len(links) == 0 {
		return refusal
	}
	return nil
}

// codeOldResourceNotFound became mcp.CodeInvalidParams in the stateless version.
const codeOldResourceNotFound = -32002

var cacheable = []string{mcp.MethodDiscover, mcp.MethodListTools, "prompts/list", "resources/list", "resources/templates/list", mcp.MethodReadResource}

// conclude answers in the form of the stateless version, whichever version the server spoke.
func (s *Server) conclude(x *exchange, request *statelessRequest, result json.RawMessage, err error) {
	if err != nil {
		status := http.StatusOK
		if failure, ok := errors.AsType[*mcp.Error](err); ok {
			switch {
			// A server's refusal of one tool must not read as if the endpoint had no tools/call.
			case failure.Code == mcp.CodeMethodNotFound && request.Method != mcp.MethodCallTool:
				status = http.StatusNotFound
			case failure.Code == mcp.CodeMissingCapability:
				status = http.StatusBadRequest
			case failure.Code == codeOldResourceNotFound && request.Method == mcp.MethodReadResource:
				err = &mcp.Error{Code: mcp.CodeInvalidParams, Message: failure.Message, Data: failure.Data}
			}
		}
		x.fail(status, request.ID, err)
		return
	}
	if !isObject(result) {
		x.succeed(request.ID, result)
		return
	}
	var added, changed []rawjson.Member
	supply := func(name, value string) {
		if rawjson.Get(result, name) == nil {
			added = append(added, rawjson.Member{Name: name, Value: json.RawMessage(value)})
		}
	}
	supply("resultType", `"complete"`)
	if slices.Contains(cacheable, request.Method) {
		supply("ttlMs", "0")
		// What we answer depends on the caller's policy and is recorded, and a shared cache would skip both.
		const private = `"private"`
		if supply("cacheScope", private); !slices.Contains([]string{"", private}, string(rawjson.Get(result, "cacheScope"))) {
			changed = append(changed, rawjson.Member{Name: "cacheScope", Value: json.RawMessage(private)})
		}
	}
	if info := s.serverInfo(&request.caller); info != nil {
		meta := rawjson.Get(result, "_meta")
		named := rawjson.Member{Name: "_meta", Value: rawjson.Set(meta, mcp.MetaServerInfo, info)}
		if meta == nil {
			added = append(added, named)
		} else if !bytes.Equal(rawjson.Get(meta, mcp.MetaServerInfo), info) {
			changed = append(changed, named)
		}
	}
	if changed != nil {
		result = rawjson.Edit(result, changed...)
	}
	// What is only added goes in front, so that a large result is not copied.
	opening, members := rawjson.Edit(nil, added...), result[1:]
	if opening = opening[:len(opening)-1]; added != nil && !bytes.HasPrefix(bytes.TrimSpace(members), closingBrace) {
		opening = append(opening, ',')
	}
	x.succeed(request.ID, opening, members)
}

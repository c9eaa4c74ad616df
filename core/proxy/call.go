package proxy

import (
	"context"
	"encoding/json"
	"log/slog"
	"time"

	"mcpproxy/core/activity"
	"mcpproxy/core/catalog"
	"mcpproxy/core/mcp"
	"mcpproxy/core/recorder"
	"mcpproxy/core/upstream"
)

// call is a request for a server's tool, by any route.
type call struct {
	caller       *Caller
	server, tool string
	arguments    json.RawMessage
	// extras are sent beside the name and the arguments.
	extras []mcp.Member
	// intent has an operation only when the call came through a call_tool_*.
	intent activity.Intent
	// parentID is the request id of the script that makes the call.
	parentID string
}

func newRecord(caller *Caller, server, tool string, arguments json.RawMessage) *recorder.Call {
	return &recorder.Call{
		Actor: caller.Actor, RequestID: recorder.NewRequestID(), Started: time.Now(),
		Server: server, Tool: tool, Arguments: arguments,
	}
}

// call takes a tool call through every check, to the server and into the records.
func (p *Proxy) call(ctx context.Context, c call) answer {
	record := newRecord(c.caller, c.server, c.tool, c.arguments)
	record.Intent, record.ParentID = c.intent, c.parentID
	if c.intent.Operation != "" {
		record.Variant = c.intent.Operation.Variant()
	}
	if refusal, refused := p.check(ctx, c, record); refused {
		return p.refuse(record, refusal)
	}
	params := append([]mcp.Member{{Name: "name", Value: mcp.AppendString(nil, c.tool)}, {Name: "arguments", Value: c.arguments}}, c.extras...)
	return p.dispatch(ctx, c.caller, record, mcp.MethodCallTool, mcp.Edit(nil, params...))
}

// dispatch sends a request whose record has its server, risk and environment.
// It is the only place where a caller's request leaves for a server.
func (p *Proxy) dispatch(ctx context.Context, caller *Caller, record *recorder.Call, method string, params json.RawMessage) answer {
	if err := p.Recorder.Begin(record); err != nil {
		return unrecorded(err)
	}
	reply := fromServer(nil, upstream.ErrNotSent)
	if server := p.Pool.Get(record.Server); server != nil {
		reply = fromServer(p.send(ctx, server, caller, record, method, params))
	}
	logUnrecorded(p.Recorder.Finish(record, reply.outcome()))
	return reply
}

func (p *Proxy) refuse(record *recorder.Call, refusal answer) answer {
	if refusal.status == activity.StatusError {
		// Nothing was decided against the call: it had nowhere to go.
		refusal.status = activity.StatusRejected
	}
	logUnrecorded(p.Recorder.Refuse(record, refusal.outcome()))
	return refusal
}

func logUnrecorded(err error) {
	if err != nil {
		slog.Error("cannot record a call", "error", err)
	}
}

// seesServer reports whether a caller may know of a server.
func (p *Proxy) seesServer(caller *Caller, snapshot *catalog.Snapshot, server *catalog.Server) bool {
	return caller.Scope.includes(snapshot.Config, server.Config.Name)
}

// offers reports whether a tool of a server that the caller sees is shown to it.
func (p *Proxy) offers(_ *Caller, _ *catalog.Server, tool *catalog.Tool) bool { return tool.Usable() }

// mayManage reports whether a caller may use the tools that change the configuration.
func (p *Proxy) mayManage(*Caller) bool { return true }

package proxy

import (
	"context"
	"encoding/json"
	"log/slog"
	"time"

	"github.com/tidwall/gjson"

	"mcpproxy/core/activity"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/catalog"
	"mcpproxy/core/mcp"
	"mcpproxy/core/policy"
	"mcpproxy/core/recorder"
)

// call is a request for a server's tool, by any route.
type toolCall struct {
	caller       *Caller
	server, tool string
	arguments    json.RawMessage
	// extras are sent beside the name and the arguments.
	extras []rawjson.Member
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
func (p *Proxy) call(ctx context.Context, c toolCall) answer {
	record := newRecord(c.caller, c.server, c.tool, c.arguments)
	record.Intent, record.ParentID = c.intent, c.parentID
	if c.intent.Operation != "" {
		record.Variant = c.intent.Operation.Variant()
	}
	for _, extra := range c.extras {
		if extra.Name == "_meta" {
			record.Model = gjson.GetBytes(extra.Value, "model").Str
		}
	}
	if refusal, refused := p.check(ctx, c, record); refused {
		return p.refuse(record, refusal)
	}
	params := append([]rawjson.Member{{Name: "name", Value: rawjson.AppendString(nil, c.tool)}, {Name: "arguments", Value: c.arguments}}, c.extras...)
	return p.dispatch(ctx, c.caller, record, mcp.MethodCallTool, rawjson.Edit(nil, params...))
}

// refuse ends a call that failed a check. If the policy would never let it through, that is
// what the caller hears, and nothing about a tool that it is not offered.
func (p *Proxy) refuse(record *recorder.Call, refusal answer) answer {
	if denial := p.Guard.Forbids(record); denial != nil {
		refusal = answerOf(*denial)
	} else if refusal.status == activity.StatusError {
		// Nothing was decided against the call: it had nowhere to go.
		refusal.status = activity.StatusRejected
	}
	return p.recordRefusal(record, refusal)
}

func (p *Proxy) recordRefusal(record *recorder.Call, refusal answer) answer {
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
	return caller.Scope.includes(snapshot.Config, server.Config.Name) &&
		p.Guard.Offers(policy.Call{Principal: caller.Principal, Server: server.Config.Name, Environment: server.Config.Environment})
}

// offers reports whether a tool of a server that the caller sees is shown to it.
func (p *Proxy) offers(caller *Caller, server *catalog.Server, tool *catalog.Tool) bool {
	return tool.Usable() && p.Guard.Offers(policy.Call{
		Principal: caller.Principal, Server: tool.Server, Tool: tool.Name, Environment: server.Config.Environment, Risk: tool.Risk,
	})
}

// mayManage reports whether a caller may use the tools that change the configuration.
func (p *Proxy) mayManage(caller *Caller) bool { return p.Guard.MayManage(caller.Principal) }

package proxy

import (
	"context"
	"slices"

	"mcpproxy/core/activity"
	"mcpproxy/core/admin"
	"mcpproxy/core/api"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/catalog"
	"mcpproxy/core/recorder"
)

// check resolves a call's tool and applies the checks that come before policy.
// It adds what it learns to the record.
func (p *Proxy) check(ctx context.Context, c toolCall, record *recorder.Call) (refusal answer, refused bool) {
	server, tool, refusal := p.resolve(ctx, c.caller, c.server, c.tool)
	if server != nil {
		record.Environment = server.Config.Environment
	}
	if tool == nil {
		return refusal, true
	}
	record.Risk = tool.Risk
	if declared := c.intent.Operation; declared != "" && p.Catalog.Snapshot().Config.StrictServerValidation &&
		slices.Index(activity.Operations, declared) < slices.Index(activity.Operations, tool.Risk) {
		return failure(activity.StatusBlocked, codeIntentMismatch, "%s %s, so %s does not run it. Call it with %s.",
			tool.ID(), riskWords[tool.Risk], declared.Variant(), tool.Risk.Variant()), true
	}
	if err := checkObject(c.arguments); err != nil {
		return failure(activity.StatusRejected, codeInvalidArguments, "The arguments of %s were refused: %v.", tool.ID(), err), true
	}
	if err := tool.CheckArguments(c.arguments); err != nil {
		refusal = failure(activity.StatusRejected, codeInvalidArguments, "The arguments do not fit %s:\n%v", tool.ID(), err)
		refusal.result = errorResult(refusal.code, refusal.message+"\nCorrect them and call again. Its input schema is "+string(tool.InputSchema))
		return refusal, true
	}
	return answer{}, false
}

var riskWords = map[activity.Operation]string{
	activity.OperationWrite:       "is not marked read-only",
	activity.OperationDestructive: "is marked destructive",
}

// resolve finds a tool that is enabled and approved. Without one, the answer says why.
func (p *Proxy) resolve(ctx context.Context, caller *Caller, serverName, toolName string) (*catalog.Server, *catalog.Tool, answer) {
	snapshot := p.Catalog.Snapshot()
	server := snapshot.Server(serverName)
	if server != nil && (server.Tool(toolName) == nil || p.Admin.Connection(server).State != api.ServerReady) && p.seesServer(caller, snapshot, server) {
		// The tools of a server that is coming back are checked as it lists them now.
		snapshot = p.awaitServer(ctx, serverName)
		server = snapshot.Server(serverName)
	}
	if server == nil || !p.seesServer(caller, snapshot, server) {
		if serverName == "" {
			return nil, nil, failure(activity.StatusError, codeUnknownTool, "There is no tool named %q. List the tools again.", toolName)
		}
		return nil, nil, failure(activity.StatusError, codeUnknownTool, "There is no server named %q here. retrieve_tools finds the tools that there are.", serverName)
	}
	switch tool := server.Tool(toolName); {
	case tool == nil:
		return server, nil, p.missingTool(server, toolName)
	case !tool.Enabled:
		return server, nil, failure(activity.StatusBlocked, codeToolDisabled, "%s is turned off by the server's enabled_tools or disabled_tools. Only a person can turn it on.", tool.ID())
	case tool.Status != api.ToolApproved:
		return server, nil, toolQuarantined(tool)
	default:
		return server, tool, answer{}
	}
}

func (p *Proxy) missingTool(server *catalog.Server, tool string) answer {
	name, connection := server.Config.Name, p.Admin.Connection(server)
	switch connection.State {
	case api.ServerReady:
		return failure(activity.StatusError, codeUnknownTool, "The server %q has no tool named %q. Look the tool up again.", name, tool)
	case api.ServerQuarantined:
		refusal := failure(activity.StatusBlocked, codeServerQuarantined, "%s", admin.WhyNotReady(name, connection))
		return refusal.saying(map[string]string{"status": "QUARANTINED_SERVER_BLOCKED", "serverName": name, "toolName": tool})
	}
	return failure(activity.StatusError, codeServerUnavailable, "%s", admin.WhyNotReady(name, connection))
}

func toolQuarantined(tool *catalog.Tool) answer {
	reason, what := "new_unapproved_tool", "is new"
	if tool.Status == api.ToolChanged {
		reason, what = "tool_description_changed", "has changed"
	}
	return failure(activity.StatusBlocked, codeToolQuarantined,
		"%s %s, and is blocked until a person approves it in the MCPProxy window or with `mcpproxy upstream approve`.", tool.ID(), what).
		saying(map[string]string{"status": "TOOL_QUARANTINED", "server_name": tool.Server, "tool_name": tool.Name, "reason": reason})
}

// saying makes a failure's text a JSON object of the given fields and its message.
func (a answer) saying(fields map[string]string) answer {
	fields["message"] = a.message
	a.result = errorResult(a.code, string(rawjson.Marshal(fields)))
	return a
}

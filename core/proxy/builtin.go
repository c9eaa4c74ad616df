package proxy

import (
	"context"
	_ "embed"
	"encoding/json"
	"slices"
	"sync"

	"mcpproxy/core/activity"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/config"
	"mcpproxy/core/mcp"
	"mcpproxy/core/recorder"
)

//go:embed builtin.json
var builtInDefinitions []byte

// builtIn is one of the proxy's own tools.
type builtIn struct {
	name       string
	definition json.RawMessage
	// inCodeMode says that /mcp/code offers it too.
	inCodeMode bool
	// manages says that it can change the configuration.
	manages bool
	// Exactly one of operation and run is set. A call_tool_* has an operation, and the call path records it.
	operation activity.Operation
	run       func(*Proxy, context.Context, *builtInCall) answer
}

// builtInCall is a call to a built-in tool, and its record.
type builtInCall struct {
	*recorder.Call
	caller *Caller
}

var builtIns = sync.OnceValue(func() []builtIn {
	tools := []builtIn{
		{name: "retrieve_tools", inCodeMode: true, run: (*Proxy).retrieveTools},
		{name: "describe_tool", inCodeMode: true, run: (*Proxy).describeTool},
		{operation: activity.OperationRead},
		{operation: activity.OperationWrite},
		{operation: activity.OperationDestructive},
		{name: "read_cache", run: (*Proxy).readCache},
		{name: "code_execution", inCodeMode: true, run: (*Proxy).executeCode},
		{name: "upstream_servers", inCodeMode: true, manages: true, run: (*Proxy).manageServers},
		{name: "quarantine_security", inCodeMode: true, manages: true, run: (*Proxy).manageQuarantine},
	}
	for i := range tools {
		tool := &tools[i]
		var shared []rawjson.Member
		if tool.operation != "" {
			tool.name = tool.operation.Variant()
			shared = []rawjson.Member{{Name: "inputSchema", Value: rawjson.Get(builtInDefinitions, "call_tool", "inputSchema")}}
		}
		tool.definition = rawjson.Edit(rawjson.Get(builtInDefinitions, tool.name), append(shared, rawjson.Member{Name: "name", Value: rawjson.Marshal(tool.name)})...)
	}
	return tools
})

func (p *Proxy) offersBuiltIn(caller *Caller, cfg *config.Config, tool builtIn) bool {
	if tool.manages && (cfg.ReadOnlyMode || cfg.DisableManagement || !p.mayManage(caller)) {
		return false
	}
	return tool.inCodeMode || caller.Scope.mode(cfg) != config.RoutingCode
}

func (p *Proxy) callBuiltIn(ctx context.Context, caller *Caller, request toolRequest) (json.RawMessage, error) {
	tools := builtIns()
	i := slices.IndexFunc(tools, func(tool builtIn) bool { return tool.name == request.name })
	if i < 0 {
		return nil, mcp.Errorf(mcp.CodeInvalidParams, "There is no tool named %q here. Find a server's tool with retrieve_tools.", request.name)
	}
	var reply answer
	switch tool := tools[i]; {
	case !p.offersBuiltIn(caller, p.Catalog.Snapshot().Config, tool):
		reply = failure(activity.StatusBlocked, codeNotPermitted,
			"%s is not offered here: the endpoint, your token, read_only_mode or disable_management leaves it out.", tool.name)
		p.recordBuiltIn(newRecord(caller, "", tool.name, request.arguments), reply)
	case tool.operation != "":
		return p.callWithIntent(ctx, caller, tool.operation, request), nil
	default:
		c := &builtInCall{newRecord(caller, "", tool.name, request.arguments), caller}
		reply = tool.run(p, ctx, c)
		p.recordBuiltIn(c.Call, reply)
	}
	return reply.result, nil
}

func (p *Proxy) recordBuiltIn(record *recorder.Call, reply answer) {
	if record.Tool == "upstream_servers" {
		record.Arguments, record.Masked = maskServerArguments(record.Arguments)
	}
	logUnrecorded(p.Recorder.Internal(record, reply.outcome()))
}

func invalid(format string, args ...any) answer {
	return failure(activity.StatusError, codeInvalidArguments, format, args...)
}

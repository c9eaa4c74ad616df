package proxy

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/catalog"
	"mcpproxy/core/config"
)

// ListTools answers tools/list, in one page.
func (p *Proxy) ListTools(ctx context.Context, caller *Caller) (json.RawMessage, error) {
	snapshot := p.Catalog.Snapshot()
	var tools [][]byte
	switch {
	case caller.Scope.Server != "":
		tools = p.serverTools(caller, p.awaitServer(ctx, caller.Scope.Server), func(t *catalog.Tool) json.RawMessage { return t.Definition })
	case caller.Scope.mode(snapshot.Config) == config.RoutingDirect:
		tools = p.serverTools(caller, p.awaitStartup(ctx), directDefinition)
	default:
		for _, tool := range builtIns() {
			if p.offersBuiltIn(caller, snapshot.Config, tool) {
				tools = append(tools, tool.definition)
			}
		}
	}
	// The definitions are valid already, and there may be megabytes of them.
	return slices.Concat([]byte(`{"tools":[`), bytes.Join(tools, []byte(",")), []byte("]}")), nil
}

func (p *Proxy) serverTools(caller *Caller, snapshot *catalog.Snapshot, define func(*catalog.Tool) json.RawMessage) (list [][]byte) {
	for _, server := range p.servers(caller, snapshot) {
		for _, tool := range server.Listed {
			if p.offers(caller, server, tool) {
				list = append(list, define(tool))
			}
		}
	}
	return list
}

func directDefinition(tool *catalog.Tool) json.RawMessage {
	changes := []rawjson.Member{
		{Name: "name", Value: rawjson.Marshal(catalog.DirectName(tool.Server, tool.Name))},
		{Name: "description", Value: rawjson.Marshal("[" + tool.Server + "] " + rawjson.GetString(tool.Description))},
	}
	// Strict clients refuse the whole list, every server's tools, over one schema that is not an object's.
	if rawjson.GetString(tool.InputSchema, "type") != "object" {
		changes = append(changes, rawjson.Member{Name: "inputSchema", Value: rawjson.Edit(tool.InputSchema, rawjson.Member{Name: "type", Value: json.RawMessage(`"object"`)})})
	}
	return rawjson.Edit(tool.Definition, changes...)
}

// Instructions is what a client is told about an endpoint of ours when it connects.
func (p *Proxy) Instructions(scope Scope) string {
	switch scope.mode(p.Catalog.Snapshot().Config) {
	case config.RoutingDirect:
		return "These are the tools of the user's MCP servers, named server__tool. Every call is recorded."
	case config.RoutingCode:
		return "Find the tools of the user's MCP servers with retrieve_tools, then call them from a script with code_execution. Every call is recorded."
	}
	return "Find the tools of the user's MCP servers with retrieve_tools, then call each with the tool that its call_with names. Every call is recorded, so say why in intent_reason."
}

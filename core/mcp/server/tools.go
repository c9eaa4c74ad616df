package server

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/builtin"
	"mcpproxy/core/catalog"
	"mcpproxy/core/config"
	"mcpproxy/core/mcp"
	"mcpproxy/core/pipeline"
)

// callTool takes tools/call to the pipeline, by way of a built-in tool where the endpoint offers those.
func (s *Server) callTool(ctx context.Context, view pipeline.View, params json.RawMessage) (json.RawMessage, error) {
	name, arguments, extras, err := pipeline.SplitToolCall(params)
	if err != nil {
		return nil, err
	}
	server := view.Caller.Scope.Server
	switch {
	case server != "":
	case view.Mode() == config.RoutingDirect:
		tool := view.DirectTool(name)
		if tool == nil {
			view = view.AwaitStartup(ctx)
			tool = view.DirectTool(name)
		}
		if tool != nil {
			server, name = tool.Server, tool.Name
		}
	default:
		var meta json.RawMessage
		for _, extra := range extras {
			if extra.Name == "_meta" {
				meta = extra.Value
			}
		}
		return s.builtins.Call(ctx, view, name, arguments, meta)
	}
	return pipeline.Answer(ctx, view, pipeline.ToolCall(server, name, arguments, extras...))
}

// listTools answers tools/list in one page, from the catalog: nothing is sent to a server.
func listTools(ctx context.Context, view pipeline.View) (_ json.RawMessage, err error) {
	var tools [][]byte
	switch {
	case view.Caller.Scope.Server != "":
		if _, view, err = view.Hello(ctx); err != nil {
			return nil, err
		}
		tools = offeredTools(view, func(tool *catalog.Tool) json.RawMessage { return tool.Definition })
	case view.Mode() == config.RoutingDirect:
		tools = offeredTools(view.AwaitStartup(ctx), directDefinition)
	default:
		tools = builtin.List(view)
	}
	// The definitions are valid already, and there may be megabytes of them.
	return slices.Concat([]byte(`{"tools":[`), bytes.Join(tools, []byte(",")), []byte("]}")), nil
}

func offeredTools(view pipeline.View, define func(*catalog.Tool) json.RawMessage) (list [][]byte) {
	for _, server := range view.Servers() {
		for _, tool := range server.Listed {
			if view.Offers(server, tool) {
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
		changes = append(changes, rawjson.Member{Name: "inputSchema", Value: rawjson.Set(tool.InputSchema, "type", json.RawMessage(`"object"`))})
	}
	return rawjson.Edit(tool.Definition, changes...)
}

// mirroredArguments returns the arguments that a stateless call of a listed tool must repeat in headers.
func mirroredArguments(view pipeline.View, listedName string) []mcp.ParamHeader {
	serverName, name := view.Caller.Scope.Server, listedName
	if serverName == "" && view.Mode() == config.RoutingDirect {
		if tool := view.DirectTool(listedName); tool != nil {
			serverName, name = tool.Server, tool.Name
		}
	}
	if server := view.Server(serverName); server != nil {
		if tool := server.Tool(name); tool != nil && view.Offers(server, tool) {
			return mcp.ParamHeaders(tool.InputSchema)
		}
	}
	return nil
}

package server

import (
	"context"
	"encoding/json"
	"time"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/base/version"
	"mcpproxy/core/builtin"
	"mcpproxy/core/config"
	"mcpproxy/core/mcp"
	"mcpproxy/core/pipeline"
)

var ownInfo = rawjson.Marshal(map[string]string{"name": "mcpproxy", "title": "MCPProxy", "version": version.Number})

// hello is how an endpoint introduces itself to a client of a version: as MCPProxy, or as the one server that it shows.
func (s *Server) hello(ctx context.Context, caller *pipeline.Caller, version string) (mcp.Hello, error) {
	view := s.pipeline.View(caller)
	if caller.Scope.Server != "" {
		hello, _, err := view.Hello(ctx)
		hello.Capabilities = withTasksOf(version, hello.Capabilities)
		return hello, err
	}
	capabilities := `"tools":{"listChanged":true},"logging":{},"extensions":{"` + mcp.ExtensionTasks + `":{}}`
	if view.Mode() == config.RoutingDirect {
		capabilities += `,"tasks":{"cancel":{},"requests":{"tools":{"call":{}}}}`
	} else {
		// Where there is a search, it too brings the instructions of a server that is slow to start.
		const patience = 2 * time.Second
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, patience)
		defer cancel()
	}
	return mcp.Hello{
		Capabilities: withTasksOf(version, json.RawMessage("{"+capabilities+"}")),
		ServerInfo:   ownInfo,
		Instructions: builtin.Instructions(view.AwaitStartup(ctx)),
	}, checkProfile(view)
}

// withTasksOf leaves out the kind of tasks that belongs to the other versions. The two do not work together.
func withTasksOf(version string, capabilities json.RawMessage) json.RawMessage {
	switch {
	case mcp.Stateless(version) && rawjson.Get(capabilities, "tasks") != nil:
		return rawjson.Without(capabilities, "tasks")
	case !mcp.Stateless(version) && rawjson.Get(capabilities, "extensions", mcp.ExtensionTasks) != nil:
		var extensions json.RawMessage
		if others := rawjson.Others(rawjson.Get(capabilities, "extensions"), mcp.ExtensionTasks); others != nil {
			extensions = rawjson.Edit(nil, others...)
		}
		return rawjson.Set(capabilities, "extensions", extensions)
	}
	return capabilities
}

// serverInfo is the name under which an endpoint answers, or nil if it has none now.
func (s *Server) serverInfo(caller *pipeline.Caller) json.RawMessage {
	if caller.Scope.Server == "" {
		return ownInfo
	}
	if server := s.pipeline.View(caller).Server(caller.Scope.Server); server != nil {
		return server.Hello.ServerInfo
	}
	return nil
}

// introduction is the result of initialize or server/discover, given what is particular to each.
func introduction(hello mcp.Hello, meta []rawjson.Member, members ...rawjson.Member) json.RawMessage {
	// A strict client refuses a server that declares no capabilities at all.
	members = append(members, rawjson.Member{Name: "capabilities", Value: rawjson.Edit(hello.Capabilities)})
	if hello.Instructions != "" {
		members = append(members, rawjson.Member{Name: "instructions", Value: rawjson.Marshal(hello.Instructions)})
	}
	if meta = append(meta, hello.Meta...); meta != nil {
		members = append(members, rawjson.Member{Name: "_meta", Value: rawjson.Edit(nil, meta...)})
	}
	return rawjson.Edit(nil, append(members, hello.Extras...)...)
}

package admin

import (
	"slices"

	"mcpproxy/core/api"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/call"
	"mcpproxy/core/catalog"
)

// SwitchTools turns some of a server's tools on or off, through its enabled_tools and disabled_tools.
func (a *Admin) SwitchTools(actor call.Actor, name string, on bool, tools ...string) error {
	return a.change(actor, func(text []byte) ([]byte, error) {
		s, err := a.find(name)
		if err != nil {
			return nil, err
		}
		server, patch := s.Config, map[string][]string{}
		for _, tool := range tools {
			switch {
			case len(s.Tools) > 0 && s.Tool(tool) == nil && !slices.Contains(server.DisabledTools, tool):
				return nil, unlistedTool(name, tool)
			case server.AllowsTool(tool) == on:
				continue
			case on:
				server.DisabledTools = slices.DeleteFunc(slices.Clone(server.DisabledTools), func(other string) bool { return other == tool })
				if !server.AllowsTool(tool) {
					server.EnabledTools = append(slices.Clip(server.EnabledTools), tool)
					patch["enabled_tools"] = server.EnabledTools
				}
			default:
				server.DisabledTools = append(slices.Clip(server.DisabledTools), tool)
			}
		}
		if !slices.Equal(server.DisabledTools, s.Config.DisabledTools) {
			patch["disabled_tools"] = server.DisabledTools
		}
		return a.patched(text, name, rawjson.Marshal(patch))
	})
}

func (a *Admin) disableAllTools(actor call.Actor, name string) error {
	s, err := a.find(name)
	if err != nil {
		return err
	}
	if len(s.Tools) == 0 {
		return call.Conflict.Errorf("%q lists no tools now, so none was turned off; disable the server instead", name)
	}
	tools := make([]string, len(s.Tools))
	for i, tool := range s.Tools {
		tools[i] = tool.Name
	}
	return a.SwitchTools(actor, name, false, tools...)
}

func unlistedTool(server, tool string) error {
	return call.NotFound.Errorf("%q lists no tool %q now; `mcpproxy upstream inspect` shows its tools", server, tool)
}

func describeTool(t *catalog.Tool, difference string) api.Tool {
	return api.Tool{
		Server: t.Server, Name: t.Name, Description: rawjson.GetString(t.Description), Risk: t.Risk,
		Status: t.Status, Enabled: t.Enabled, Hash: t.Hash(), Definition: rawjson.Shallow(t.Definition), Difference: difference,
		MayDestroy: t.IsUnrated(), SuggestedRisk: t.SuggestedRisk(),
	}
}

// SearchTools ranks the usable tools for the owner, as retrieve_tools does for an agent.
func (a *Admin) SearchTools(query string, limit int) api.SearchResults {
	servers := slices.DeleteFunc(slices.Clone(a.options.Catalog.Snapshot().Servers), (*catalog.Server).IsWrapped)
	found := catalog.Search(servers, query, limit, func(_ *catalog.Server, tool *catalog.Tool) bool { return tool.Usable() })
	results := api.SearchResults{Query: query, Total: len(found)}
	for _, f := range found {
		results.Results = append(results.Results, api.SearchResult{Tool: describeTool(f.Tool, ""), Score: f.Score})
	}
	return results
}

package admin

import (
	"encoding/json"
	"slices"

	"mcpproxy/core/activity"
	"mcpproxy/core/api"
	"mcpproxy/core/config"
	"mcpproxy/core/identity"
	"mcpproxy/core/mcp"
)

// agentEdit is what agents have done to a server since a person last trusted it.
type agentEdit struct {
	// Difference holds a unified diff for each edit.
	Difference string `json:"difference,omitempty"`
	// Disabled says that an agent turned the server off, and so may turn it on again.
	Disabled bool `json:"disabled,omitzero"`
}

func (a *Admin) forgetAgentEdit(server string) error {
	if _, found, err := a.agentEdits.Get(server); !found {
		return err
	}
	return a.agentEdits.Delete(server)
}

// ProposeServer adds an entry that an agent wrote. The server is quarantined.
func (a *Admin) ProposeServer(agent identity.Actor, entry json.RawMessage) error {
	return a.propose(agent, mcp.GetString(entry, "name"), func(text []byte) ([]byte, error) { return config.AddServer(text, entry) })
}

// ProposePatch applies an agent's merge patch. The server is quarantined if the patch changes
// what runs or where it connects, or turns on what a person turned off.
func (a *Admin) ProposePatch(agent identity.Actor, name string, patch json.RawMessage) error {
	return a.propose(agent, name, func(text []byte) ([]byte, error) { return config.PatchServer(text, name, patch) })
}

// propose saves an agent's change and its quarantine in one write, so that the server never runs in between.
func (a *Admin) propose(agent identity.Actor, name string, change func([]byte) ([]byte, error)) error {
	a.changing.Lock()
	defer a.changing.Unlock()
	agent.Source = activity.SourceMCP
	return a.edit(agent, func(text []byte) ([]byte, error) {
		text, err := change(text)
		if err != nil {
			return nil, err
		}
		cfg, err := config.Parse(text, a.Flags)
		if err != nil {
			return nil, err
		}
		edits, _, err := a.agentEdits.Get(name)
		if err != nil {
			return nil, err
		}
		before, existed := a.Config().Server(name)
		after, _ := cfg.Server(name)
		needsReview := !existed || !before.SameConnection(after) || after.Enabled && !before.Enabled && !edits.Disabled
		edits.Disabled = !after.Enabled && (before.Enabled || edits.Disabled)
		if needsReview && cfg.QuarantineEnabled {
			edits.Difference += difference(before, after)
			if text, err = config.PatchServer(text, name, actionPatches[api.QuarantineServer]); err != nil {
				return nil, err
			}
		}
		return text, a.agentEdits.Put(name, edits)
	})
}

// DisableTools adds to a server's disabled_tools.
func (a *Admin) DisableTools(actor identity.Actor, name string, tools []string) error {
	a.changing.Lock()
	defer a.changing.Unlock()
	return a.edit(actor, func(text []byte) ([]byte, error) {
		server, _ := a.Config().Server(name)
		disabled := slices.Clone(server.DisabledTools)
		for _, tool := range tools {
			if !slices.Contains(disabled, tool) {
				disabled = append(disabled, tool)
			}
		}
		return config.PatchServer(text, name, mcp.Marshal(map[string][]string{"disabled_tools": disabled}))
	})
}

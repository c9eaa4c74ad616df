package admin

import (
	"encoding/json"

	"mcpproxy/core/call"
	"mcpproxy/core/config"
)

// AddServers adds the entries that a person imports, in one save.
func (a *Admin) AddServers(actor call.Actor, entries []json.RawMessage) error {
	a.changing.Lock()
	defer a.changing.Unlock()
	return a.edit(actor, func(text []byte) ([]byte, error) { return config.AddServer(text, entries...) })
}

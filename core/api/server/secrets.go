package server

import (
	"net/http"

	"mcpproxy/core/api"
	"mcpproxy/core/call"
)

// announceSecret leaves the work to its route's protection, which journals it. The command makes
// the change itself, since it runs where the person can unlock the keychain.
func announceSecret(_ *http.Request, change api.SecretChange) error {
	if change.Name == "" {
		return call.Invalid.Errorf(`give the secret's "name"`)
	}
	return nil
}

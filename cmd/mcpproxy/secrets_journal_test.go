package main_test

import (
	"testing"

	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/rig"
	"mcpproxy/storage/journal"
)

func TestChangesOfSecretsAreJournaled(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, "")
	r.Run("secrets", "set", "team/notes", "canary-value")
	rig.Has(t, r.Last(journal.KindAdminMutation), testkit.Object{"source": "POST /secrets/set", "target": "team/notes", "principal.subject": "owner"})
	r.Stop()
	r.Run("secrets", "delete", "team/notes")
	rig.Has(t, r.Last(journal.KindAdminMutation), testkit.Object{"source": "POST /secrets/delete", "target": "team/notes"})
	testkit.Lacks(t, r.JournalText(), "canary")
}

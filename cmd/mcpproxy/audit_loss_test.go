package main_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"mcpproxy/core/testkit"
)

func stopAndRemove(t *testing.T, core *testkit.Core, path string) {
	t.Helper()
	core.Stop()
	if err := os.RemoveAll(path); err != nil {
		t.Fatal(err)
	}
}

func TestDeletedKeysAreNotTakenForEditedRows(t *testing.T) {
	t.Parallel()
	core := auditedCore(t)
	stopAndRemove(t, core, core.Dir.Keys())
	core = core.Serve()
	testkit.Eventually(t, "the status to name the key", func() bool {
		return strings.Contains(core.Try("status").Stdout, "audit-public-keys.txt")
	})
	verdict := core.Try("audit", "verify", "--activity")
	auditSays(t, verdict, 1, "unknown_key", "digest_key_lost", "2 problems", "the signing key was missing")
	core.Run("audit", "prune", "--before", "now", "--force")
	core.Run("audit", "verify", "--activity")
	testkit.Lacks(t, core.Try("status").Stdout, "Problem")
}

func TestAuditPruneKeepsWhatTheCollectorLacks(t *testing.T) {
	t.Parallel()
	var up atomic.Bool
	collector := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !up.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer collector.Close()
	home := testkit.EmptyHome(t)
	home.Configure(testkit.Object{"audit_otlp_endpoint": collector.URL})
	home.Serve().Stop()
	kept := home.Run("audit", "prune", "--before", "now", "--force")
	testkit.Contains(t, kept, "the collector has yet to get")
	testkit.Lacks(t, kept, "Pruned")

	up.Store(true)
	home.Serve().Stop()
	testkit.Contains(t, home.Run("audit", "prune", "--before", "now"), "Pruned records 1 to")
	home.Run("audit", "verify")
}

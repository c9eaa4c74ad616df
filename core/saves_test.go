package core_test

import (
	"fmt"
	"net/http"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"

	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
	"mcpproxy/core/testkit/rig"
)

const denyWrite = "version: 1\nrules:\n  - id: other\n    effect: deny\n    tools: [x]\n  - id: no-writes\n    effect: deny\n    tools:\n      - write\n"

func startDenying(t *testing.T) *rig.Rig {
	return rig.Start(t, denyWrite, testkit.Object{"name": "notes", "url": mock.New(t, mock.Standard()...).URL() + "/mcp"})
}

// awaitReading returns when the core has read the policy's files again, which a new revocation shows.
func awaitReading(r *rig.Rig, n int) {
	status, answer := r.Request(testkit.APIKey, http.MethodPost, "/api/v1/revocations", fmt.Sprintf(`{"subject":"nobody-%d"}`, n))
	if status >= 300 {
		r.T.Fatal(answer)
	}
}

func TestNoBeginningOfAPolicyAllowsWhatItDenied(t *testing.T) {
	t.Parallel()
	r := startDenying(t)
	owner := r.Connect("/mcp/all")
	for n := range len(denyWrite) {
		testkit.Check(t, os.WriteFile(r.Dir.Policy(), []byte(denyWrite[:n]), 0o600))
		awaitReading(r, n)
		rig.Refused(t, owner.Call("notes__write", nil), "policy_denied")
	}
	testkit.Check(t, os.Remove(r.Dir.Policy()))
	awaitReading(r, -1)
	rig.Refused(t, owner.Call("notes__write", nil), "policy_denied")
	testkit.Eventually(t, "the removal to apply", func() bool { return r.Policy().Version == "" })
	owner.MustCall("notes__write", nil)
}

func TestARestartInTheMiddleOfASaveAllowsNoMore(t *testing.T) {
	t.Parallel()
	r := startDenying(t)
	token, list := r.Token("gone"), r.Dir.Join("revocations.yaml")
	r.Request(testkit.APIKey, http.MethodPost, "/api/v1/revocations", `{"subject":"gone"}`)
	r.Write(list, "")
	r.Write(r.Dir.Policy(), "version: 1\nrules:\n")
	r = r.CrashAndRestart()
	testkit.Contains(t, r.Policy().Problem, "revocations.yaml allows more than before, and looks half saved")
	rig.Refused(t, r.Connect("/mcp/all").Call("notes__write", nil), "policy_unavailable")
	if r.StatusWith(token) != http.StatusUnauthorized {
		t.Error("the revoked token is let in")
	}
}

func TestAFileThatIsStillOpenForWritingLoosensNothing(t *testing.T) {
	if t.Parallel(); runtime.GOOS != "linux" {
		t.Skip("only Linux tells")
	}
	r := startDenying(t)
	file, err := os.Create(r.Dir.Policy())
	testkit.Check(t, err)
	_, err = file.WriteString("default: allow\n")
	testkit.Check(t, err)
	testkit.Eventually(t, "the status to say so", func() bool { return strings.Contains(r.Policy().Problem, "open for writing") })
	rig.Refused(t, r.Connect("/mcp/all").Call("notes__write", nil), "policy_denied")
	testkit.Check(t, file.Close())
	testkit.Eventually(t, "the policy to apply", func() bool { return r.Policy().Rules == 0 })
}

func TestAnEditThatBringsNoEventIsNoticed(t *testing.T) {
	t.Parallel()
	r, link := startDenying(t), t.TempDir()+"/link"
	testkit.Check(t, os.Link(r.Dir.Policy(), link))
	testkit.Check(t, os.WriteFile(link, []byte("default: deny\n"), 0o600))
	testkit.Eventually(t, "the policy to apply", func() bool { return r.Policy().Rules == 0 })
}

func TestTwoCoresOnOneConfigKeepEveryEdit(t *testing.T) {
	t.Parallel()
	first := testkit.Start(t)
	second := testkit.EmptyHome(t).Serve("--config", first.Dir.Config())
	var wg sync.WaitGroup
	for n := range 40 {
		wg.Go(func() {
			entry := fmt.Sprintf(`{"name":"added-%d","command":"none","enabled":false}`, n)
			if status, answer := []*testkit.Core{first, second}[n%2].Request(testkit.APIKey, http.MethodPost, "/api/v1/servers", entry); status >= 300 {
				t.Error(answer)
			}
		})
	}
	wg.Wait()
	testkit.Equal(t, "the servers in the file", strings.Count(first.Read(first.Dir.Config()), `"added-`), 40)
}

func TestARevocationDoesNotWaitForAFaultyListToBeMended(t *testing.T) {
	t.Parallel()
	r := startDenying(t)
	token, list := r.Token("gone"), r.Dir.Join("revocations.yaml")
	r.Write(list, "subjects: [first\n")
	r.Run("token", "revoke", "--subject", "gone")
	testkit.Equal(t, "the token", r.StatusWith(token), http.StatusUnauthorized)
	testkit.Equal(t, "the faulty list", r.Read(list), "subjects: [first\n")

	r = r.CrashAndRestart()
	testkit.Equal(t, "the token after a restart", r.StatusWith(token), http.StatusUnauthorized)
	r.Write(list, "subjects: [first]\n")
	testkit.Eventually(t, "the list to have both", func() bool { return strings.Contains(r.Read(list), "gone") })
	testkit.Contains(t, r.Read(list), "first")
	testkit.Equal(t, "the token afterwards", r.StatusWith(token), http.StatusUnauthorized)
}

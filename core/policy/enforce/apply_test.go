package enforce_test

import (
	"os"
	"testing"

	"mcpproxy/core/policy"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/rig"
)

func TestAnApplyThatFailsChangesNothing(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, rig.AskBeforeWrites)
	version := r.Policy().Version
	// Even root cannot write a file where a folder is.
	testkit.Check(t, os.Mkdir(r.Dir.Join("revocations.yaml"), 0o700))
	if err := r.API.ApplyPolicy(t.Context(), policy.Files{Policy: "default: allow\n", Revocations: "subjects: [cursor]\n"}); err == nil {
		t.Error("the apply did not fail")
	}
	testkit.Equal(t, "the file", r.Read(r.Dir.Policy()), rig.AskBeforeWrites)
	testkit.Equal(t, "the policy in force", r.Policy().Version, version)
}

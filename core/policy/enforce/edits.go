package enforce

import (
	"fmt"
	"io/fs"
	"maps"
	"os"

	"mcpproxy/core/base/textfile"
	"mcpproxy/core/call"
	"mcpproxy/core/policy"
)

var accessEffects = map[policy.AccessMode]call.Effect{
	policy.AccessAllow: call.Allow, policy.AccessAsk: call.RequireApproval, policy.AccessReadOnly: call.Deny,
}

func (f *Files) Status() policy.Status {
	in := f.InForce()
	status := policy.Status{
		Path: f.path, Version: in.Policy.Version(), Rules: len(in.Policy.Entries()), Signed: f.isSigned(),
		Generation: in.generation, Problem: in.Problem, Access: map[string]policy.AccessMode{},
	}
	for server, effect := range in.Policy.Access() {
		status.Access[server] = policy.AccessAsk
		if effect == call.Deny {
			status.Access[server] = policy.AccessReadOnly
		}
	}
	return status
}

// isSigned asks the disk too, because a command may run without the core's environment.
func (f *Files) isSigned() bool {
	_, err := os.Stat(GenerationBeside(f.path))
	return f.key != nil || err == nil
}

// SetAccess writes a server's access mode into the policy file.
func (f *Files) SetAccess(actor call.Actor, server string, mode policy.AccessMode) error {
	effect, ok := accessEffects[mode]
	if !ok {
		return call.Invalid.Errorf("unknown access mode %q; use allow, ask or read_only", mode)
	}
	if err := f.checkUnsigned(f.path); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.setAccess(server, effect); err != nil {
		return err
	}
	f.loadAs(actor, f.inForce.Load())
	return nil
}

func (f *Files) setAccess(server string, effect call.Effect) error {
	defer textfile.Lock(f.path)()
	// An edit of half a file would put that half in force.
	err := f.rules.await(policy.None)
	var text []byte
	if err == nil {
		text, err = policy.SetAccess(f.rules.text, server, effect)
	}
	if err != nil {
		return call.Conflict.Errorf("%s was not changed: %w", f.path, err)
	}
	if err = textfile.Replace(f.path, text); err == nil {
		f.rules.wrote(text)
	}
	return err
}

func (f *Files) checkUnsigned(path string) error {
	if f.isSigned() {
		return call.Conflict.Errorf("the policy is signed, in generation.json; edit %s and run `mcpproxy policy sign`", path)
	}
	return nil
}

// Apply saves a policy and puts it in force. Unsigned, an empty revocation list leaves ours as it is.
func (f *Files) Apply(actor call.Actor, given policy.Files) error {
	contents := map[string]string{f.path: given.Policy, RevocationsBeside(f.path): given.Revocations, GenerationBeside(f.path): given.Generation}
	bundle := readBundle(f.path, func(path string) ([]byte, error) {
		if contents[path] == "" && path != f.path {
			return nil, fs.ErrNotExist
		}
		return []byte(contents[path]), nil
	})
	f.mu.Lock()
	defer f.mu.Unlock()
	err := bundle.Check(f.key)
	if err == nil && f.key != nil {
		err = f.checkNewer(bundle.Manifest)
	}
	if err != nil {
		return call.Invalid.Errorf("nothing was changed: %w", err)
	}
	maps.DeleteFunc(contents, func(_, text string) bool { return text == "" && f.key == nil })
	if err := textfile.ReplaceAll(contents); err != nil {
		return fmt.Errorf("nothing was changed: %w", err)
	}
	f.rules.wrote([]byte(given.Policy))
	if given.Revocations != "" {
		f.list.wrote([]byte(given.Revocations))
	}
	f.loadAs(actor, f.inForce.Load())
	if problem := f.inForce.Load().Problem; problem != "" {
		return fmt.Errorf("the files are saved, but not in force. %s", problem)
	}
	return nil
}

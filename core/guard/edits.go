package guard

import (
	"cmp"
	"errors"
	"io/fs"
	"net/http"
	"os"

	"mcpproxy/core/api"
	"mcpproxy/core/base/textfile"
	"mcpproxy/core/policy"
	"mcpproxy/storage/journal"
)

var accessEffects = map[api.AccessMode]journal.Effect{
	api.AccessAllow: journal.Allow, api.AccessAsk: journal.RequireApproval, api.AccessReadOnly: journal.Deny,
}

// Describe says what is in force.
func (g *Guard) Describe() api.Policy {
	a := g.authority()
	described := api.Policy{Path: g.Dir.Policy(), Signed: g.isSigned(), Generation: a.generation, Problem: a.problem}
	if a.policy == nil {
		return described
	}
	described.Version, described.Rules, described.Access = a.policy.Version(), len(a.policy.Entries()), map[string]api.AccessMode{}
	for server, effect := range a.policy.Access() {
		if described.Access[server] = api.AccessAsk; effect == journal.Deny {
			described.Access[server] = api.AccessReadOnly
		}
	}
	return described
}

// isSigned asks the disk too, because a command may run without the core's environment.
func (g *Guard) isSigned() bool {
	_, err := os.Stat(GenerationBeside(g.Dir.Policy()))
	return g.key != nil || err == nil
}

// SetAccess writes a server's access mode into the policy file.
func (g *Guard) SetAccess(server string, mode api.AccessMode) error {
	effect, ok := accessEffects[mode]
	if !ok {
		return api.Errorf(http.StatusBadRequest, "unknown access mode %q; use allow, ask or read_only", mode)
	}
	return g.edit(g.Dir.Policy(), func(text []byte) ([]byte, error) { return policy.SetAccess(text, server, effect) })
}

// Revoke adds to the revocation list.
func (g *Guard) Revoke(r api.Revocation) error {
	if r == (api.Revocation{}) {
		return api.Errorf(http.StatusBadRequest, "name a subject, a token_id or a not_before time")
	}
	return g.edit(RevocationsBeside(g.Dir.Policy()), func(text []byte) ([]byte, error) {
		return policy.Revoke(text, r.Subject, r.TokenID, r.NotBefore)
	})
}

// edit changes a file and puts it in force. change gets nil for a missing file.
func (g *Guard) edit(path string, change func([]byte) ([]byte, error)) error {
	if g.isSigned() {
		return api.Errorf(http.StatusConflict, "the policy is signed, in generation.json; edit %s and run `mcpproxy policy sign`", path)
	}
	g.files.Lock()
	defer g.files.Unlock()
	text, err := textfile.Read(path)
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		text, err = change(text)
	}
	if err != nil {
		return api.Errorf(http.StatusConflict, "%s was not changed: %v", path, err)
	}
	if err := textfile.Replace(path, text); err != nil {
		return err
	}
	g.load(false)
	return nil
}

// Apply saves a policy and puts it in force. Unsigned, an empty revocation list leaves ours as it is.
func (g *Guard) Apply(files api.PolicyFiles) error {
	path := g.Dir.Policy()
	texts := map[string]string{path: files.Policy, RevocationsBeside(path): files.Revocations, GenerationBeside(path): files.Generation}
	bundle := readBundle(path, func(name string) ([]byte, error) {
		if texts[name] == "" && name != path {
			return nil, fs.ErrNotExist
		}
		return []byte(texts[name]), nil
	})
	g.files.Lock()
	defer g.files.Unlock()
	err := bundle.Check(g.key)
	if err == nil && g.key != nil {
		err = g.checkNewer(bundle.Manifest)
	}
	if err != nil {
		return api.Errorf(http.StatusBadRequest, "nothing was changed: %v", err)
	}
	for name, text := range texts {
		if text != "" || g.key != nil {
			err = cmp.Or(err, textfile.Replace(name, []byte(text)))
		}
	}
	g.load(false)
	if problem := g.inForce.Load().problem; err == nil && problem != "" {
		err = errors.New(problem)
	}
	return err
}

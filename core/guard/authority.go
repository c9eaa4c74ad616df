package guard

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"mcpproxy/core/base/events"
	"mcpproxy/core/policy"
	"mcpproxy/storage/journal"
	"mcpproxy/storage/state"
)

// authority is the policy and the revocation list in force. It is replaced whole.
type authority struct {
	// policy is nil while there is no policy file.
	policy *policy.Policy
	// policyLoaded is false, or revoked is nil, until good files have been read. Calls are refused till then.
	policyLoaded bool
	revoked      *policy.Revocations
	generation   uint64
	// problem says why the files on disk are not what is in force.
	problem string
}

func (a *authority) usable() bool { return a.policyLoaded && a.revoked != nil }

func (a *authority) versions() (v journal.Authorization) {
	v.Generation = a.generation
	if a.policy != nil {
		v.PolicyVersion = a.policy.Version()
	}
	if a.revoked != nil {
		v.RevocationVersion = a.revoked.Version()
	}
	return v
}

// files orders the reading and writing of the policy's files.
type files struct {
	sync.Mutex
	// stop is set once the core serves. Until then a command has the files open, and loading is not journaled.
	stop, onChange   func()
	closed, retrying bool
	// rejected is the last reason that was journaled for each kind of rejection.
	rejected map[journal.Kind]string
}

// retryAfter is the pause before files that could not be journaled are tried again.
const retryAfter = 5 * time.Second

func (g *Guard) authority() *authority {
	if g.inForce.Load() == nil {
		g.reload()
	}
	return g.inForce.Load()
}

func (g *Guard) reload() {
	g.files.Lock()
	defer g.files.Unlock()
	g.files.retrying = false
	if !g.files.closed || g.inForce.Load() == nil {
		g.load(false)
	}
}

// load puts the files in force as far as they are good. The caller holds g.files.
func (g *Guard) load(afresh bool) {
	previous := g.inForce.Load()
	if previous == nil || afresh {
		previous = new(authority)
	}
	next, bundle := *previous, ReadBundle(g.Dir.Policy())
	var err error
	if g.key != nil {
		err = g.loadGeneration(&next, bundle)
	} else {
		err = errors.Join(g.loadPolicy(&next, bundle), g.loadRevocations(&next, bundle))
	}
	switch {
	case err == nil:
		next.problem = ""
	case next.usable():
		next.problem = fmt.Sprintf("The last good policy stays in force: %v", err)
	default:
		next.problem = fmt.Sprintf("Calls are refused until the policy is fixed: %v", err)
	}
	g.inForce.Store(&next)
	if g.files.stop == nil {
		return
	}
	if next.problem != "" && next.problem != previous.problem {
		slog.Error(next.problem)
	}
	g.credentials.endRevoked(next.revoked)
	g.Hub.Publish(events.StatusChanged, nil)
	if next.versions().PolicyVersion != previous.versions().PolicyVersion || next.usable() != previous.usable() {
		g.Hub.Publish(events.ServersChanged, nil)
		g.files.onChange()
	}
}

func (g *Guard) loadPolicy(a *authority, b *Bundle) error {
	control := &journal.Control{PreviousVersion: a.versions().PolicyVersion, SignatureStatus: "unsigned"}
	if err := g.reject(journal.KindPolicyRejected, control, b.PolicyErr); err != nil {
		return err
	}
	if b.Policy == nil {
		control.Reason = "there is no policy file"
	} else {
		control.Version, control.Counts = b.Policy.Version(), map[string]int{"rules": len(b.Policy.Entries())}
	}
	if control.Version != control.PreviousVersion {
		control.PolicyVersion, control.PreviousPolicyVersion = control.Version, control.PreviousVersion
		if err := g.announce(a.policyLoaded, journal.KindPolicyLoaded, journal.KindPolicyChanged, control); err != nil {
			return err
		}
	}
	a.policy, a.policyLoaded = b.Policy, true
	return nil
}

func (g *Guard) loadRevocations(a *authority, b *Bundle) error {
	control := &journal.Control{PreviousVersion: a.versions().RevocationVersion, SignatureStatus: "unsigned"}
	if err := g.reject(journal.KindRevocationRejected, control, b.RevocationsErr); err != nil {
		return err
	}
	if control.Version = b.Revocations.Version(); control.Version != control.PreviousVersion {
		control.RevocationVersion, control.PreviousRevocationVersion = control.Version, control.PreviousVersion
		control.Counts, control.NotBefore = revocationCounts(b.Revocations), b.Revocations.NotBefore
		if err := g.announce(a.revoked != nil, journal.KindRevocationLoaded, journal.KindRevocationChanged, control); err != nil {
			return err
		}
	}
	a.revoked = b.Revocations
	return nil
}

func revocationCounts(list *policy.Revocations) map[string]int {
	return map[string]int{"subjects": len(list.Subjects), "token_ids": len(list.TokenIDs)}
}

func (g *Guard) loadGeneration(a *authority, b *Bundle) error {
	was := a.versions()
	control := &journal.Control{
		SignatureStatus: "verified", PreviousGeneration: was.Generation,
		PreviousPolicyVersion: was.PolicyVersion, PreviousRevocationVersion: was.RevocationVersion,
	}
	if b.Manifest != nil {
		control.Generation, control.GenerationLabel = b.Manifest.Generation, b.Manifest.Label
	}
	if b.Policy != nil && b.Revocations != nil {
		control.Version, control.PolicyVersion, control.RevocationVersion = b.Policy.Version(), b.Policy.Version(), b.Revocations.Version()
		control.Counts, control.NotBefore = revocationCounts(b.Revocations), b.Revocations.NotBefore
		control.Counts["rules"] = len(b.Policy.Entries())
	}
	err := b.Check(g.key)
	switch {
	case errors.Is(err, policy.ErrBadSignature):
		control.SignatureStatus = "invalid"
	case err != nil:
		control.SignatureStatus = "unsealed"
	default:
		err = g.checkNewer(b.Manifest)
	}
	if err := g.reject(journal.KindGenerationRejected, control, err); err != nil || a.usable() && a.generation == control.Generation {
		return err
	}
	if err := g.announce(a.usable(), journal.KindGenerationLoaded, journal.KindGenerationChanged, control); err != nil {
		return err
	}
	if g.files.stop != nil {
		if err := g.generations().Put(g.key.ID(), *b.Manifest); err != nil {
			return err
		}
	}
	*a = authority{policy: b.Policy, policyLoaded: true, revoked: b.Revocations, generation: control.Generation}
	return nil
}

// generations holds, for each key, the newest manifest that has been in force.
func (g *Guard) generations() state.Table[policy.Manifest] {
	return state.NewTable[policy.Manifest](g.State, "generations")
}

// checkNewer refuses a way back to an older generation, across restarts too.
func (g *Guard) checkNewer(m *policy.Manifest) error {
	newest, found, err := g.generations().Get(g.key.ID())
	if err != nil || !found || m.Generation > newest.Generation || string(m.Signature) == string(newest.Signature) {
		return err
	}
	return fmt.Errorf("generation %d is not newer than %d, which has been in force; sign again with --generation %d",
		m.Generation, newest.Generation, newest.Generation+1)
}

// reject journals a fault, unless it is nil or was the last of its kind, and returns it.
func (g *Guard) reject(kind journal.Kind, control *journal.Control, fault error) error {
	if fault == nil {
		delete(g.files.rejected, kind)
		return nil
	}
	if reason := fault.Error(); g.files.stop != nil && g.files.rejected[kind] != reason {
		control.Reason, _ = g.Redactor.Text(reason)
		if g.announce(false, kind, kind, control) == nil {
			g.files.rejected[kind] = reason
		}
	}
	return fault
}

// announce makes a record durable before what it announces comes into force.
func (g *Guard) announce(isChange bool, loaded, changed journal.Kind, control *journal.Control) error {
	if g.files.stop == nil {
		return nil
	}
	record := journal.Record{Kind: loaded, Control: control}
	if isChange {
		record.Kind = changed
	}
	_, err := g.Recorder.Control(record)
	if err != nil && !g.files.retrying {
		g.files.retrying = true
		time.AfterFunc(retryAfter, g.reload)
	}
	return err
}

package enforce

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"mcpproxy/core/audit"
	"mcpproxy/core/base/textfile"
	"mcpproxy/core/policy"
	"mcpproxy/core/recorder"
	"mcpproxy/core/redact"
	"mcpproxy/storage/journal"
	"mcpproxy/storage/state"
)

// Files follows the policy and the revocation list on disk, and journals each change before it comes into force.
type Files struct {
	path        string
	key         *audit.PublicKey
	generations state.Table[state.Generation]
	recorder    *recorder.Recorder
	redactor    *redact.Redactor
	inForce     atomic.Pointer[InForce]
	// beforeFirst runs before a running core decides its first call.
	beforeFirst func(*policy.Policy) error

	// mu orders the reading and writing of the files.
	mu sync.Mutex
	// onChange and stop are set by Watch. Without it a command has the files open, and loading is not journaled.
	onChange         func(previous, now *InForce)
	stop             func()
	closed, retrying bool
	// rejected is the last reason that was journaled for each kind of rejection.
	rejected map[journal.Kind]string
}

func newFiles(o Options) *Files {
	return &Files{
		path: o.Dir.Policy(), generations: o.State.Generations(), recorder: o.Recorder, redactor: o.Redactor,
		key: o.PublicKey, rejected: map[journal.Kind]string{},
	}
}

// Watch journals the policy that the core starts with, and follows its files until Close.
// onChange follows each reading of them.
func (f *Files) Watch(onChange func(previous, now *InForce)) error {
	ctx, cancel := context.WithCancel(context.Background())
	wait, err := textfile.Watch(ctx, f.path, f.reload, RevocationsBeside(f.path), GenerationBeside(f.path))
	if err != nil {
		cancel()
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.onChange, f.stop = onChange, func() { cancel(); wait() }
	f.load(nil)
	return nil
}

func (f *Files) journals() bool { return f.stop != nil }

func (f *Files) Close() {
	f.mu.Lock()
	stop := f.stop
	f.closed = true
	f.mu.Unlock()
	if stop != nil {
		stop()
	}
}

// retryAfter is the pause before files that could not be journaled are tried again.
const retryAfter = 5 * time.Second

func (f *Files) InForce() *InForce {
	if f.inForce.Load() == nil {
		f.reload()
	}
	return f.inForce.Load()
}

func (f *Files) reload() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.retrying = false
	if !f.closed || f.inForce.Load() == nil {
		f.load(f.inForce.Load())
	}
}

// load puts each good file in force, and keeps what previous has for the others. The caller holds f.mu.
func (f *Files) load(previous *InForce) {
	if previous == nil {
		previous = &InForce{Policy: policy.None, signed: f.key != nil}
	}
	next, bundle := *previous, ReadBundle(f.path)
	var err error
	if f.key != nil {
		err = f.loadGeneration(&next, bundle)
	} else {
		err = errors.Join(f.loadPolicy(&next, bundle), f.loadRevocations(&next, bundle))
	}
	if f.journals() && next.usable() && !previous.usable() {
		if firstErr := f.beforeFirst(next.Policy); firstErr != nil {
			next.policyLoaded, err = false, firstErr
		}
	}
	switch {
	case err == nil:
		next.Problem = ""
	case next.usable():
		next.Problem = fmt.Sprintf("The last good policy stays in force: %v", err)
	default:
		next.Problem = fmt.Sprintf("Calls are refused until the policy is fixed: %v", err)
	}
	f.inForce.Store(&next)
	if !f.journals() {
		return
	}
	if next.Problem != "" && next.Problem != previous.Problem {
		slog.Error(next.Problem)
	}
	f.onChange(previous, &next)
}

func (f *Files) loadPolicy(in *InForce, b *Bundle) error {
	control := &journal.Control{PreviousVersion: in.Versions().PolicyVersion, SignatureStatus: "unsigned"}
	if err := f.reject(journal.KindPolicyRejected, control, b.PolicyErr); err != nil {
		return err
	}
	if b.Policy == nil {
		control.Reason = "there is no policy file"
	} else {
		control.Version, control.Counts = b.Policy.Version(), map[string]int{"rules": len(b.Policy.Entries())}
	}
	if control.Version != control.PreviousVersion {
		control.PolicyVersion, control.PreviousPolicyVersion = control.Version, control.PreviousVersion
		if err := f.announce(in.policyLoaded, journal.KindPolicyLoaded, journal.KindPolicyChanged, control); err != nil {
			return err
		}
	}
	in.Policy, in.policyLoaded = cmp.Or(b.Policy, policy.None), true
	return nil
}

func (f *Files) loadRevocations(in *InForce, b *Bundle) error {
	control := &journal.Control{PreviousVersion: in.Versions().RevocationVersion, SignatureStatus: "unsigned"}
	if err := f.reject(journal.KindRevocationRejected, control, b.RevocationsErr); err != nil {
		return err
	}
	if control.Version = b.Revocations.Version(); control.Version != control.PreviousVersion {
		control.RevocationVersion, control.PreviousRevocationVersion = control.Version, control.PreviousVersion
		control.Counts, control.NotBefore = revocationCounts(b.Revocations), b.Revocations.NotBefore
		if err := f.announce(in.Revoked != nil, journal.KindRevocationLoaded, journal.KindRevocationChanged, control); err != nil {
			return err
		}
	}
	in.Revoked = b.Revocations
	return nil
}

func revocationCounts(list *policy.Revocations) map[string]int {
	return map[string]int{"subjects": len(list.Subjects), "token_ids": len(list.TokenIDs)}
}

func (f *Files) loadGeneration(in *InForce, b *Bundle) error {
	was := in.Versions()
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
	err := b.Check(f.key)
	switch {
	case errors.Is(err, policy.ErrBadSignature):
		control.SignatureStatus = "invalid"
	case err != nil:
		control.SignatureStatus = "unsealed"
	default:
		err = f.checkNewer(b.Manifest)
	}
	if err := f.reject(journal.KindGenerationRejected, control, err); err != nil || in.usable() && in.generation == control.Generation {
		return err
	}
	if err := f.announce(in.usable(), journal.KindGenerationLoaded, journal.KindGenerationChanged, control); err != nil {
		return err
	}
	if f.journals() {
		if err := f.generations.Put(f.key.ID(), state.Generation{Number: control.Generation, Signature: b.Manifest.Signature}); err != nil {
			return err
		}
	}
	in.Policy, in.Revoked, in.policyLoaded, in.generation = b.Policy, b.Revocations, true, control.Generation
	return nil
}

// checkNewer refuses a way back to an older generation, across restarts too.
func (f *Files) checkNewer(m *policy.Manifest) error {
	newest, found, err := f.generations.Get(f.key.ID())
	if err != nil || !found || m.Generation > newest.Number || string(m.Signature) == string(newest.Signature) {
		return err
	}
	return fmt.Errorf("generation %d is not newer than %d, which has been in force; sign again with --generation %d",
		m.Generation, newest.Number, newest.Number+1)
}

// reject journals a fault, unless it is nil or was the last of its kind, and returns it.
func (f *Files) reject(kind journal.Kind, control *journal.Control, fault error) error {
	if fault == nil {
		delete(f.rejected, kind)
		return nil
	}
	if reason := fault.Error(); f.journals() && f.rejected[kind] != reason {
		control.Reason = f.redactor.Redact(reason)
		if f.announce(false, kind, kind, control) == nil {
			f.rejected[kind] = reason
		}
	}
	return fault
}

// announce makes a record durable before what it announces comes into force.
func (f *Files) announce(isChange bool, loaded, changed journal.Kind, control *journal.Control) error {
	if !f.journals() {
		return nil
	}
	record := journal.Record{Kind: loaded, Control: control}
	if isChange {
		record.Kind = changed
	}
	_, err := f.recorder.Control(record)
	if err != nil && !f.retrying {
		f.retrying = true
		time.AfterFunc(retryAfter, f.reload)
	}
	return err
}

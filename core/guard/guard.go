// Package guard knows who is calling and stops a call before it happens. It keeps the tokens, the
// policy in force, approvals, marks and budgets, and journals every change to them.
package guard

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"mcpproxy/core/api"
	"mcpproxy/core/base/datadir"
	"mcpproxy/core/base/events"
	"mcpproxy/core/base/textfile"
	"mcpproxy/core/recorder"
	"mcpproxy/core/redact"
	"mcpproxy/storage/journal"
	"mcpproxy/storage/state"
)

// PublicKeyVariable names the environment variable that admits only signed generations.
const PublicKeyVariable = "MCP_POLICY_PUBLIC_KEY"

const adminApprovalsVariable = "MCP_ADMIN_APPROVALS"

// Options are what a Guard is opened with.
type Options struct {
	Dir      datadir.Dir
	State    *state.DB
	Recorder *recorder.Recorder
	Redactor *redact.Redactor
	Hub      *events.Hub
}

// Guard is safe for concurrent use.
type Guard struct {
	Options
	// key is set when only signed generations may come into force.
	key       *journal.PublicKey
	twoAdmins bool
	issuer    *issuer

	inForce     atomic.Pointer[authority]
	files       files
	credentials credentials
	approvals   approvals
	attendance  attendance
	marks       marks
	budgets     budgets
	repeats     repeats
}

// Open reads the stored tokens, approvals, marks and counts, and the settings in the environment.
// It writes nothing.
func Open(options Options) (*Guard, error) {
	g := &Guard{Options: options, files: files{rejected: map[journal.Kind]string{}}}
	if err := g.readEnvironment(); err != nil {
		return nil, err
	}
	err := errors.Join(g.credentials.load(g.State), g.approvals.load(g.State), g.marks.load(g.State), g.budgets.load(g.State))
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", g.Dir.State(), err)
	}
	return g, nil
}

func (g *Guard) readEnvironment() (err error) {
	if text := os.Getenv(PublicKeyVariable); text != "" {
		if g.key, err = ParsePublicKey(text); err != nil {
			return fmt.Errorf("%s: %w", PublicKeyVariable, err)
		}
	}
	switch mode := os.Getenv(adminApprovalsVariable); strings.ToLower(mode) {
	case "required":
		g.twoAdmins = true
	case "", "off":
	default:
		return fmt.Errorf("%s is %q; set it to required or off", adminApprovalsVariable, mode)
	}
	g.issuer, err = issuerFromEnvironment(g)
	return err
}

// Start journals the policy that the core starts with, and follows its files until Close.
// onChange is called after each change of the policy in force.
func (g *Guard) Start(onChange func()) error {
	ctx, cancel := context.WithCancel(context.Background())
	path := g.Dir.Policy()
	wait, err := textfile.Watch(ctx, path, g.reload, RevocationsBeside(path), GenerationBeside(path))
	if err != nil {
		cancel()
		return err
	}
	g.files.Lock()
	g.files.onChange, g.files.stop = onChange, func() { cancel(); wait() }
	g.load(true)
	g.files.Unlock()
	g.expireApprovals()
	return nil
}

// Close stops following the files, and saves when each token was last seen.
func (g *Guard) Close() error {
	g.files.Lock()
	stop := g.files.stop
	g.files.closed = true
	g.files.Unlock()
	if stop != nil {
		stop()
	}
	g.approvals.close()
	return g.credentials.saveLastSeen()
}

// Problems says why the files on disk are not in force.
func (g *Guard) Problems() []api.Problem {
	if problem := g.authority().problem; problem != "" {
		return []api.Problem{{Area: "policy", Message: problem}}
	}
	return nil
}

// repeats keeps a client or server that retries from filling the journal with one refusal.
type repeats struct {
	sync.Mutex
	since time.Time
	seen  map[string]bool
}

// isNew reports whether key has not come up in the present minute.
func (r *repeats) isNew(key string) bool {
	r.Lock()
	defer r.Unlock()
	if time.Since(r.since) > time.Minute {
		r.since, r.seen = time.Now(), map[string]bool{}
	}
	seen := r.seen[key]
	r.seen[key] = true
	return !seen
}

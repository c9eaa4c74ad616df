package guard

import (
	"cmp"
	"encoding/json"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/oklog/ulid/v2"

	"mcpproxy/core/api"
	"mcpproxy/core/base/events"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/call"
	"mcpproxy/storage/journal"
	"mcpproxy/storage/state"
)

const (
	// One principal can have this many proposals open, with this many bytes of arguments.
	mostProposals     = 100
	mostProposalBytes = 16 << 20
)

// proposal is a request that waits for a person, or whose answer waits to be used. On disk its
// arguments have their secrets masked.
type proposal struct {
	api.Approval
	// Key is the digest of the principal and of exactly what it asked for.
	Key   string          `json:"key"`
	Asker *call.Principal `json:"asker"`
	// Span is how long the proposal, and then its answer, stays good.
	Span time.Duration `json:"span"`
	// Objection is the reason that came with a rejection.
	Objection string `json:"objection,omitempty"`

	exact json.RawMessage
	// repeat makes an administrator's request again.
	repeat func() error
	// answered is closed when the proposal stops being pending.
	answered chan struct{}
}

type approvals struct {
	sync.Mutex
	table  state.Table[*proposal]
	byKey  map[string]*proposal
	timer  *time.Timer
	closed bool
}

func (a *approvals) load(db *state.DB) (err error) {
	a.table = state.NewTable[*proposal](db, "approvals")
	a.byKey, err = a.table.All()
	for _, p := range a.byKey {
		p.answered = make(chan struct{})
	}
	return err
}

func (a *approvals) close() {
	a.Lock()
	defer a.Unlock()
	if a.closed = true; a.timer != nil {
		a.timer.Stop()
	}
}

// holdKey ignores the layout of JSON and the order of its members, which a model does not repeat.
func (g *Guard) holdKey(asker *call.Principal, body []byte, parts ...string) (string, error) {
	canonical := rawjson.Canonical(body)
	if len(body) == 0 {
		canonical = []byte("{}")
	}
	if parts = append(parts, asker.Key(), string(asker.Method)); asker.Method == call.MethodToken {
		parts = append(parts, asker.TokenID) // A new token of the same name inherits nothing.
	}
	digested := [][]byte{canonical}
	for _, part := range parts {
		digested = append(digested, []byte(part))
	}
	return g.Recorder.Digest(digested...)
}

// record starts a journal record about the proposal, of the kind that suits a call or a change.
func (p *proposal) record(by journal.Record, forCall, forChange journal.Kind) journal.Record {
	by.Kind, by.Control = forCall, &journal.Control{
		Source: "tool/" + p.Tool, Version: p.Server,
		Proposal: &journal.Proposal{ID: p.ID, Kind: string(p.Kind), CandidateDigest: p.Key, Expires: p.ExpiresAt, Summary: p.Summary},
	}
	if p.Kind == api.ApprovalOfChange {
		by.Kind, by.Source, by.Version = forChange, p.Operation, p.Key[:12]
	}
	return by
}

// standing is where a request stands after asking.
type standing struct {
	api.Approval
	proposal  *proposal
	objection string
	// consumedSeq is the record of an approval that was used up for the request.
	consumedSeq uint64
}

// ask finds or makes the proposal for a request. An answer is handed out once: a rejection always,
// an approval if use is set. describe may add to the record of a new proposal.
func (g *Guard) ask(by journal.Record, draft *proposal, use bool, describe func(*journal.Proposal)) (standing, error) {
	a := &g.approvals
	a.Lock()
	defer a.Unlock()
	g.sweep()
	p := a.byKey[draft.Key]
	if p == nil {
		err := g.propose(by, draft, describe)
		return standing{Approval: draft.Approval, proposal: draft}, err
	}
	found := standing{Approval: p.Approval, proposal: p, objection: p.Objection}
	if p.State == api.ApprovalPending {
		p.exact, p.repeat = draft.exact, draft.repeat // They are lost in a restart.
	}
	if p.State == api.ApprovalPending || p.State == api.ApprovalApproved && !use {
		return found, nil
	}
	// Forgetting comes first: a crash may then lose an approval, but cannot let it be used twice.
	err := a.forget(p)
	if err == nil && p.State == api.ApprovalApproved && p.Kind != api.ApprovalOfChange {
		record := p.record(by, journal.KindCallConsumption, "")
		record.Proposal.ConsumingRequest = by.RequestID
		found.consumedSeq, err = g.Recorder.Control(record)
	}
	return found, err
}

var errTooManyProposals = api.Errorf(http.StatusTooManyRequests,
	"too much already waits for approval: the limit is %d requests and %d MB for each client", mostProposals, mostProposalBytes>>20)

func (g *Guard) propose(by journal.Record, p *proposal, describe func(*journal.Proposal)) error {
	count, size := 1, len(p.exact)
	for _, other := range g.approvals.byKey {
		if other.Asker.Key() == p.Asker.Key() {
			count, size = count+1, size+max(len(other.exact), len(other.Arguments))
		}
	}
	if count > mostProposals || size > mostProposalBytes {
		return errTooManyProposals
	}
	p.ID, p.State, p.Subject, p.answered = ulid.Make().String(), api.ApprovalPending, p.Asker.Subject, make(chan struct{})
	p.CreatedAt = time.Now().UTC()
	p.ExpiresAt = p.CreatedAt.Add(p.Span)
	record := p.record(by, journal.KindCallProposal, journal.KindAdminProposal)
	if describe != nil {
		describe(record.Proposal)
	}
	if _, err := g.Recorder.Control(record); err != nil {
		return err
	}
	if err := g.approvals.table.Put(p.Key, p); err != nil {
		return err
	}
	g.approvals.byKey[p.Key] = p
	g.approvalsChanged()
	return nil
}

func (a *approvals) forget(p *proposal) error {
	if a.byKey[p.Key] != p {
		return nil
	}
	err := a.table.Delete(p.Key)
	if err == nil {
		delete(a.byKey, p.Key)
	}
	return err
}

// approvalsChanged tells the window and sets the timer for the next expiry. The caller holds the lock.
func (g *Guard) approvalsChanged() {
	g.Hub.Publish(events.ApprovalsChanged, nil)
	g.Hub.Publish(events.StatusChanged, nil)
	a, next := &g.approvals, time.Time{}
	for _, p := range a.byKey {
		if next.IsZero() || p.ExpiresAt.Before(next) {
			next = p.ExpiresAt
		}
	}
	if a.timer != nil {
		a.timer.Stop()
	}
	if !next.IsZero() && !a.closed {
		a.timer = time.AfterFunc(time.Until(next), g.expireApprovals)
	}
}

func (g *Guard) expireApprovals() {
	g.approvals.Lock()
	defer g.approvals.Unlock()
	if !g.approvals.closed && len(g.approvals.byKey) > 0 && !g.sweep() {
		g.approvalsChanged()
	}
}

// sweep drops what has expired, and reports whether there was any. The caller holds the lock.
func (g *Guard) sweep() (swept bool) {
	for key, p := range g.approvals.byKey {
		if time.Now().Before(p.ExpiresAt) {
			continue
		}
		var err error
		if p.State != api.ApprovalRejected {
			record := p.record(journal.Record{Principal: p.Asker}, journal.KindCallRejection, journal.KindAdminRejection)
			record.Reason = "expired"
			_, err = g.Recorder.Control(record)
		}
		if err = cmp.Or(err, g.approvals.table.Delete(key)); err != nil {
			slog.Warn("cannot record that an approval expired", "id", p.ID, "error", err)
		}
		if p.State == api.ApprovalPending {
			close(p.answered)
		}
		delete(g.approvals.byKey, key)
		swept = true
	}
	if swept {
		g.approvalsChanged()
	}
	return swept
}

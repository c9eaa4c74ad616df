package guard

import (
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"mcpproxy/core/api"
	"mcpproxy/core/base/texts"
	"mcpproxy/core/call"
	"mcpproxy/core/recorder"
	"mcpproxy/storage/journal"
)

// changeExpiry gives a second administrator a working day.
const changeExpiry = 24 * time.Hour

// Change is something that an administrator is about to do.
type Change struct {
	Operation, Target string
	// Body is the rest of the request. It may hold secrets, and is neither journaled nor stored.
	Body []byte
	// Document and Signature go into the journal's record of a proposal.
	Document, Signature string
	// Urgent changes only take access away, and never wait.
	Urgent bool
	// Repeat makes the request again, which applies it on approval. Without it the proposer must.
	Repeat func() error
}

// Authorize journals a change before its effect. An error means that it must not be made;
// that includes a change that now waits for a second administrator.
func (g *Guard) Authorize(actor call.Actor, change Change) error {
	target, _ := g.Redactor.Text(texts.Cut(change.Target, 2*texts.MaxName))
	record := recorder.By(actor)
	record.Kind, record.Control = journal.KindAdminMutation, &journal.Control{Source: change.Operation, Target: target}
	if g.twoAdmins && !change.Urgent {
		approved, err := g.askSecondAdmin(actor, change, target)
		if err != nil {
			return err
		}
		record.Proposal = &journal.Proposal{ID: approved.ID, CandidateDigest: approved.proposal.Key}
	}
	_, err := g.Recorder.Control(record)
	return err
}

func (g *Guard) askSecondAdmin(actor call.Actor, change Change, target string) (standing, error) {
	key, err := g.holdKey(actor.Principal, change.Body, change.Operation, change.Target)
	if err != nil {
		return standing{}, err
	}
	draft := &proposal{Key: key, Asker: actor.Principal, Span: changeExpiry, repeat: change.Repeat, Approval: api.Approval{
		Kind: api.ApprovalOfChange, Client: actor.Client(), Operation: change.Operation, Masked: len(change.Body) > 0,
		Summary: strings.TrimSpace(actor.Principal.Subject + " asks for " + change.Operation + " " + target),
	}}
	if json.Valid(change.Body) {
		draft.exact, _ = g.Redactor.JSON(change.Body)
	}
	asked, err := g.ask(recorder.By(actor), draft, true, func(p *journal.Proposal) {
		p.Document, p.Signature = change.Document, change.Signature
	})
	switch {
	case err != nil || asked.State == api.ApprovalApproved:
		return asked, err
	case asked.State == api.ApprovalRejected:
		return asked, api.Errorf(http.StatusForbidden, "%s", sentence("A second administrator rejected the change", asked.objection))
	}
	return asked, api.Errorf(http.StatusConflict, "nothing has changed yet: the change waits for a second administrator to approve %s", asked.ID)
}

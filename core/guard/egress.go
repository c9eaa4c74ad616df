package guard

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"mcpproxy/core/activity"
	"mcpproxy/core/api"
	"mcpproxy/core/policy"
	"mcpproxy/storage/journal"
)

type passKey struct{}

// Transport returns the chokepoint through which the core's HTTP requests leave. server is the
// server that they are for, or empty.
func (g *Guard) Transport(server string, next http.RoundTripper) http.RoundTripper {
	return &chokepoint{g, server, next}
}

type chokepoint struct {
	guard  *Guard
	server string
	next   http.RoundTripper
}

func (c *chokepoint) RoundTrip(request *http.Request) (*http.Response, error) {
	pass, _ := request.Context().Value(passKey{}).(*Pass)
	if pass == nil || pass.isConcluded() {
		if err := c.checkUpkeep(request); err != nil {
			return nil, unsent(request, err)
		}
		return c.next.RoundTrip(request)
	}
	action := c.action(request)
	action.Tool, action.Environment = pass.facts.Tool, pass.facts.Environment
	// A message to the server may be the call itself. Fetching a stream or a token changes nothing.
	if request.Method == http.MethodPost && strings.HasPrefix(request.Header.Get("Content-Type"), "application/json") {
		action.Risk = pass.facts.Risk
	}
	decision, err := pass.checkRequest(request, action)
	if err != nil {
		return nil, unsent(request, err)
	}
	place := pass.begin(action, decision)
	response, err := c.next.RoundTrip(request)
	if err != nil {
		pass.end(place, journal.DispatchFailed)
	} else {
		pass.end(place, journal.DispatchCompleted)
	}
	return response, err
}

// unsent closes the body, as a RoundTripper must.
func unsent(request *http.Request, err error) error {
	if request.Body != nil {
		_ = request.Body.Close()
	}
	return err
}

// action names the host alone: a path or a query may hold a key.
func (c *chokepoint) action(request *http.Request) journal.Action {
	host, _ := c.guard.Redactor.Text(request.URL.Host)
	return journal.Action{Server: c.server, Method: request.Method, ResourceType: "host", ResourceScope: host, Risk: activity.OperationRead}
}

// checkUpkeep judges a request that no call made, such as a handshake. It carries nothing from an
// agent and has nobody to ask for, so only a denial stops it.
func (c *chokepoint) checkUpkeep(request *http.Request) error {
	a := c.guard.authority()
	if !a.policyLoaded {
		return errors.New("no request is sent while the policy cannot be loaded")
	}
	if a.policy == nil || !a.policy.GuardsEgress() {
		return nil
	}
	decision := a.policy.DecideEgress(&policy.Call{Server: c.server}, request.URL)
	if decision.Effect != journal.Deny {
		return nil
	}
	action := c.action(request)
	if c.guard.repeats.isNew(c.server + " " + action.ResourceScope + " " + decision.PolicyVersion) {
		record := journal.Record{Kind: journal.KindEgressDecision, Admission: journal.Admission{Authorization: a.versions()}}
		c.guard.journalEgress(record, action, decision, journal.OutcomeEgressDenied)
	}
	return fmt.Errorf("the policy denies requests to %s%s", action.ResourceScope, byRule(decision))
}

func (r *requests) isConcluded() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.concluded
}

var errNotLetOut = errors.New("the policy does not let the request out")

// checkRequest judges each request by itself, whatever became of the earlier ones.
func (p *Pass) checkRequest(request *http.Request, action journal.Action) (journal.Decision, error) {
	facts := p.facts
	facts.Risk = action.Risk
	decision := p.policy.DecideEgress(&facts, request.URL)
	var held *standing
	if decision.Effect == journal.RequireApproval && !p.mayReach(action.ResourceScope) {
		decision, held = p.askToReach(request.Context(), decision, action.ResourceScope)
	}
	switch {
	case decision.Effect == journal.Deny || held != nil:
		if decision.Reason == "" {
			decision.Reason = "the call would reach " + action.ResourceScope
		}
		p.refuse(action, decision, held)
	case p.isHeld():
		p.block(action, decision)
	default:
		return decision, nil
	}
	return decision, errNotLetOut
}

// mayReach reports whether the call has already used an approval for the host.
func (p *Pass) mayReach(host string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.ContainsFunc(p.used, func(approval standing) bool { return approval.Host == host })
}

// askToReach returns a hold, or a denial, or the decision as it was if a person has approved.
func (p *Pass) askToReach(ctx context.Context, decision journal.Decision, host string) (journal.Decision, *standing) {
	asked, err := p.ask(decision, host, !p.isHeld())
	if err == nil && asked.State == api.ApprovalPending && !p.isHeld() {
		if asked = p.guard.await(ctx, p.call.Source, asked); asked.State == api.ApprovalApproved {
			asked, err = p.ask(decision, host, true)
		}
	}
	switch {
	case err != nil:
		decision.Effect, decision.Reason = journal.Deny, err.Error()
	case p.call.Principal.Lifetime().Err() != nil:
		decision.Effect, decision.Reason = journal.Deny, credentialEnded
	case asked.State == api.ApprovalRejected:
		decision.Effect, decision.Reason = journal.Deny, sentence("a person rejected the request to "+host, asked.objection)
	case asked.State == api.ApprovalPending:
		return decision, &asked
	}
	return decision, nil
}

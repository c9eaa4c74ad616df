package proxy

import (
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"path/filepath"
	"strings"

	"mcpproxy/core/activity"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/config"
	"mcpproxy/core/mcp"
	"mcpproxy/core/recorder"
	"mcpproxy/core/upstream"
	"mcpproxy/storage/journal"
)

// dispatch takes a request whose record has its server, risk and environment through the policy,
// the journal and the server. It is the only place where a caller's request leaves for a server.
func (p *Proxy) dispatch(ctx context.Context, caller *Caller, record *recorder.Call, method string, params json.RawMessage) answer {
	var subprocesses []journal.Subprocess
	if server := p.Catalog.Snapshot().Server(record.Server); server != nil {
		record.Upstream, subprocesses = destination(&server.Config)
	}
	pass, refusal := p.Guard.Admit(ctx, record)
	if refusal != nil {
		return p.recordRefusal(record, answerOf(*refusal))
	}
	if record.Approval.ConsumedSeq != 0 && method == mcp.MethodCallTool && !p.standsAsChecked(record) {
		pass.Abandon()
		record.Admission = journal.Admission{}
		return p.recordRefusal(record, failure(activity.StatusBlocked, codeToolQuarantined,
			"%s:%s changed or was turned off while the call waited for approval. Look the tool up again.", record.Server, record.Tool))
	}
	if err := p.Recorder.Begin(record); err != nil {
		pass.Abandon()
		return unrecorded(err)
	}
	if caller.Peer != nil && pass.Screens() {
		screened := *caller
		screened.Peer = wordlessPeer{caller.Peer}
		caller = &screened
	}
	var protocolError error
	outcome := pass.Send(ctx, func(ctx context.Context) (recorder.Outcome, bool) {
		result, err := json.RawMessage(nil), upstream.ErrNotSent
		if server := p.Pool.Get(record.Server); server != nil {
			result, err = p.send(ctx, server, caller, record, method, params)
		}
		reply := fromServer(result, err)
		protocolError = reply.protocolError
		outcome, sent := reply.outcome(), !errors.Is(err, upstream.ErrNotSent)
		if sent && subprocesses != nil {
			subprocesses[0].State, outcome.Subprocesses = subprocessStates[reply.status], subprocesses
		}
		return outcome, sent
	})
	// The task of a result that was withheld must stay unknown, or its result could be fetched.
	p.relay.noteTask(caller, record.Server, outcome.Result)
	logUnrecorded(p.Recorder.Finish(record, outcome))
	pass.Close(outcome)
	reply := answerOf(outcome)
	if outcome.Result == nil {
		reply.protocolError = protocolError
	}
	return reply
}

// wordlessPeer is the client of a call whose result is screened. What the server says on the way
// has no labels to go by, so only the numbers of its progress get through.
type wordlessPeer struct{ mcp.Peer }

func (w wordlessPeer) Notify(method string, params json.RawMessage) {
	if method == mcp.NotifyProgress {
		w.Peer.Notify(method, rawjson.Edit(params, rawjson.Member{Name: "message"}))
	}
}

func (p *Proxy) standsAsChecked(record *recorder.Call) bool {
	server := p.Catalog.Snapshot().Server(record.Server)
	if server == nil {
		return false
	}
	tool := server.Tool(record.Tool)
	return tool != nil && tool.Usable() && tool.Risk == record.Risk && server.Config.Environment == record.Environment
}

var subprocessStates = map[activity.Status]string{
	activity.StatusSuccess: "succeeded", activity.StatusError: "failed", activity.StatusInterrupted: "started",
}

// destination says where a server's calls go and with what kind of credential. A stdio server is
// also a program whose own traffic we cannot see. Of an address only the host is given.
func destination(server *config.Server) (journal.Upstream, []journal.Subprocess) {
	if server.Transport() != config.Stdio {
		label := "default"
		if server.OAuth != nil {
			label = "oauth"
		} else if len(server.Headers) > 0 {
			label = "headers"
		}
		_, host := originOf(server.URL)
		return journal.Upstream{Label: label, Authority: host}, nil
	}
	program := journal.Subprocess{Program: filepath.Base(server.Command)}
	for _, arg := range server.Args {
		if strings.HasPrefix(arg, "http") && program.URL == "" {
			program.URL, _ = originOf(arg)
		}
	}
	return journal.Upstream{Label: "stdio", Authority: program.Program}, []journal.Subprocess{program}
}

func originOf(address string) (origin, host string) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" {
		return "", ""
	}
	return parsed.Scheme + "://" + parsed.Host, parsed.Host
}

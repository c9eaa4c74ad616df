package proxy

import (
	"context"
	"encoding/json"
	"errors"

	"mcpproxy/core/mcp"
	"mcpproxy/core/recorder"
	"mcpproxy/core/upstream"
)

var errWithdrawn = errors.New("the answer is withheld, because the client may no longer use this tool or server")

// askedPeer is the client of a running call. A person may take minutes over a server's question,
// so the answer goes on only if the call would still be let through.
type askedPeer struct {
	mcp.Peer
	proxy  *Proxy
	caller *Caller
	record *recorder.Call
}

// send passes a recorded request to its server, and notes whom the server's later messages concern.
func (p *Proxy) send(ctx context.Context, server *upstream.Server, caller *Caller, record *recorder.Call, method string, params json.RawMessage) (json.RawMessage, error) {
	var peer mcp.Peer
	if caller.Peer != nil {
		peer = &askedPeer{caller.Peer, p, caller, record}
	}
	p.relay.noteCaller(caller, record.Server)
	return p.callInstance(ctx, caller, server, method, params, peer)
}

func (a *askedPeer) Request(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
	answer, err := a.Peer.Request(ctx, method, params)
	if err != nil {
		return nil, err
	}
	server := a.proxy.visibleServer(a.caller, a.record.Server)
	if server == nil {
		return nil, errWithdrawn
	}
	if tool := server.Tool(a.record.Tool); tool != nil && !a.proxy.offers(a.caller, server, tool) {
		return nil, errWithdrawn
	}
	return answer, nil
}

package clients

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"mcpproxy/core/api"
	"mcpproxy/core/base/textfile"
	"mcpproxy/core/config"
)

// PlanDisconnect plans to take MCPProxy out of a client, revoke its token, and give back the servers that were moved.
func PlanDisconnect(ctx context.Context, core *api.Client, id ID) (*Plan, error) {
	p, err := newPlan(ctx, core, id)
	if err != nil {
		return nil, err
	}
	u, err := p.planUndo(ctx)
	if err != nil {
		return nil, err
	}
	if !bytes.Equal(u.before, u.after) {
		p.step("Remove the entry %q from %s, after a backup.", ourEntry, p.Path)
	}
	for _, m := range u.book.Clients[p.Client.ID].Moved {
		if slices.Contains(u.returned, m) {
			p.step("Give %q back to %s.", m.Key, p.Client.Name)
		} else {
			p.warn("%s has another %q by now, so the one that was moved stays in MCPProxy as %q", p.Client.Name, m.Key, m.Server)
		}
	}
	for _, name := range u.servers {
		p.step("Remove %q from MCPProxy, where the move put it.", name)
	}
	if u.hasToken {
		p.step("Revoke the token %q.", p.Client.ID)
	}
	p.apply = p.applyDisconnect
	return p, p.preview(u.before, u.after)
}

type undo struct {
	book          *ledger
	before, after []byte
	// returned are the moved servers that the client gets back.
	returned []moved
	// servers are to be removed from our config.
	servers  []string
	hasToken bool
}

func (p *Plan) planUndo(ctx context.Context) (u undo, err error) {
	if u.book, err = readLedger(p.dir); err != nil {
		return u, err
	}
	if u.before, _, err = p.read(); err != nil {
		return u, err
	}
	if u.after, u.returned, err = p.restore(u.before, u.book.Clients[p.Client.ID]); err != nil {
		return u, fmt.Errorf("%s: %w", p.Path, err)
	}
	u.servers = p.leftovers(u.book, u.returned)
	u.hasToken, err = hasToken(ctx, p.core, p.Client.ID)
	return u, err
}

// restore returns the client's file without our entry and with its own servers. A file that nobody
// has touched since comes back exactly as it was; any other keeps what was changed in it.
func (p *Plan) restore(doc []byte, c connection) (_ []byte, returned []moved, err error) {
	if c.Digest == digest(doc) {
		if backup, err := textfile.Read(c.Backup); err == nil && digest(backup) == c.BackupDigest {
			doc = backup
		}
	}
	syntax := p.Client.syntax()
	doc, err = p.Client.editServers(doc, func(doc []byte) ([]byte, error) {
		for _, m := range c.Moved {
			_, newer, err := syntax.cut(doc, m.Key)
			if err == nil && newer == "" {
				doc, err = syntax.put(doc, m.Key, m.Entry)
			}
			if err != nil {
				return nil, err
			}
			if newer == "" || slices.Equal(strings.Fields(newer), strings.Fields(m.Entry)) {
				returned = append(returned, m)
			}
		}
		doc, _, err := syntax.cut(doc, ourEntry)
		return doc, err
	})
	return doc, returned, err
}

// leftovers are the returned servers that a move added, that nobody has edited since, and that no other client gave up.
func (p *Plan) leftovers(book *ledger, returned []moved) (names []string) {
	ours, err := config.LoadOrDefaults(p.configPath)
	if err != nil {
		return nil // A broken config is not edited, and must not keep a client from its servers.
	}
	needed := map[string]bool{}
	for id, c := range book.Clients {
		for _, m := range c.Moved {
			needed[m.Server] = needed[m.Server] || id != p.Client.ID
		}
	}
	for _, m := range returned {
		if s, found := ours.Server(m.Server); found && !needed[m.Server] && book.Added[m.Server] == fingerprint(s) {
			names, needed[m.Server] = append(names, m.Server), true
		}
	}
	return names
}

// applyDisconnect forgets the connection last, so that running it again finishes what a failure left.
func (p *Plan) applyDisconnect(ctx context.Context) error {
	u, err := p.planUndo(ctx)
	if err != nil {
		return err
	}
	if !bytes.Equal(u.before, u.after) {
		if err := p.backUp(); err != nil {
			return err
		}
		if err := textfile.Replace(p.Path, u.after); err != nil {
			return err
		}
	}
	if u.hasToken {
		if err := p.core.RevokeToken(ctx, string(p.Client.ID)); err != nil {
			return err
		}
	}
	for _, name := range u.servers {
		if err := p.core.RemoveServer(ctx, name); err != nil {
			return err
		}
		delete(u.book.Added, name)
	}
	delete(u.book.Clients, p.Client.ID)
	return u.book.save()
}

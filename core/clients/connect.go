package clients

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"mcpproxy/core/api"
	"mcpproxy/core/base/textfile"
	"mcpproxy/core/config"
	"mcpproxy/core/redact"
	"mcpproxy/core/secrets"
)

// ConnectOptions choose how a client is connected.
type ConnectOptions struct {
	// Move puts the client's servers into our config and takes them out of its own.
	Move bool
	// Stdio has the client start `mcpproxy stdio` in place of using HTTP. Claude Desktop always does.
	Stdio bool
}

// PlanConnect plans to give a client a token of its own and an entry for MCPProxy.
func PlanConnect(ctx context.Context, core *api.Client, id ID, options ConnectOptions) (*Plan, error) {
	p, err := newPlan(ctx, core, id)
	if err != nil {
		return nil, err
	}
	before, src, err := p.read()
	if err != nil {
		return nil, err
	}
	// Connecting needs nothing from our config, so it works while that is broken.
	move, stays, err := p.planMove(src, func(sourceEntry) bool { return true })
	if err != nil && options.Move {
		return nil, err
	}
	agreed := map[string]string{}
	p.step("Give %s a token of its own, named %q.", p.Client.Name, p.Client.ID)
	p.step("Write the entry %q in %s, after a backup.", ourEntry, p.Path)
	for _, s := range move.Servers {
		key := s.origins[0].key
		if p.Movable = append(p.Movable, key); options.Move {
			agreed[key] = string(src.root.Get(p.Client.serversKey, key).JSON())
		}
	}
	if options.Move {
		p.describeMove(move, stays)
	} else {
		move.Servers = nil
	}
	after, _, err := p.edit(before, move, redact.Mask, options.Stdio)
	if err != nil {
		return nil, err
	}
	if !p.running && !options.Stdio && p.Client.ID != ClaudeDesktop {
		p.warn("MCPProxy is not running; start the tray app or `mcpproxy serve` before you use %s", p.Client.Name)
	}
	if src.turnsOff(ourEntry, nil) {
		p.warn("%v", errTurnedOff)
	}
	p.apply = func(ctx context.Context) error { return p.applyConnect(ctx, agreed, options.Stdio) }
	return p, p.preview(before, after)
}

var errTurnedOff = fmt.Errorf("the file's list of allowed or excluded servers turns %q off; allow it there", ourEntry)

// planMove returns the import of those of the client's servers that would work as well behind the proxy,
// and why the others stay.
func (p *Plan) planMove(src *source, wanted func(sourceEntry) bool) (move *Import, stays []string, err error) {
	if move, err = newImport(p.configPath); err != nil {
		return new(Import), nil, err
	}
	move.listen = p.listen
	list := src.root.Get(p.Client.serversKey)
	for _, entry := range src.entries() {
		if list.Get(entry.node.Key) != entry.node || entry.node.Key == ourEntry || !wanted(entry) {
			continue
		}
		c, err := src.translate(entry)
		if err == nil {
			err = p.checkMovable(move, c)
		}
		if err != nil {
			stays = append(stays, fmt.Sprintf("%q stays in %s: %v", c.key, p.Client.Name, err))
			continue
		}
		move.add(c)
	}
	move.describe()
	return move, stays, nil
}

func (p *Plan) checkMovable(move *Import, c *candidate) error {
	twin, _ := move.duplicateOf(c)
	switch {
	case isProxy(c.Server, move.listen):
		return errors.New("it leads to MCPProxy too, so you may want to remove it")
	case c.src.turnsOff(ourEntry, nil):
		return errors.New("the client could not reach it behind the proxy")
	case c.incomplete:
		return errors.New(strings.Join(c.warnings, "; "))
	case !c.Enabled:
		return errors.New("it is disabled")
	case twin != nil && (!twin.config.Enabled || twin.config.Quarantined || twin.config.Problem != ""):
		return fmt.Errorf("MCPProxy has it as %q, which is not allowed to start", twin.config.Name)
	}
	_, err := c.Expand(secrets.Open(p.dir).Get)
	return err
}

func (p *Plan) describeMove(move *Import, stays []string) {
	var remote []string
	for _, s := range move.Servers {
		runs := s.URL
		if s.config.Transport() == config.Stdio {
			runs = strings.Join(append([]string{s.Command}, s.Args...), " ")
		} else if len(s.Headers) == 0 {
			remote = append(remote, s.Name)
		}
		p.step("Move %q behind the proxy: %s", s.origins[0].key, runs)
		if bytes.Contains(s.origins[0].Entry(), []byte("${env:")) {
			p.warn("%q needs variables of the environment, which MCPProxy lacks when a desktop icon starts it; `mcpproxy secrets set` avoids that", s.Name)
		}
	}
	if len(move.Servers) > 0 {
		p.warn("every connected client can use a moved server, and permissions that %s keeps for its tools outside this file no longer apply", p.Client.Name)
	}
	p.Warnings = slices.Concat(p.Warnings, move.Warnings, stays)
	if len(remote) > 0 {
		p.warn("sign-ins do not move; if %s asks for one, run `mcpproxy auth login` with its name", strings.Join(remote, " or "))
	}
}

// edit returns the client's file with our entry and without the servers that move.
func (p *Plan) edit(doc []byte, move *Import, token string, stdio bool) (_ []byte, taken []moved, err error) {
	doc, err = p.Client.editServers(doc, func(doc []byte) ([]byte, error) {
		doc, err := p.connect(p.Client, doc, token, stdio)
		for _, s := range move.Servers {
			if err == nil {
				m := moved{Key: s.origins[0].key, Server: s.Name}
				doc, m.Entry, err = p.Client.syntax().cut(doc, m.Key)
				taken = append(taken, m)
			}
		}
		return doc, err
	})
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", p.Path, err)
	}
	return doc, taken, nil
}

// applyConnect writes the client's file last, so that a failure on the way takes no server from it.
// Only entries that are still as they were shown are moved.
func (p *Plan) applyConnect(ctx context.Context, agreed map[string]string, stdio bool) error {
	book, err := readLedger(p.dir)
	if err != nil {
		return err
	}
	_, src, err := p.read()
	if err != nil {
		return err
	}
	move, _, err := p.planMove(src, func(e sourceEntry) bool { return agreed[e.node.Key] == string(e.node.JSON()) })
	if err != nil && len(agreed) > 0 {
		return err
	}
	// A folder that takes no backup must show before the old token stops working.
	if err := p.backUp(); err != nil {
		return err
	}
	if err := move.Apply(ctx, p.core); err != nil {
		return err
	}
	token, err := renewToken(ctx, p.core, p.Client.ID)
	if err != nil {
		return err
	}
	before, _, err := p.read()
	if err != nil {
		return err
	}
	after, taken, err := p.edit(before, move, token.Secret, stdio)
	if err != nil {
		return err
	}
	book.noteConnect(p, before, after, taken, move)
	if err := book.save(); err != nil {
		return err
	}
	return textfile.Replace(p.Path, after)
}

func (l *ledger) noteConnect(p *Plan, before, after []byte, taken []moved, move *Import) {
	c, wasConnected := l.Clients[p.Client.ID]
	if !wasConnected {
		c.Backup, c.BackupDigest = p.Backup, digest(before)
	} else if c.Digest != digest(before) {
		c.Backup = ""
	}
	c.Moved = slices.DeleteFunc(c.Moved, func(old moved) bool {
		return slices.ContainsFunc(taken, func(m moved) bool { return m.Key == old.Key })
	})
	c.Digest, c.Moved = digest(after), append(c.Moved, taken...)
	l.Clients[p.Client.ID] = c
	for _, s := range move.Servers {
		if s.Action == Add {
			l.Added[s.Name] = fingerprint(s.config)
		}
	}
}

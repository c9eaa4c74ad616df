package clients

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"mcpproxy/core/api"
	"mcpproxy/core/base/textfile"
	"mcpproxy/core/config"
)

// Plan is a change to one client, for a person to see before it is made.
type Plan struct {
	Client Client `json:"client"`
	Path   string `json:"path"`
	// Steps say what Apply does. There are none when there is nothing to do.
	Steps    []string `json:"steps"`
	Warnings []string `json:"warnings,omitempty"`
	// Diff has the entries that the client's file loses and gains, with secrets masked.
	Diff string `json:"diff"`
	// Movable names the client's servers that can go behind the proxy, whether or not this plan moves them.
	Movable []string `json:"movable,omitempty"`
	// Backup is the path of the copy of the file, once Apply has made it.
	Backup string `json:"backup,omitempty"`

	core *api.Client
	address
	apply func(context.Context) error
}

// Apply makes the change. It reads the file anew, because a running client may have saved it meanwhile.
// Plans take turns, also across processes, since each rewrites the ledger.
func (p *Plan) Apply(ctx context.Context) error {
	lock := flock.New(p.dir.Join(ledgerName + ".lock"))
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	return p.apply(ctx)
}

func newPlan(ctx context.Context, core *api.Client, id ID) (p *Plan, err error) {
	p = &Plan{core: core, Steps: []string{}}
	if p.Client, err = find(id); err != nil {
		return nil, err
	}
	if p.Path, err = p.Client.userFile(); err != nil {
		return nil, err
	}
	// Finding this out later would leave the client with a token that was replaced.
	if file, err := os.OpenFile(p.Path, os.O_WRONLY, 0); err == nil {
		file.Close()
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; make the file writable, or edit it by hand: `mcpproxy connect --print %s` gives an entry, and `mcpproxy token revoke` ends its access", err, p.Client.ID)
	}
	p.address, err = locate(ctx, core)
	return p, err
}

func (p *Plan) step(format string, args ...any) {
	p.Steps = append(p.Steps, fmt.Sprintf(format, args...))
}

func (p *Plan) warn(format string, args ...any) {
	p.Warnings = append(p.Warnings, fmt.Sprintf(format, args...))
}

// read returns the client's file, which is empty if there is none. A broken file is an error, and so never saved over.
func (p *Plan) read() ([]byte, *source, error) {
	text, err := textfile.Read(p.Path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}
	src, err := parseSource(p.Path, text, p.Client.ID)
	return text, src, err
}

// backUp copies the client's file, byte for byte, to a private file beside it.
func (p *Plan) backUp() error {
	content, err := os.ReadFile(p.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	path := freeName(p.Path+".bak."+time.Now().Format("20060102-150405"), exists)
	if err := textfile.Replace(path, content); err != nil {
		return fmt.Errorf("making a backup: %w", err)
	}
	p.Backup = path
	return nil
}

// preview sets Diff. It shows whole entries and nothing around them, as the rest of the file
// may hold secrets that no rule would know.
func (p *Plan) preview(before, after []byte) error {
	old, oldErr := parseSource(p.Path, before, p.Client.ID)
	next, nextErr := parseSource(p.Path, after, p.Client.ID)
	if err := cmp.Or(oldErr, nextErr); err != nil {
		return err
	}
	removed, removedErr := p.showEntries("-", old, next)
	added, addedErr := p.showEntries("+", next, old)
	if removed+added != "" {
		p.Diff = fmt.Sprintf("--- %[1]s\n+++ %[1]s\n%s%s", p.Path, removed, added)
	}
	return cmp.Or(removedErr, addedErr)
}

// showEntries writes the entries of src that other lacks, masked, with a sign before each line.
func (p *Plan) showEntries(sign string, src, other *source) (string, error) {
	var shown strings.Builder
	others := other.root.Get(p.Client.serversKey)
	for _, entry := range src.root.Get(p.Client.serversKey).Children() {
		if bytes.Equal(entry.JSON(), others.Get(entry.Key).JSON()) {
			continue
		}
		text, err := p.Client.syntax().show(entry.Key, config.MaskEntry(entry))
		if err != nil {
			return "", err
		}
		for line := range strings.Lines(text) {
			shown.WriteString(sign + line)
		}
	}
	return shown.String(), nil
}

// freeName returns name, with a number if it is taken.
func freeName(name string, taken func(string) bool) string {
	free := name
	for n := 2; taken(free); n++ {
		free = fmt.Sprintf("%s-%d", name, n)
	}
	return free
}

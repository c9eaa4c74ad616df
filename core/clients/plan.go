package clients

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/aymanbagabas/go-udiff"

	"mcpproxy/core/api"
	"mcpproxy/core/redact"
	"mcpproxy/core/textfile"
)

// Plan is a change to one client, for a person to see before it is made.
type Plan struct {
	Client Client `json:"client"`
	Path   string `json:"path"`
	// Steps say what Apply does. There are none when there is nothing to do.
	Steps    []string `json:"steps"`
	Warnings []string `json:"warnings,omitempty"`
	// Diff is the change to the client's file, with secrets masked.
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
func (p *Plan) Apply(ctx context.Context) error { return p.apply(ctx) }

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
		return nil, fmt.Errorf("%w; `mcpproxy connect --print %s` gives the entry to add by hand", err, p.Client.ID)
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

// longestShownLine keeps a file that is all on one line from filling the screen.
const longestShownLine = 400

// preview sets Diff.
func (p *Plan) preview(before, after []byte) {
	redactor := redact.New()
	for _, text := range [][]byte{before, after} {
		if src, err := parseSource(p.Path, text, p.Client.ID); err == nil {
			for _, entry := range src.entries() {
				c, _ := src.translate(entry) // Whatever could be read of a faulty entry is masked too.
				redactor.Add(c.Secrets()...)
			}
		}
	}
	diff, _ := redactor.Text(udiff.Unified(p.Path, p.Path, string(before), string(after)))
	var shown strings.Builder
	for line := range strings.Lines(diff) {
		if line = strings.TrimRight(line, "\r\n"); len(line) > longestShownLine {
			line = strings.ToValidUTF8(line[:longestShownLine/2]+" … "+line[len(line)-longestShownLine/2:], "")
		}
		shown.WriteString(line + "\n")
	}
	p.Diff = shown.String()
}

// freeName returns name, with a number if it is taken.
func freeName(name string, taken func(string) bool) string {
	free := name
	for n := 2; taken(free); n++ {
		free = fmt.Sprintf("%s-%d", name, n)
	}
	return free
}

package replay

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mcpproxy/core/activity"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/call"
	"mcpproxy/core/catalog"
	"mcpproxy/core/pipeline"
)

// place is the process that would get a call. A server's name alone does not say which: clients
// give the same name to different servers, and one server may run in many folders.
type place struct {
	server *catalog.Server
	caller *pipeline.Caller
	where  string
	// doubts are the ways in which it may not be the process that got the original.
	doubts   []string
	isShared bool
	// client and session are those whose wrapped server is borrowed.
	client, session string
	// dir is where a new process starts.
	dir string
}

// obstacle says why there is no place, and what to do about it.
type obstacle string

func (o obstacle) Error() string { return string(o) }

func obstaclef(format string, args ...any) (place, error) {
	return place{}, obstacle(fmt.Sprintf(format, args...))
}

const ownerOnly = "Only the owner can make a call in a client's own process or folder."

func (c *Call) placeToTry() (place, error) {
	name := c.Plan.Server
	server := c.options.Catalog.Snapshot().Server(name)
	switch {
	case server != nil && server.IsWrapped() && c.options.Person.Principal.IsOwner():
	case server != nil && server.Config.PerSession:
		return c.ownProcess(call.Process{})
	default:
		return c.shared()
	}
	clients := slices.DeleteFunc(c.options.Borrowable(), func(client *pipeline.Caller) bool { return client.Wrapped.Server().Config.Name != name })
	if len(clients) == 0 {
		return obstaclef("Only %s can start %s, and is not running it. Open %[1]s, and try again.", server.Config.Wraps.Client, name)
	}
	p := c.borrow(clients[0])
	if len(clients) > 1 {
		p.doubts = []string{fmt.Sprintf("%s has %d processes of %s. %s", p.client, len(clients), name, p.where)}
	}
	return p, nil
}

func (c *Call) placeOfRow(ctx context.Context) (p place, err error) {
	var metadata activity.Call
	_ = json.Unmarshal(c.row.Metadata, &metadata) // An imported row may have another shape, and had a shared server.
	switch process := *cmp.Or(metadata.Process, new(call.Process)); process.Kind {
	case call.WrappedProcess:
		p, err = c.wrappedLike(c.row, process.Client)
		if err == nil && len(p.caller.RootFolders) > 0 && !slices.Contains(process.Roots, p.caller.RootFolders[0]) {
			p.doubts = append(p.doubts, fmt.Sprintf("Since the original, %s has given the server the root %s.", p.client, p.caller.RootFolders[0]))
		}
		return p, err
	case call.SessionProcess:
		p, err = c.ownProcess(process)
	case call.RootsProcess:
		p, err = c.shared()
		p.isShared, p.doubts = false, append(p.doubts, fmt.Sprintf("The original went to a process that had its client's roots%s; this goes to the shared one, which does not.", inFolders(process.Roots...)))
	default:
		if p, err = c.shared(); c.row.PayloadState == activity.PayloadLost {
			p.doubts = append(p.doubts, "The row was rebuilt after a crash, and does not say which process got the original. "+p.where)
		}
	}
	if err != nil {
		return place{}, err
	}
	changed, err := c.changedSince(ctx, c.row)
	if changed != "" {
		p.doubts = append(p.doubts, fmt.Sprintf("Since the original, %s has %s, so it may be another server now.", c.row.ServerName, changed))
	}
	return p, err
}

func (c *Call) shared() (place, error) {
	p := place{caller: &pipeline.Caller{Actor: c.options.Person, WholeResults: true}, isShared: true}
	if p.server = c.options.Pipeline.View(p.caller).Server(c.Plan.Server); p.server == nil {
		return obstaclef("MCPProxy has no server named %q of its own that you may call; `mcpproxy upstream list` shows the servers.", c.Plan.Server)
	}
	if p.where = fmt.Sprintf("It goes to %s, as MCPProxy runs it for every client.", c.Plan.Server); p.server.Config.PerSession {
		p.doubts = []string{c.Plan.Server + " has had per_session turned on since the original."}
	}
	return p, nil
}

// ownProcess starts one for this call alone, so that no client's session is touched.
func (c *Call) ownProcess(like call.Process) (place, error) {
	p, err := c.shared()
	switch {
	case err != nil:
		return p, err
	case !p.server.Config.PerSession:
		p.doubts = []string{fmt.Sprintf("The original had a process of its own%s, but %s is now shared.", inFolders(like.Dir), c.Plan.Server)}
		return p, nil
	case !c.options.Person.Principal.IsOwner() && (like.Dir != "" || like.Roots != nil):
		return obstaclef(ownerOnly)
	}
	if _, err := os.Stat(like.Dir); like.Dir != "" && err != nil {
		return obstaclef("The original ran in %s, which is not there now. Put the folder back, and try again.", like.Dir)
	}
	p.isShared, p.dir, p.caller.Bridge, p.doubts = false, like.Dir, rand.Text(), nil
	p.where = fmt.Sprintf("It goes to a new process of %s%s.", c.Plan.Server, inFolders(like.Dir))
	if like.Roots != nil {
		p.caller.RootFolders, p.caller.Roots = like.Roots, func(context.Context) json.RawMessage { return rootsAnswer(like.Roots) }
		p.where += " Its roots are the original's: " + strings.Join(like.Roots, ", ") + "."
	}
	if c.row != nil {
		p.caller.Origin.Project = c.row.Project
		p.doubts = []string{p.where + " It has neither the client's variables nor what the session's earlier calls left in it."}
	}
	return p, nil
}

func rootsAnswer(folders []string) json.RawMessage {
	var roots []map[string]string
	for _, folder := range folders {
		address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(folder), "/")}
		roots = append(roots, map[string]string{"uri": address.String()})
	}
	return rawjson.Set(nil, "roots", rawjson.Marshal(roots))
}

// wrappedLike finds the process that got a row's call, or else the same client's in the same project.
func (c *Call) wrappedLike(row *activity.Record, name string) (place, error) {
	if !c.options.Person.Principal.IsOwner() {
		return obstaclef(ownerOnly)
	}
	var alike *pipeline.Caller
	var elsewhere []string
	for _, client := range c.options.Borrowable() {
		switch wraps := client.Wrapped.Server().Config.Wraps; {
		case wraps.Server != row.ServerName || wraps.Client != name:
		case client.SessionID == row.SessionID && client.Project() == row.Project:
			return c.borrow(client), nil
		case client.Project() == row.Project:
			alike = client
		default:
			elsewhere = append(elsewhere, client.Project())
		}
	}
	switch {
	case alike != nil:
		p := c.borrow(alike)
		p.doubts = []string{"The process that got the original has ended. " + p.where}
		return p, nil
	case elsewhere != nil:
		return obstaclef("%s is running %s only%s, and the original ran%s. Open %[1]s there, and try again.", name, row.ServerName, cmp.Or(inFolders(elsewhere...), " elsewhere"), cmp.Or(inFolders(row.Project), " in no known folder"))
	}
	return obstaclef("Only %s can start %s, and is not running it. Open %[1]s%[3]s, and try again.", name, row.ServerName, inFolders(row.Project))
}

func (c *Call) borrow(client *pipeline.Caller) place {
	p := place{server: client.Wrapped.Server(), session: client.SessionID}
	p.caller = &pipeline.Caller{Actor: c.options.Person, Wrapped: client.Wrapped, Roots: client.Roots, RootFolders: client.RootFolders, WholeResults: true}
	settings := p.server.Config
	p.client, p.caller.Origin.Project, p.caller.SessionID = settings.Wraps.Client, client.Project(), client.SessionID
	p.where = fmt.Sprintf("It goes to the %s that %s is running now%s.", settings.Wraps.Server, p.client, inFolders(client.Project()))
	return p
}

func inFolders(folders ...string) string {
	if folders = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(folders))), func(f string) bool { return f == "" }); len(folders) == 0 {
		return ""
	}
	return " in " + strings.Join(folders, ", ")
}

// launchFields decide which server a name stands for.
var launchFields = []string{"command", "args", "env", "working_dir", "url", "headers", "oauth", "protocol"}

// changedSince says how a configured server has changed since a row, or is empty.
func (c *Call) changedSince(ctx context.Context, row *activity.Record) (string, error) {
	filter := activity.Filter{Types: []activity.Type{activity.TypeConfigChange}, Server: row.ServerName, Start: row.Timestamp}
	page, err := c.options.WholeLog.Query(ctx, activity.Query{Filter: filter, Limit: activity.MaxLimit, ExcludePayloads: true})
	for _, changed := range page.Activities {
		var change activity.ConfigChange
		_ = json.Unmarshal(changed.Metadata, &change)
		if change.Action == activity.ServerAdded {
			return "been added anew", nil
		}
		for _, field := range change.ChangedFields {
			if name, _, _ := strings.Cut(field, "."); slices.Contains(launchFields, name) {
				return fmt.Sprintf("had its %s changed", name), nil
			}
		}
	}
	return "", err
}

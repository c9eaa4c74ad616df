package clients

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/call"
	"mcpproxy/core/config"
	"mcpproxy/core/mcp"
	"mcpproxy/core/redact"
	"mcpproxy/core/secrets"
	"mcpproxy/core/upstream"
)

// A trial finds out what only the server can say. None is made before the person has agreed.
type trial struct {
	entry sourceEntry
	// moved is set for a server that is about to move.
	moved *candidate
	// knockOnly asks a local server no more than whether it wants a sign-in.
	knockOnly bool
}

var errOffersMore = errors.New("which only a wrapped server can offer")

const (
	// trialTime is for a server whose entry does not allow more. It has room for a first install.
	trialTime = 3 * time.Minute
	knockTime = 3 * time.Second
)

// try makes a draft's trials at once. A server that passes has a nil finding.
func (c *connecting) try(ctx context.Context, d *draft) map[string]error {
	results := make([]error, len(d.trials))
	var running sync.WaitGroup
	for i, t := range d.trials {
		server, err := t.moved, error(nil)
		if server == nil && !t.knockOnly {
			server, err = d.copied.translate(t.entry)
		}
		running.Go(func() {
			switch {
			case t.knockOnly:
				results[i] = knock(ctx, urlOf(t.entry.node).Text())
			case err != nil:
				results[i] = err
			default:
				results[i] = c.start(ctx, server.Server)
			}
		})
	}
	running.Wait()
	findings := map[string]error{}
	for i, t := range d.trials {
		entry := d.copied.unwrapped(t.entry.node)
		if errors.Is(results[i], errSignIn) && d.copied.hasCredential(entry) {
			results[i] = errors.New("it refused the credential in its entry for the check")
		} else if errors.Is(results[i], errSignIn) {
			c.book.SignIns = append(c.book.SignIns, digest([]byte(urlOf(entry).Text())))
		}
		findings[t.entry.id()] = cmp.Or(findings[t.entry.id()], results[i])
	}
	c.book.SignIns = slices.Compact(slices.Sorted(slices.Values(c.book.SignIns)))
	return findings
}

// knock returns errSignIn if a server turns away a request without a credential. One that is down passes.
func knock(ctx context.Context, address string) error {
	ctx, cancel := context.WithTimeout(ctx, knockTime)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil
	}
	response, err := new(http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return nil
	}
	if response.Body.Close(); response.StatusCode == http.StatusUnauthorized {
		return errSignIn
	}
	return nil
}

// start runs a server as the core would, and says what it has beside tools.
func (c *connecting) start(ctx context.Context, settings config.Server) error {
	logs, err := os.MkdirTemp("", "mcpproxy-trial-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(logs)
	ctx, cancel := context.WithTimeout(ctx, max(trialTime, settings.InitTimeout))
	defer cancel()
	pool := upstream.NewPool(upstream.Options{LogDir: logs, Redactor: redact.New(), Secrets: secrets.Open(c.dir)})
	defer pool.Close()
	settings.PerSession = false
	pool.Apply([]config.Server{settings})
	server := pool.Get(settings.Name)
	if server == nil || server.Await(ctx) != nil {
		return errors.New("it did not start in time for the check")
	}
	switch status := server.Status(); status.State {
	case call.ServerReady:
	case call.ServerNeedsSignIn:
		return errSignIn
	default:
		return fmt.Errorf("it could not be started for the check: %s", status.LastError)
	}
	more, err := moreThanTools(ctx, server)
	if c.Shared && settings.Transport() == config.Stdio && server.UsesRoots() {
		more = append(more, "a use for the client's roots")
	}
	if err == nil && len(more) > 0 {
		err = fmt.Errorf("it has %s, %w", strings.Join(more, " and "), errOffersMore)
	}
	return err
}

// moreThanTools goes by the server's lists, since many declare what they do not have.
func moreThanTools(ctx context.Context, server *upstream.Server) (more []string, err error) {
	for _, list := range []struct{ capability, method, member, name string }{
		{"prompts", "prompts/list", "prompts", "prompts"},
		{"resources", "resources/list", "resources", "resources"},
		{"resources", "resources/templates/list", "resourceTemplates", "resource templates"},
	} {
		if rawjson.Get(server.Hello().Capabilities, list.capability) == nil {
			continue
		}
		result, err := server.Call(ctx, list.method, json.RawMessage("{}"), nil)
		if refusal, ok := errors.AsType[*mcp.Error](err); ok && refusal.Code == mcp.CodeMethodNotFound {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("it did not list its %s for the check: %w", list.name, err)
		}
		if bytes.ContainsRune(rawjson.Get(result, list.member), '{') || len(rawjson.Get(result, "nextCursor")) > len("null") {
			more = append(more, list.name)
		}
	}
	for _, tool := range server.Tools() {
		if bytes.Contains(rawjson.Get(tool, "_meta"), []byte(`"ui://`)) {
			return append(more, "Apps"), nil
		}
	}
	return more, nil
}

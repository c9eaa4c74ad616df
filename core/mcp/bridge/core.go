package bridge

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"mcpproxy/core/api"
	"mcpproxy/core/base/origin"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/base/wait"
	"mcpproxy/core/mcp"
)

// restartTime is how long a core that was there before is given to come back, so that the
// bridge does not take the place of the service manager that is restarting it.
const restartTime = 2 * time.Second

const outcomeUnknown = "The request may or may not have been carried out, and was not sent again; check before repeating it"

// ErrCutOff means that the core went away with a request unanswered.
var ErrCutOff = errors.New("MCPProxy stopped before it answered. " + outcomeUnknown)

// startError says why there is no core.
type startError struct{ error }

type Options struct {
	Core *api.Client
	// StartCore returns once a core answers. It is called when a request finds none.
	StartCore func(context.Context) error
	// Server selects /mcp/s/NAME in place of /mcp.
	Server string
	// ClientName replaces the name that the client gives itself.
	ClientName string
	// Dir and Env are where the client would have run its servers.
	Dir string
	Env []string
}

// Run relays between a client and the core until ctx is done, or in has ended and its requests have their answers.
func Run(ctx context.Context, in io.Reader, out io.Writer, options Options) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c := &coreEndpoint{Options: options, id: rand.Text(), origin: origin.Here("").Header(), path: "/mcp", lifetime: ctx}
	if options.Server != "" {
		c.path = "/mcp/s/" + url.PathEscape(options.Server)
	}
	return run(ctx, in, out, &link{endpoint: c, core: c, cutOff: ErrCutOff})
}

// coreEndpoint is the core, on its local socket.
type coreEndpoint struct {
	Options
	path string
	// id tells this client from others with the same name and token.
	id     string
	origin string
	// starting is held by the one request that starts the core.
	starting sync.Mutex
	// reached says that a core has answered at some time.
	reached atomic.Bool

	lifetime context.Context
	// introduced says that the present core knows where this bridge runs. introducing is held while it is told.
	introduced  atomic.Bool
	introducing sync.Mutex
}

func (c *coreEndpoint) do(ctx context.Context, method string, _ *url.URL, header http.Header, body []byte) (*http.Response, error) {
	if err := c.introduce(); err != nil {
		return nil, err
	}
	setIfAny(header, api.ClientHeader, url.QueryEscape(c.ClientName))
	header.Set(mcp.HeaderBridge, c.id)
	header.Set(mcp.HeaderOrigin, c.origin)
	response, err := c.Core.Do(ctx, method, c.path, header, bytes.NewReader(body))
	if errors.Is(err, api.ErrNotRunning) {
		return nil, err
	} else if err != nil {
		return nil, ErrCutOff
	}
	c.reached.Store(true)
	return response, nil
}

// introduce tells each core where this bridge runs. It fails only if there is none: the request itself will meet any refusal.
func (c *coreEndpoint) introduce() error {
	c.introducing.Lock()
	defer c.introducing.Unlock()
	if c.introduced.Load() {
		return nil
	}
	open, err := c.Core.OpenBridge(c.lifetime, api.Bridge{ID: c.id, Dir: c.Dir, Env: c.Env})
	if errors.Is(err, api.ErrNotRunning) {
		return err
	}
	if c.introduced.Store(err == nil); err == nil {
		go func() {
			defer c.introduced.Store(false)
			defer open.Close()
			_, _ = io.Copy(io.Discard, open)
		}()
	}
	return nil
}

func (c *coreEndpoint) explain(f *refused, _ *request) error {
	if f.answer != nil {
		return f.answer
	}
	return fmt.Errorf("MCPProxy refused: %s", cmp.Or(rawjson.GetString(f.body, "error"), f.statusText()))
}

// ensure returns once a core answers.
func (c *coreEndpoint) ensure(ctx context.Context) error {
	deadline := time.Now().Add(restartTime)
	c.starting.Lock()
	defer c.starting.Unlock()
	for {
		response, err := c.Core.Do(ctx, http.MethodGet, "/healthz", nil, nil)
		if err == nil {
			return response.Body.Close()
		} else if ctx.Err() != nil {
			return err
		}
		if !c.reached.Load() || time.Now().After(deadline) {
			break
		}
		wait.For(ctx, 50*time.Millisecond)
	}
	if err := c.StartCore(ctx); err != nil {
		return startError{err}
	}
	return nil
}

// listenToCore keeps a stateless client's subscriptions/listen open across restarts of the core.
func (l *link) listenToCore(ctx context.Context, r *request) error {
	var acknowledged bool
	var refusal error
	attempt := func(s *session) error {
		response, err := l.send(ctx, http.MethodPost, s, r, nil)
		if err != nil {
			return err
		}
		eachMessage(response, mcp.NewEventReader(response.Body), func(data []byte, _ error) {
			switch m, _ := mcp.Parse(data); {
			case m.Error != nil:
				refusal = m.Error
			case m.Method == mcp.NotifyListening && acknowledged:
				var granted mcp.Interests
				_ = json.Unmarshal(rawjson.Get(m.Params, "notifications"), &granted)
				for _, method := range granted.ListChanges() {
					l.out.send(mcp.Message{Method: method, Params: rawjson.Without(m.Params, "notifications")})
				}
			case m.Method != "":
				acknowledged = true
				l.out.line(data)
			}
		})
		return cmp.Or(refusal, ErrCutOff)
	}
	err := l.persist(ctx, attempt)
	if acknowledged {
		reconnecting.Repeat(ctx, func() bool {
			refusal = nil
			err = attempt(l.current())
			return refusal != nil || l.isTransient(err)
		})
	}
	return err
}

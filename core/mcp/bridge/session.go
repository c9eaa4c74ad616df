package bridge

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"time"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/base/wait"
	"mcpproxy/core/mcp"
)

// session is the client's session with the core, and what it takes to open an equal one.
type session struct {
	id string
	// greeting is the client's initialize request.
	greeting []byte
	// settings holds the requests that set the log level and the subscriptions.
	settings map[string][]byte
	// stopListening closes the session's listening stream.
	stopListening context.CancelFunc
}

func (l *link) sessionID() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.session.id
}

func (l *link) initialize(ctx context.Context, greeting []byte) (result json.RawMessage, err error) {
	l.renewing.Lock()
	defer l.renewing.Unlock()
	err = l.persist(ctx, func(string) (err error) {
		result, err = l.handshake(ctx, greeting, map[string][]byte{})
		return err
	})
	return result, err
}

// renew replaces a session that the core has lost, and tells the client that any list may have changed meanwhile.
func (l *link) renew(ctx context.Context, lostID string) error {
	l.renewing.Lock()
	defer l.renewing.Unlock()
	l.mu.Lock()
	lost, settings := l.session, maps.Clone(l.session.settings)
	l.mu.Unlock()
	if lost.id != lostID {
		return nil
	}
	result, err := l.handshake(ctx, lost.greeting, settings)
	if err != nil {
		return err
	}
	changes := func(list string) bool {
		return string(rawjson.Get(result, "capabilities", list, "listChanged")) == "true"
	}
	for _, method := range (mcp.Interests{Tools: changes("tools"), Prompts: changes("prompts"), Resources: changes("resources")}).ListChanges() {
		l.out.send(mcp.Message{Method: method})
	}
	return nil
}

func (l *link) handshake(ctx context.Context, greeting []byte, settings map[string][]byte) (json.RawMessage, error) {
	result, id, err := l.ask(ctx, "", greeting)
	if err != nil {
		return nil, err
	}
	for _, setting := range settings {
		// A subscription that the server now refuses should not cost the client its session.
		_, _, _ = l.ask(ctx, id, setting)
	}
	listening, stop := context.WithCancel(l.lifetime)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.session.id != "" {
		l.session.stopListening()
	}
	l.session = session{id: id, greeting: greeting, settings: settings, stopListening: stop}
	go l.keepListening(listening, id)
	return result, nil
}

// ask sends a request whose answer is not for the client.
func (l *link) ask(ctx context.Context, sessionID string, line []byte) (result json.RawMessage, newSessionID string, err error) {
	response, err := l.send(ctx, http.MethodPost, sessionID, &request{line: line})
	if err != nil {
		return nil, "", err
	}
	var last mcp.Message
	err = eachMessage(response, func(data []byte, _ bool) bool {
		last, _ = mcp.Parse(data)
		return last.Method == ""
	})
	if err == nil && last.Error != nil {
		err = last.Error
	}
	return last.Result, response.Header.Get(mcp.HeaderSession), err
}

// remember keeps a request that changed a setting of the session.
func (l *link) remember(r *request, response []byte) {
	changesSetting := r.Method == mcp.MethodSetLogLevel || r.Method == mcp.MethodSubscribe || r.Method == mcp.MethodUnsubscribe
	if !changesSetting || rawjson.Get(response, "result") == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	// The log level is kept under the empty URI.
	switch uri := rawjson.GetString(r.Params, "uri"); {
	case r.Method == mcp.MethodUnsubscribe:
		delete(l.session.settings, uri)
	case l.session.id != "":
		l.session.settings[uri] = r.line
	}
}

// keepListening passes on the notifications that belong to no request, until the session is replaced.
func (l *link) keepListening(ctx context.Context, sessionID string) {
	reconnecting.Repeat(ctx, func() bool {
		response, err := l.send(ctx, http.MethodGet, sessionID, new(request))
		switch {
		case err == nil:
			_ = eachMessage(response, func(data []byte, _ bool) bool {
				l.out.line(data)
				return false
			})
		case errors.Is(err, errSessionLost):
			_ = l.renew(ctx, sessionID)
			return true
		}
		return isTransient(err)
	})
}

// listen keeps a stateless client's subscriptions/listen open across restarts of the core.
func (l *link) listen(ctx context.Context, r *request) error {
	var acknowledged bool
	var refusal error
	attempt := func(string) error {
		response, err := l.send(ctx, http.MethodPost, "", r)
		if err != nil {
			return err
		}
		return eachMessage(response, func(data []byte, _ bool) bool {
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
			return true
		})
	}
	if err := l.persist(ctx, attempt); !acknowledged {
		return errors.Join(err, refusal)
	}
	var err error
	reconnecting.Repeat(ctx, func() bool {
		err = attempt("")
		return isTransient(err)
	})
	return err
}

// reconnecting paces streams that wait for the core. They never start it: only a client's request undoes a person's Stop.
var reconnecting = wait.Backoff{Shortest: 50 * time.Millisecond, Longest: 5 * time.Second, Steady: 5 * time.Second}

// close ends the session, so that the core need not wait for it to expire.
func (l *link) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	l.tell(ctx, http.MethodDelete, nil)
}

package upstream

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/base/wait"
	"mcpproxy/core/mcp"
)

const (
	maxToolPages = 10_000
	// Tools are listed this often in any case: not every server announces changes, and it shows that one is still there.
	relistEvery = 5 * time.Minute
	// A storm of announcements leads to one listing in this time.
	relistGap = 200 * time.Millisecond
)

// toolList is never changed once it is built.
type toolList struct {
	definitions []json.RawMessage
	byName      map[string]json.RawMessage
}

// Tools returns the definitions of the server's tools, which stay known while it is down.
// Each has a name of its own. The caller must not change them.
func (s *Server) Tools() []json.RawMessage {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tools.definitions
}

func (s *Server) Tool(name string) json.RawMessage {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tools.byName[name]
}

// listTools reads every page of the server's tools.
func (c *conn) listTools(ctx context.Context) (toolList, error) {
	select {
	case <-c.staleTools:
	default:
	}
	list := toolList{definitions: []json.RawMessage{}, byName: map[string]json.RawMessage{}}
	// Some servers have tools and declare nothing at all.
	if !c.declares("tools") && (c.declares("resources") || c.declares("prompts")) {
		return list, nil
	}
	params, size, cursors := json.RawMessage("{}"), 0, map[string]bool{}
	for range maxToolPages {
		page, err := c.request(ctx, mcp.MethodListTools, params)
		if refusal, ok := errors.AsType[*mcp.Error](err); ok {
			if !c.declares("tools") || refusal.Code == mcp.CodeMethodNotFound {
				return list, nil
			}
			return list, fmt.Errorf("it cannot list its tools: %s", refusal.Message)
		} else if err != nil {
			return list, err
		}
		if size += len(page); size > mcp.MaxMessageSize {
			return list, fmt.Errorf("its list of tools is over the limit of %d MB", mcp.MaxMessageSize>>20)
		}
		cursor, err := list.addPage(page, c.server.log)
		// Before the stateless version, servers also end the list with an empty cursor.
		if err != nil || cursor == "" || cursor == "null" || cursor == `""` && !c.stateless.Load() {
			return list, err
		}
		if cursors[cursor] {
			c.server.log.printf("the list of tools ends at a page that names an earlier one as its next")
			return list, nil
		}
		cursors[cursor], params = true, json.RawMessage(`{"cursor":`+cursor+`}`)
	}
	return list, fmt.Errorf("its list of tools is over the limit of %d pages", maxToolPages)
}

func (l *toolList) addPage(page json.RawMessage, log *serverLog) (cursor string, err error) {
	err = rawjson.EachMember(page, func(member string, value json.RawMessage) error {
		if member == "nextCursor" {
			cursor = string(value)
		}
		if member != "tools" || string(value) == "null" {
			return nil
		}
		return rawjson.EachElement(value, func(tool json.RawMessage) error {
			if name := rawjson.GetString(tool, "name"); name == "" || l.byName[name] != nil {
				log.printf("a tool was left out, because its name %q is empty or taken", name)
			} else {
				l.definitions, l.byName[name] = append(l.definitions, tool), tool
			}
			return nil
		})
	})
	if err != nil {
		err = fmt.Errorf("its list of tools cannot be read: %w", err)
	}
	return cursor, err
}

// followTools keeps the list of tools fresh until the connection or ctx ends.
func (s *Server) followTools(ctx context.Context, c *conn) {
	serving, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.life, cancel)()
	next, retry, quiet := relistEvery, firstRetry, silence{}
	for {
		select {
		case <-serving.Done():
			return
		case <-c.staleTools:
		case <-time.After(next):
		}
		began, heard := time.Now(), c.heard.Load()
		err := s.relist(serving, c)
		if hung := quiet.check(c, began, heard, err); hung != nil {
			c.abort(hung)
			return
		}
		if err == nil {
			next, retry = relistEvery, firstRetry
		} else if serving.Err() == nil {
			s.log.printf("the list of tools may be out of date: %v", err)
			next, retry = retry, min(4*retry, relistEvery)
		}
		wait.For(serving, relistGap)
	}
}

func (s *Server) relist(ctx context.Context, c *conn) error {
	listing, cancel := s.withCallTimeout(ctx)
	defer cancel()
	tools, err := c.listTools(listing)
	if err != nil || slices.EqualFunc(s.Tools(), tools.definitions, func(a, b json.RawMessage) bool { return bytes.Equal(a, b) }) {
		return err
	}
	s.update(ctx, func() { s.tools = tools })
	s.announce()
	return nil
}

// silence measures how long a server has left the listing of its tools unanswered and sent nothing else.
// That request is the probe because it is the one that the server is known to answer.
type silence struct {
	since    time.Time
	listings int
}

// check follows a listing, and returns an error once the server counts as hung.
// A server that does one thing at a time is silent during a slow write too, so it gets two listings and init_timeout.
func (q *silence) check(c *conn, began time.Time, heardBefore int64, err error) error {
	c.mu.Lock()
	waitsForPerson := len(c.questions) > 0
	c.mu.Unlock()
	if !errors.Is(err, ErrTimeout) || waitsForPerson || c.heard.Load() != heardBefore {
		*q = silence{}
		return nil
	}
	if q.listings++; q.listings == 1 {
		q.since = began
	}
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	if quiet := time.Since(q.since); q.listings >= 2 && quiet >= c.server.settings.InitTimeout {
		return fmt.Errorf("it hung: it answered nothing for %v", quiet.Round(time.Second))
	}
	return nil
}

package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"strconv"
	"time"

	"mcpproxy/core/activity"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/base/wait"
	"mcpproxy/core/mcp"
)

// The events that a stream makes itself. Package events and activity.Record.EventName name the others.
const (
	// EventStatus carries a Status. It opens every connection, so it is also the cue to fetch everything again.
	EventStatus = "status"
	EventPing   = "ping"
	// EventActivityChanged says that rows were added, removed or erased. Only RowsAsNotice sends it.
	EventActivityChanged = "activity.changed"
)

// EventRows is how a stream tells of the activity log.
type EventRows string

const (
	// RowsInFull, the default, sends each new row as an event.
	RowsInFull EventRows = "full"
	// RowsAsNotice sends only EventActivityChanged, a few times a second at most, however busy the core is.
	RowsAsNotice EventRows = "notice"
	RowsNever    EventRows = "none"
)

// EventOptions choose what a stream sends.
type EventOptions struct {
	Rows EventRows
	// Filter and ExcludePayloads apply to RowsInFull.
	Filter          activity.Filter
	ExcludePayloads bool
	// After is the Seq of the last row that the reader has. Zero starts with the next row to arrive.
	After uint64
}

type Event struct {
	Name string
	// Payload is the data of EventStatus, and the "payload" of any other event.
	Payload json.RawMessage
}

// Record returns the row that the event carries, if it carries one.
func (e Event) Record() (record activity.Record, ok bool) {
	return record, json.Unmarshal(e.Payload, &record) == nil && record.Seq > 0
}

func (e Event) Status() (status Status, ok bool) {
	return status, e.Name == EventStatus && json.Unmarshal(e.Payload, &status) == nil
}

const (
	firstReconnectDelay = 50 * time.Millisecond
	maxReconnectDelay   = time.Second
)

// Events follows the core until ctx ends or the loop is left. Each lost or failed connection yields an
// error, usually ErrNotRunning or ErrFrozen; if the loop goes on, it connects again and resumes after the last row.
func (c *Client) Events(ctx context.Context, options EventOptions) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		query := activity.Query{Filter: options.Filter, ExcludePayloads: options.ExcludePayloads}.Values()
		query.Set("rows", string(options.Rows))
		stream := eventStream{client: c, path: "/events?" + query.Encode()}
		if options.After > 0 {
			stream.lastID = strconv.FormatUint(options.After, 10)
		}
		for delay := firstReconnectDelay; ; delay = min(2*delay, maxReconnectDelay) {
			err := stream.follow(ctx, func(event Event) bool {
				delay = firstReconnectDelay
				return yield(event, nil)
			})
			if err == nil || ctx.Err() != nil || !yield(Event{}, err) || !wait.For(ctx, delay) {
				return
			}
		}
	}
}

type eventStream struct {
	client       *Client
	path, lastID string
}

// follow reads one connection. It returns nil only when handle has had enough.
func (s *eventStream) follow(ctx context.Context, handle func(Event) bool) error {
	response, err := s.client.Do(ctx, http.MethodGet, s.path, http.Header{"Last-Event-Id": {s.lastID}}, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the core answered %s to a request for its events", response.Status)
	}
	reader := mcp.NewEventReader(response.Body)
	for {
		sent, err := reader.Next()
		switch {
		case errors.Is(err, mcp.ErrTooLarge):
			s.lastID = reader.LastID // The stream resumes after it.
			return err
		case errors.Is(err, ErrFrozen):
			return err
		case err != nil:
			return ErrNotRunning
		}
		s.lastID = reader.LastID
		event := Event{sent.Name, sent.Data}
		if event.Name != EventStatus {
			event.Payload = rawjson.Get(sent.Data, "payload")
		}
		if !handle(event) {
			return nil
		}
	}
}

package mcp

import (
	"bytes"
	"errors"
	"io"
	"strconv"
	"time"
)

type Event struct {
	// Name is "message" when the stream gave none.
	Name string
	Data []byte
}

// EventReader reads a text/event-stream.
type EventReader struct {
	// LastID and Retry are the latest id and retry fields: where to resume the stream, and how soon.
	LastID string
	Retry  time.Duration

	lines   LineReader
	started bool
}

func NewEventReader(source io.Reader) *EventReader {
	return &EventReader{lines: LineReader{source: source, returnEnds: true}}
}

// Resume returns a reader of the stream that carries on from this one.
func (r *EventReader) Resume(source io.Reader) *EventReader {
	next := NewEventReader(source)
	next.LastID, next.Retry = r.LastID, r.Retry
	return next
}

// Next returns the next event that has data. The caller may keep it. An event that is too large is
// skipped: Next returns its ends, for Salvage, with ErrTooLarge, and may be called again.
// An event that the end of the stream cuts off is dropped.
func (r *EventReader) Next() (Event, error) {
	event, id := Event{Name: "message"}, r.LastID
	var tooLarge error
	for {
		line, err := r.lines.Next()
		if errors.Is(err, ErrTooLarge) {
			tooLarge = err
		} else if err != nil {
			return Event{}, err
		}
		if !r.started {
			line, r.started = bytes.TrimPrefix(line, []byte("\uFEFF")), true
		}
		if len(line) == 0 {
			if r.LastID = id; len(event.Data) > 0 {
				return event, tooLarge
			}
			event, tooLarge = Event{Name: "message"}, nil
			continue
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch string(field) {
		case "data":
			if event.Data == nil {
				event.Data = value
			} else if event.Data = append(append(event.Data, '\n'), value...); len(event.Data) > MaxMessageSize {
				event.Data, tooLarge = append(event.Data[:keptEnd], event.Data[len(event.Data)-keptEnd:]...), ErrTooLarge
			}
		case "event":
			if len(value) > 0 && string(value) != event.Name {
				event.Name = string(value)
			}
		case "id":
			if bytes.IndexByte(value, 0) < 0 {
				id = string(value)
			}
		case "retry":
			if milliseconds, err := strconv.ParseUint(string(value), 10, 32); err == nil {
				r.Retry = time.Duration(milliseconds) * time.Millisecond
			}
		}
	}
}

// AppendEvent adds the message to dst as one server-sent event.
func (m Message) AppendEvent(dst []byte) []byte {
	return append(m.AppendLine(append(dst, "event: message\ndata: "...)), '\n')
}

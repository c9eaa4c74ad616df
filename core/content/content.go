// Package content turns a row's arguments and result into parts that are ready to show: text, JSON, diffs and pictures.
// Start at Reader. Every interface draws these parts, and none reads a payload itself.
package content

import "mcpproxy/core/activity"

// Content is a row as a person reads it. Its size does not depend on the payload's.
type Content struct {
	// Activity is the row without its payload.
	Activity  activity.Record `json:"activity"`
	Arguments []Part          `json:"arguments"`
	Result    []Part          `json:"result"`
	// Comparison is set for a replay.
	Comparison *Comparison `json:"comparison,omitempty"`
	// Partial says that only the start of a very large payload was read, so more parts may follow. Query.Whole reads it all.
	Partial bool `json:"partial,omitzero"`
}

// Parts returns every part that the content has.
func (c *Content) Parts() (parts []*Part) {
	for _, side := range [][]Part{c.Arguments, c.Result} {
		for i := range side {
			parts = append(parts, &side[i])
		}
	}
	if c.Comparison != nil && c.Comparison.Diff != nil {
		parts = append(parts, c.Comparison.Diff)
	}
	return parts
}

// Query chooses what is shown of a row or of one part.
type Query struct {
	// Find is looked for in any letter case. Each part then opens at its first match, unless Window is set.
	Find string
	// Window counts from 1. Choosing one, like Find and Whole, has all of the payload read.
	Window int
	Whole  bool
	// Raw gives a Content the payloads as they are stored, in place of their parts.
	Raw bool
}

type Kind string

const (
	Text Kind = "text"
	JSON Kind = "json"
	// Diff is a unified diff.
	Diff Kind = "diff"
	// Picture is a PNG, JPEG, GIF or WebP by its own first bytes, of a size that is safe to decode.
	Picture Kind = "picture"
	// Binary is anything else that is not text. It can only be saved.
	Binary Kind = "binary"
)

// These parts are in no list, and hold a payload exactly as it is stored.
const (
	RawArguments = "arguments"
	RawResult    = "response"
)

type Part struct {
	// ID names the part among those of its row.
	ID   string `json:"id"`
	Kind Kind   `json:"kind"`
	// Title is the name of an argument, a file or a resource. A plain block of a result has none.
	Title string `json:"title,omitempty"`
	// Note is a sentence of ours, such as what a diff is against.
	Note string `json:"note,omitempty"`
	// Basis is the ID of the row that a write's diff starts from.
	Basis     string `json:"basis,omitempty"`
	MediaType string `json:"media_type,omitempty"`
	// Size is in bytes. It is zero for the part in which a Partial content ends.
	Size   int `json:"size"`
	Width  int `json:"width,omitzero"`
	Height int `json:"height,omitzero"`
	// Added and Removed count a diff's lines.
	Added   int `json:"added,omitzero"`
	Removed int `json:"removed,omitzero"`
	// Window is zero for a Picture or a Binary, whose bytes have a route of their own.
	Window Window `json:"window,omitzero"`
}

// Window is a piece of a part's text, of about WindowSize bytes at most. It ends with a line where it can.
type Window struct {
	Text string `json:"text"`
	// Number counts from 1, up to Count. In the part in which a Partial content ends, Count is zero and Text may be short of the first window.
	Number int `json:"number"`
	Count  int `json:"count"`
	// Line is the number of the line in which the window starts.
	Line int `json:"line"`
	// Matches counts those of Query.Find in the whole part, and MatchesBefore those in earlier windows.
	Matches       int `json:"matches,omitzero"`
	MatchesBefore int `json:"matches_before,omitzero"`
	// PreviousMatch and NextMatch are the nearest other windows that have a match, or zero.
	PreviousMatch int `json:"previous_match,omitzero"`
	NextMatch     int `json:"next_match,omitzero"`
}

const WindowSize = 32 << 10

type Verdict string

const (
	Same      Verdict = "same"
	Different Verdict = "different"
	// Unknown means that one of the two results is not there, or not whole.
	Unknown Verdict = "unknown"
)

// Comparison sets a replay's result beside the original's.
type Comparison struct {
	Verdict Verdict `json:"verdict"`
	// Summary says it in a sentence.
	Summary string `json:"summary"`
	// Diff leads from the original's result to the replay's.
	Diff *Part `json:"diff,omitempty"`
}

package web

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"mcpproxy/core/activity"
	"mcpproxy/gui/view"
)

// The values of the parameter view. Without one the page shows the table of events.
const (
	conversationsView = "conversations"
	timelineView      = "timeline"
)

func timelineLink(conversation, around string) string {
	return address{}.with("view", timelineView, "conversation_id", conversation, "around", around, "id", around)
}

type conversation struct {
	Link, Client, Project, First, Last, Calls, Errors, Tokens string
}

func newConversations(ctx context.Context, log Log, here address, query activity.Query, now time.Time) (results, error) {
	query.Limit = pageSize
	found, err := log.Conversations(ctx, query)
	table := results{Filters: view.FilterSummary(query.Filter, now), Count: view.Count(found.Total, "conversation"), Zone: now.Format("MST")}
	for _, c := range found.Conversations {
		table.Conversations = append(table.Conversations, conversation{
			timelineLink(c.ID, ""), view.OrDash(view.OneLine(c.Client)), view.OrDash(view.OneLine(c.Project)), view.Time(c.First, now), view.Time(c.Last, now),
			view.Number(c.Calls), view.Number(c.Errors), view.Number(c.ResultTokens),
		})
	}
	table.turnPages(here, found.Offset, len(found.Conversations), found.Offset+len(found.Conversations) < found.Total, "")
	return table, err
}

type step struct {
	row
	Start, Name string
	Nested      bool
	// Left and Width are percentages.
	Left, Width string
}

type changedFile struct{ Path, Calls, Link string }

func newTimeline(ctx context.Context, log Log, here address, query activity.Query, now time.Time) (results, error) {
	query.Limit = pageSize
	found, err := log.Timeline(ctx, query)
	if err != nil {
		return results{}, err
	}
	table := results{Count: view.ConversationText(found.Conversation, now)}
	for i, bar := range view.Bars(found.Steps) {
		const sliver = 0.01
		s, width := &found.Steps[i], max(bar.Width, sliver)
		table.Steps = append(table.Steps, step{
			newRow(&s.Activity, here, now), view.Offset(*s), view.CallName(&s.Activity), s.Depth > 0,
			fmt.Sprintf("%.2f%%", 100*min(bar.Left, 1-width)), fmt.Sprintf("%.2f%%", 100*width),
		})
	}
	for _, file := range found.Files {
		table.Files = append(table.Files, changedFile{view.OneLine(file.Path), view.Count(file.Calls, "call"), here.opening(file.LastID).with("around", file.LastID)})
	}
	table.turnPages(here, found.Offset, len(found.Steps), found.Offset+len(found.Steps) < found.Total, "")
	return table, nil
}

// turnPages sets the links to the neighbouring pages. Those after the first are pinned at asOf, so that arriving rows do not shift them.
func (r *results) turnPages(here address, offset, shown int, more bool, asOf string) {
	at := func(offset int) string { return here.with("offset", strconv.Itoa(offset), "as_of", asOf, "around", "") }
	if more {
		r.Older = at(offset + shown)
	}
	if offset > pageSize && shown > 0 {
		r.Newer = at(offset - pageSize)
	} else if offset > 0 {
		r.Newer = here.with("offset", "", "as_of", "", "around", "")
	}
}

package web

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"mcpproxy/core/activity"
	"mcpproxy/core/call"
	"mcpproxy/gui/view"
)

const pageSize = 100

// address is the parameters of a page: those of GET /api/v1/activity, the view, and the id of the open record with its detailParams.
// Links are made from it rather than from the parsed query, so that "the last hour" stays relative.
type address url.Values

// detailParams say what is shown of the open record.
var detailParams = []string{"find", "part", "window", "whole", "raw"}

func (a address) get(name string) string { return url.Values(a).Get(name) }

func (a address) without(names ...string) address {
	rest := maps.Clone(a)
	maps.DeleteFunc(rest, func(name string, _ []string) bool { return slices.Contains(names, name) })
	return rest
}

// opening is the address with another record open, from its start.
func (a address) opening(id string) address {
	opened := a.without(detailParams...)
	opened["id"] = []string{id}
	return opened
}

// with returns a link to the page with some parameters changed. An empty value removes one.
func (a address) with(pairs ...string) string {
	values := url.Values(maps.Clone(a))
	for i := 0; i < len(pairs); i += 2 {
		values.Set(pairs[i], pairs[i+1])
	}
	maps.DeleteFunc(values, func(_ string, list []string) bool { return len(list) == 1 && list[0] == "" })
	return link(values)
}

func link(values url.Values) string {
	return (&url.URL{Path: Path, RawQuery: values.Encode()}).String()
}

// page is the data of the "page" template. The script asks for one part of it with the X-Part header.
type page struct {
	Title string
	Views []choice
	// View is empty for the table of events.
	View    string
	Form    form
	Results results
	Detail  *detail
}

func (s *Site) servePage(w http.ResponseWriter, r *http.Request, tenant string) {
	ctx, here, now, part := r.Context(), address(r.URL.Query()), time.Now(), r.Header.Get("X-Part")
	log := s.log(tenant)
	if part == "detail" {
		render(w, http.StatusOK, "detail", newDetail(ctx, log, here))
		return
	}
	status := http.StatusOK
	query, err := activity.ParseQuery(url.Values(here), now)
	if part == "filters" {
		render(w, status, "filters", newForm(ctx, log, here, query.Filter, now))
		return
	}
	whole, read := page{Title: "Activity Log", Views: views(here, query.Filter)}, newResults
	switch here.get("view") {
	case conversationsView:
		whole.Title, whole.View, read = "Conversations", conversationsView, newConversations
	case timelineView:
		whole.Title, whole.View, read = "Timeline", timelineView, newTimeline
	}
	if err = call.Invalid.Wrap(err); err == nil {
		whole.Results, err = read(ctx, log, here, query, now)
	}
	if err != nil {
		status, whole.Results = statusOf(err), results{Error: err.Error()}
	}
	if whole.Results.Unfiltered = (address{}).with("view", whole.View); whole.View == "" {
		whole.Results.Unfiltered = address{}.with("id", here.get("id"), "around", here.get("id"))
	}
	if part == "results" {
		render(w, status, "results", whole.Results)
		return
	}
	whole.Form, whole.Detail = newForm(ctx, log, here, query.Filter, now), newDetail(ctx, log, here)
	render(w, status, "page", whole)
}

func statusOf(err error) int {
	switch {
	case errors.Is(err, call.Invalid):
		return http.StatusBadRequest
	case errors.Is(err, call.NotFound):
		return http.StatusNotFound
	}
	return http.StatusInternalServerError
}

// results has Rows, Conversations or Steps.
type results struct {
	Error        string
	Filters      []string
	Count, Zone  string
	Headers      []header
	Rows         []row
	Newer, Older string
	// Unfiltered keeps the open record in sight.
	Unfiltered    string
	Conversations []conversation
	Steps         []step
	Files         []changedFile
}

type header struct {
	Title, Link string
	// Sorted is the value of aria-sort.
	Sorted string
}

type row struct {
	view.Row
	ID, Link, FullTime, FullIntent, Client string
	// Target is Folder and Name together. A narrow cell gives up the folder first.
	Target, Folder, TargetName string
	Match                      []view.Token
	// Centre marks the row that the page was opened around.
	Selected, Centre bool
}

func newRow(record *activity.Record, here address, now time.Time) row {
	const matchLead = 12
	r := row{
		Row: view.NewRow(record, now), ID: record.ID, Link: here.opening(record.ID).with(), FullTime: view.FullTime(record.Timestamp),
		FullIntent: view.IntentText(record.Intent), Client: view.OrDash(view.OneLine(record.Client)), Target: view.OneLine(record.Target),
		Match: view.MatchTokens(record.Match, matchLead), Selected: record.ID == here.get("id"), Centre: record.ID == here.get("around"),
	}
	if record.TargetKind == activity.TargetPath {
		r.Folder = r.Target[:max(strings.LastIndexAny(r.Target, `/\`), 0)]
	}
	r.TargetName = view.OrDash(r.Target[len(r.Folder):])
	return r
}

func newResults(ctx context.Context, log Log, here address, query activity.Query, now time.Time) (results, error) {
	query.Limit, query.ExcludePayloads = pageSize, true
	found, err := log.Query(ctx, query)
	if err != nil {
		return results{}, err
	}
	table := results{
		Filters: view.FilterSummary(query.Filter, now), Count: view.Total(found, "event"),
		Zone: now.Format("MST"), Headers: headers(here, query),
	}
	for _, record := range found.Activities {
		table.Rows = append(table.Rows, newRow(&record, here, now))
	}
	end := found.Offset + len(table.Rows)
	if len(table.Rows) > 0 && len(table.Rows) < found.Total {
		table.Count = view.Number(found.Offset+1) + "–" + view.Number(end) + " of " + table.Count
	}
	table.turnPages(here, found.Offset, len(table.Rows), end < found.Total || found.TotalIsLeast, strconv.FormatUint(found.AsOf, 10))
	return table, nil
}

// extraColumns each follow one of view.Columns.
var extraColumns = map[string]string{"Type": "Client", "Details": "Target"}

func headers(here address, query activity.Query) (all []header) {
	for _, column := range view.Columns {
		h := header{Title: column.Title}
		if column.Sort != "" {
			next := column.Clicked(query).Values()
			h.Link = here.with("sort", next.Get("sort"), "order", next.Get("order"), "offset", "", "as_of", "", "around", "")
		}
		if column.Sorts(query) {
			h.Sorted = map[bool]string{true: "ascending", false: "descending"}[query.Ascending]
		}
		all = append(all, h)
		if next := extraColumns[column.Title]; next != "" {
			all = append(all, header{Title: next})
		}
	}
	return all
}

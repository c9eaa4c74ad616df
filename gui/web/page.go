package web

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"mcpproxy/core/activity"
	"mcpproxy/gui/view"
)

const pageSize = 100

// address is the parameters of a page: those of GET /api/v1/activity, and the id of the open record.
// Links are made from it rather than from the parsed query, so that "the last hour" stays relative.
type address url.Values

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
	Views   []choice
	Form    form
	Results results
	Detail  *detail
}

func (s *Site) servePage(w http.ResponseWriter, r *http.Request, tenant string) {
	here, now, part := address(r.URL.Query()), time.Now(), r.Header.Get("X-Part")
	log := s.log(tenant)
	if part == "detail" {
		render(w, http.StatusOK, "detail", newDetail(log, here))
		return
	}
	status := http.StatusOK
	query, err := activity.ParseQuery(url.Values(here), now)
	if part == "filters" {
		render(w, status, "filters", newForm(r.Context(), log, here, query.Filter, now))
		return
	}
	var table results
	if err != nil {
		status, table.Error = http.StatusBadRequest, err.Error()
	} else if table, err = newResults(r.Context(), log, here, query, now); err != nil {
		status, table.Error = http.StatusInternalServerError, err.Error()
	}
	if part == "results" {
		render(w, status, "results", table)
		return
	}
	render(w, status, "page", page{Views: views(query.Filter), Form: newForm(r.Context(), log, here, query.Filter, now), Results: table, Detail: newDetail(log, here)})
}

type results struct {
	Error        string
	Filters      []string
	Count, Zone  string
	Headers      []header
	Rows         []row
	Newer, Older string
}

type header struct {
	Title, Link string
	// Sorted is the value of aria-sort.
	Sorted string
}

type row struct {
	view.Row
	ID, Link, FullTime, FullIntent string
	Selected                       bool
}

func newResults(ctx context.Context, log Log, here address, query activity.Query, now time.Time) (results, error) {
	query.Limit, query.ExcludePayloads = pageSize, true
	found, err := log.Query(ctx, query)
	if err != nil {
		return results{}, err
	}
	table := results{
		Filters: view.FilterSummary(query.Filter, now), Count: view.Count(found.Total, "event"),
		Zone: now.Format("MST"), Headers: headers(here, query),
	}
	for _, record := range found.Activities {
		table.Rows = append(table.Rows, row{
			Row: view.NewRow(&record, now), ID: record.ID, Link: here.with("id", record.ID),
			FullTime: view.FullTime(record.Timestamp), FullIntent: view.IntentText(record.Intent), Selected: record.ID == url.Values(here).Get("id"),
		})
	}
	end := query.Offset + len(table.Rows)
	if len(table.Rows) > 0 && len(table.Rows) < found.Total {
		table.Count = view.Number(query.Offset+1) + "–" + view.Number(end) + " of " + table.Count
	}
	// Pages after the first are pinned, so that arriving rows do not shift them.
	if end < found.Total {
		table.Older = here.with("offset", strconv.Itoa(end), "as_of", strconv.FormatUint(found.AsOf, 10))
	}
	if query.Offset > pageSize && len(table.Rows) > 0 {
		table.Newer = here.with("offset", strconv.Itoa(query.Offset-pageSize))
	} else if query.Offset > 0 {
		table.Newer = here.with("offset", "", "as_of", "")
	}
	return table, nil
}

func headers(here address, query activity.Query) (all []header) {
	for _, column := range view.Columns {
		h := header{Title: column.Title}
		if column.Sort != "" {
			next := column.Clicked(query).Values()
			h.Link = here.with("sort", next.Get("sort"), "order", next.Get("order"), "offset", "", "as_of", "")
		}
		if column.Sorts(query) {
			h.Sorted = map[bool]string{true: "ascending", false: "descending"}[query.Ascending]
		}
		all = append(all, h)
	}
	return all
}

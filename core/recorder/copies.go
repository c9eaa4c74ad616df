package recorder

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"mcpproxy/core/activity"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/storage/journal"
)

// Copies names, by id, what repeats one call.
type Copies struct {
	// Requests are the call, the attempts at it that were held, and the scripts that made it or the calls that it made.
	Requests  []string
	Approvals []string
}

func (r *Recorder) copiesOf(row *activity.Record) (copies Copies, err error) {
	if row.RequestID == "" {
		return copies, nil
	}
	requests := []string{row.RequestID}
	for child, err := range r.store.All(activity.Query{Filter: activity.Filter{ParentID: row.RequestID}, ExcludePayloads: true}) {
		if err != nil {
			return copies, err
		}
		requests = append(requests, child.RequestID)
	}
	holds, err := r.readHolds()
	if err != nil {
		return copies, err
	}
	copies = holds.around(requests)
	// A script's text and value quote the calls that it made.
	if row.ParentID != "" {
		copies.Requests = append(copies.Requests, row.ParentID)
	}
	return copies, nil
}

// hold is the attempts at one call and the approvals that they asked for, up to the use of one.
type hold struct {
	Copies
	parents []string
}

type holds []*hold

// readHolds goes by the journal, since no row names its approval.
func (r *Recorder) readHolds() (all holds, err error) {
	reader, err := journal.NewReader(context.Background(), r.journal.Options().Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer reader.Close()
	byApproval, unusedByKey := map[string]*hold{}, map[string]*hold{}
	for record, err := range reader.Records(0, func(line journal.Line) bool { return bytes.Contains(line, []byte(`"proposal":`)) }) {
		if err != nil || record.RequestID == "" {
			continue // Damage must not keep the rest from being erased.
		}
		id, key := record.Approval.ID, ""
		if record.Control != nil && record.Proposal != nil {
			id, key = record.Proposal.ID, record.Proposal.CandidateDigest
		}
		if id == "" {
			continue
		}
		h := byApproval[id]
		if h == nil {
			// A call that is asked for again, after a rejection or an expiry, is still the same call.
			if h = unusedByKey[key]; h == nil {
				h = new(hold)
				all = append(all, h)
			}
			if byApproval[id], h.Approvals = h, append(h.Approvals, id); key != "" {
				unusedByKey[key] = h
			}
		}
		h.Requests, h.parents = append(h.Requests, record.RequestID), append(h.parents, record.ParentID)
		if record.Kind == journal.KindCallConsumption {
			delete(unusedByKey, key)
		}
	}
	return all, nil
}

// around returns some requests, with all that their holds have.
func (all holds) around(requests []string) Copies {
	copies := Copies{Requests: slices.Clone(requests)}
	for _, h := range all {
		if slices.ContainsFunc(h.Requests, func(id string) bool { return slices.Contains(requests, id) }) {
			copies.Requests, copies.Approvals = slices.Concat(copies.Requests, h.Requests, h.parents), append(copies.Approvals, h.Approvals...)
		}
	}
	slices.Sort(copies.Requests)
	copies.Requests = slices.DeleteFunc(slices.Compact(copies.Requests), func(id string) bool { return id == "" })
	return copies
}

// rowsOf returns the named row, then the other rows of the copies and those of the read_cache calls that paged through their results.
func (r *Recorder) rowsOf(named activity.Record, copies Copies) ([]activity.Record, error) {
	if err := r.Flush(); err != nil {
		return nil, err
	}
	rows, seen := []activity.Record{named}, map[string]bool{named.ID: true}
	collect := func(filter activity.Filter, wanted func(*activity.Record) bool) error {
		for row, err := range r.store.All(activity.Query{Filter: filter, Ascending: true}) {
			if err != nil {
				return err
			}
			if !seen[row.ID] && wanted(&row) {
				rows, seen[row.ID] = append(rows, row), true
			}
		}
		return nil
	}
	for _, id := range copies.Requests {
		if err := collect(activity.Filter{RequestID: id, IncludeCallTool: true}, func(*activity.Record) bool { return true }); err != nil {
			return nil, err
		}
	}
	err := collect(activity.Filter{Types: []activity.Type{activity.TypeInternalToolCall}, Tool: "read_cache"}, func(row *activity.Record) bool {
		return copies.HasCacheKey(rawjson.GetString(row.Arguments, "key"))
	})
	return rows, err
}

// CacheKey is the key under which read_cache has a part of a request's result. It names the request, so that erasing finds the pages that were read.
func CacheKey(requestID string, part int) string { return requestID + "-" + strconv.Itoa(part) }

// HasCacheKey reports whether a key of read_cache is that of one of the requests.
func (c Copies) HasCacheKey(key string) bool {
	requestID, _, _ := strings.Cut(key, "-")
	return slices.Contains(c.Requests, requestID)
}

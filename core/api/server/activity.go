package server

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"iter"
	"net/http"
	"path/filepath"
	"time"

	"mcpproxy/core/activity"
	"mcpproxy/core/api"
	"mcpproxy/core/base/events"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/storage/activitylog"
)

func init() {
	register(func(s *server) {
		route(s, http.MethodGet, "/activity", s.listActivity)
		route(s, http.MethodGet, "/activity/{id}", s.showActivity)
		route(s, http.MethodGet, "/activity/summary", s.summarizeActivity)
		route(s, http.MethodGet, "/activity/usage", s.reportUsage)
		route(s, http.MethodPost, "/activity/import", s.importActivity)
		s.owner("GET "+api.Prefix+"/activity/export", s.exportActivity)
	})
}

// activityLog returns the store once it has the rows of every call answered so far.
// A log that cannot be written can still be read, and the status says why it is behind.
func (s *server) activityLog() *activitylog.Store {
	_ = s.Recorder.Flush()
	return s.Recorder.Store()
}

func (s *server) listActivity(r *http.Request) (activity.Page, error) {
	query, err := activity.ParseQuery(r.URL.Query(), time.Now())
	if err != nil {
		return activity.Page{}, badRequest(err)
	}
	query.Limit = min(query.Limit, activity.MaxLimit)
	if query.AsOf > 0 { // A later page has nothing to wait for.
		return s.Recorder.Store().Query(query)
	}
	return s.activityLog().Query(query)
}

func (s *server) showActivity(r *http.Request) (api.ActivityDetail, error) {
	record, err := s.activityLog().Get(r.PathValue("id"))
	if errors.Is(err, activitylog.ErrNotFound) {
		err = api.NoActivityRecord(r.PathValue("id"))
	}
	return api.ActivityDetail{Activity: record}, err
}

func (s *server) summarizeActivity(r *http.Request) (activity.Summary, error) {
	period, now := r.URL.Query().Get("period"), time.Now()
	if _, err := activity.PeriodStart(period, now); err != nil {
		return activity.Summary{}, badRequest(err)
	}
	return s.activityLog().Summary(period, now)
}

func (s *server) reportUsage(r *http.Request) (activity.Usage, error) {
	now := time.Now()
	query, err := activity.ParseUsageQuery(r.URL.Query(), now)
	if err != nil {
		return activity.Usage{}, badRequest(err)
	}
	return s.activityLog().Usage(query, now)
}

func (s *server) importActivity(r *http.Request) (activity.Imported, error) {
	request, err := readBody[api.ActivityImport](r)
	if err != nil {
		return activity.Imported{}, err
	}
	path := cmp.Or(request.Path, s.Dir.OriginalDB())
	if !filepath.IsAbs(path) {
		return activity.Imported{}, api.Errorf(http.StatusBadRequest, "the path %q must be absolute", path)
	}
	// Rows that still wait to be stored would not be seen as duplicates.
	if err := s.Recorder.Flush(); err != nil {
		return activity.Imported{}, err
	}
	var oldest time.Time
	if days := s.Admin.Config().ActivityRetentionDays; days > 0 {
		oldest = time.Now().AddDate(0, 0, -days)
	}
	defer s.Hub.Publish(events.StatusChanged, nil)
	imported, err := s.Recorder.Store().ImportOriginal(path, oldest, s.Recorder.Import)
	if err != nil && imported.Added == 0 {
		err = badRequest(err)
	}
	return imported, err
}

func (s *server) exportActivity(w http.ResponseWriter, r *http.Request) error {
	export, err := activity.ParseExport(r.URL.Query(), time.Now())
	if err != nil {
		return badRequest(err)
	}
	write, contentType, name := writeJSONLines, "application/x-ndjson", "activity.jsonl"
	if export.Format == activity.FormatCSV {
		write, contentType, name = export.WriteCSV, "text/csv; charset=utf-8", "activity.csv"
	}
	return attach(w, name, contentType, func(out io.Writer) error { return write(out, s.activityLog().All(export.Query)) })
}

// setPrivate describes a body that holds other people's text.
func setPrivate(w http.ResponseWriter, contentType string) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
}

func writeJSONLines(w io.Writer, records iter.Seq2[activity.Record, error]) error {
	out := bufio.NewWriterSize(w, 64<<10)
	for record, err := range records {
		if err != nil {
			return err
		}
		if _, err := out.Write(append(rawjson.Marshal(&record), '\n')); err != nil {
			return err
		}
	}
	return out.Flush()
}

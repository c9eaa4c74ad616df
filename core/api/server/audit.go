package server

import (
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"time"

	"mcpproxy/core/activity"
	"mcpproxy/core/api"
	"mcpproxy/core/audit/otlp"
	"mcpproxy/core/audit/report"
	"mcpproxy/core/recorder"
	"mcpproxy/storage/activitylog"
	"mcpproxy/storage/journal"
)

var errNoJournal = api.Errorf(http.StatusNotFound, "nothing has been recorded yet; the journal begins when the core first starts")

func init() { register(auditRoutes) }

func auditRoutes(s *server) {
	route(s, http.MethodGet, "/audit", s.auditStatus)
	route(s, http.MethodPost, "/audit/verify", withBody(s.verifyAudit))
	route(s, http.MethodPost, "/audit/prune", withBody(s.pruneAudit))
	route(s, http.MethodGet, "/audit/key", func(*http.Request) (api.AuditKey, error) {
		return auditKey(s.Recorder.Journal().PublicKey())
	})
	route(s, http.MethodPost, "/audit/key", func(r *http.Request) (api.AuditKey, error) {
		return auditKey(s.Recorder.Journal().ChangeKey(recorder.By(actor(r))))
	})
	route(s, http.MethodDelete, "/activity/{id}/payload", s.erasePayload)
	s.owner("GET "+api.Prefix+"/audit/export", s.exportAudit)
	s.owner("GET "+api.Prefix+"/audit/bundle", func(w http.ResponseWriter, r *http.Request) error {
		return attach(w, "mcpproxy-audit.zip", "application/zip", func(out io.Writer) error {
			return s.Recorder.Journal().WriteBundle(r.Context(), out)
		})
	})
}

func auditKey(key journal.PublicKey, err error) (api.AuditKey, error) {
	return api.AuditKey{PublicKey: key.String(), KeyID: key.ID()}, err
}

func (s *server) auditStatus(*http.Request) (api.AuditStatus, error) {
	options, state := s.Recorder.Journal().Options(), s.Recorder.Journal().State()
	status := api.AuditStatus{
		Dir: options.Dir, ExportDir: options.ExportDir, LastSeq: state.LastSeq, Problems: state.Problems,
		SealedSeq: state.Sealed.Seq, SealedAt: state.Sealed.Timestamp, Unsealed: state.LastSeq - state.Sealed.Seq,
	}
	keys, err := options.PublicKeys()
	for _, key := range keys {
		status.PublicKeys = append(status.PublicKeys, key.String())
	}
	return status, err
}

func (s *server) verifyAudit(r *http.Request, request api.AuditVerify) (*api.AuditReport, error) {
	return s.Recorder.Verify(r.Context(), request.Activity)
}

func (s *server) pruneAudit(r *http.Request, request api.AuditPrune) (api.AuditPruned, error) {
	if request.Before.IsZero() {
		return api.AuditPruned{}, badRequest(errors.New(`say which records to prune, as in {"before": "2027-01-02T00:00:00Z"}`))
	}
	if err := s.Recorder.Flush(); err != nil {
		return api.AuditPruned{}, err
	}
	unsent, err := otlp.FirstUnsent(s.State, s.Admin.Config().AuditOTLPEndpoint)
	if err != nil {
		return api.AuditPruned{}, err
	}
	pruned, err := s.Recorder.Journal().Prune(r.Context(), request, unsent, recorder.By(actor(r)))
	if errors.Is(err, journal.ErrPruneDamaged) {
		err = api.Errorf(http.StatusConflict, "%v. Keep a copy as evidence, then prune with --force", err)
	}
	return pruned, err
}

func (s *server) erasePayload(r *http.Request) (api.Erased, error) {
	ids, err := s.Recorder.Erase(actor(r), r.PathValue("id"))
	switch {
	case errors.Is(err, activitylog.ErrNotFound):
		err = api.Errorf(http.StatusNotFound, "there is no row %q; `mcpproxy activity list` shows the ids", r.PathValue("id"))
	case errors.Is(err, recorder.ErrNoPayload):
		err = badRequest(err)
	}
	return api.Erased{IDs: ids}, err
}

func (s *server) exportAudit(w http.ResponseWriter, r *http.Request) error {
	filter, filterErr := report.NewFilter(api.ParseAuditFilter(r.URL.Query()), time.Now())
	format, formatErr := activity.ParseFormat(r.URL.Query().Get("format"))
	if err := errors.Join(filterErr, formatErr); err != nil {
		return badRequest(err)
	}
	name, mediaType := "audit.jsonl", "application/x-ndjson"
	if format == activity.FormatCSV {
		name, mediaType = "audit.csv", "text/csv; charset=utf-8"
	}
	return attach(w, name, mediaType, func(out io.Writer) error {
		reader, err := journal.NewReader(r.Context(), s.Recorder.Journal().Options().Dir)
		if err != nil {
			return err
		}
		defer reader.Close()
		return report.Activity(reader, filter, format, out)
	})
}

// attach streams a file. Once it has begun, only a broken connection can tell the reader that it is incomplete.
func attach(w http.ResponseWriter, name, mediaType string, write func(io.Writer) error) error {
	setPrivate(w, mediaType)
	w.Header().Set("Content-Disposition", `attachment; filename="`+name+`"`)
	out := &begunWriter{Writer: w}
	err := write(out)
	if err != nil && out.begun {
		slog.Error("a download is incomplete", "file", name, "error", err)
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}
	if err != nil {
		w.Header().Del("Content-Disposition")
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, journal.ErrNoJournal) {
		return errNoJournal
	}
	return err
}

type begunWriter struct {
	io.Writer
	begun bool
}

func (w *begunWriter) Write(p []byte) (int, error) {
	w.begun = true
	return w.Writer.Write(p)
}

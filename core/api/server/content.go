package server

import (
	"net/http"

	"mcpproxy/core/api"
	"mcpproxy/core/content"
	"mcpproxy/core/replay"
)

func (s *server) showContent(r *http.Request) (content.Content, error) {
	query, err := content.ParseQuery(r.URL.Query())
	if err != nil {
		return content.Content{}, err
	}
	return s.logOf(tenantOf(r)).Content(r.Context(), r.PathValue("id"), query)
}

func (s *server) showPart(r *http.Request) (content.Part, error) {
	query, err := content.ParseQuery(r.URL.Query())
	if err != nil {
		return content.Part{}, err
	}
	return s.logOf(tenantOf(r)).Part(r.Context(), r.PathValue("id"), r.PathValue("part"), query)
}

func (s *server) servePart(w http.ResponseWriter, r *http.Request) error {
	file, err := s.logOf(tenantOf(r)).File(r.Context(), r.PathValue("id"), r.PathValue("part"))
	if err == nil {
		file.ServeHTTP(w, r)
	}
	return err
}

func (s *server) prepareReplay(r *http.Request, wanted api.Replay) (*replay.Call, error) {
	if !s.Running {
		return nil, api.ErrNotRunning
	}
	wanted.ID = r.PathValue("id")
	return replay.Prepare(r.Context(), replay.Options{
		Pipeline: s.Pipeline, Catalog: s.Catalog, Borrowable: s.Borrowable, Log: s.logOf(tenantOf(r)), WholeLog: s.logOf(""), Person: actor(r),
	}, wanted)
}

func (s *server) planReplay(r *http.Request, wanted api.Replay) (api.ReplayPlan, error) {
	prepared, err := s.prepareReplay(r, wanted)
	if err != nil {
		return api.ReplayPlan{}, err
	}
	return prepared.Plan, nil
}

func (s *server) replay(r *http.Request, wanted api.Replay) (none content.Content, err error) {
	prepared, err := s.prepareReplay(r, wanted)
	if err != nil {
		return none, err
	}
	requestID, err := prepared.Run(r.Context())
	if err != nil {
		return none, err
	}
	log := s.logOf(tenantOf(r))
	id, err := replay.RowOf(r.Context(), log, requestID)
	if err != nil {
		return none, err
	}
	return log.Content(r.Context(), id, content.Query{Whole: true})
}

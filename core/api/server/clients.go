package server

import (
	"net/http"

	"mcpproxy/core/activity"
	"mcpproxy/core/api"
	"mcpproxy/core/base/texts"
)

// reportClient records what a command or the window has done to a client's files, which the core never touches.
func (s *server) reportClient(r *http.Request, change api.ClientChange) error {
	done := activity.ConfigChange{Action: activity.ClientDisconnected, AffectedEntity: texts.Name(r.PathValue("name"))}
	if change.Connected {
		done.Action = activity.ClientConnected
	}
	return s.Recorder.Event(actor(r), activity.TypeConfigChange, "", done, nil)
}

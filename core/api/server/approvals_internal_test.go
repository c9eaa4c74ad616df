package server

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"mcpproxy/core/api"
	"mcpproxy/core/approval"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/storage/state"
)

// Version 0.1.0 held calls with such arguments, and stored them.
func TestADeepApprovalIsListedWithAllItsText(t *testing.T) {
	deep := `{"a":` + strings.Repeat("[", 9_997) + strings.Repeat("]", 9_997) + "}"
	answer := httptest.NewRecorder()
	writeJSON(answer, http.StatusOK, api.Envelope[[]api.Approval]{Data: []api.Approval{describeApproval(approval.Shown{Approval: state.Approval{Arguments: []byte(deep)}})}})
	listed := rawjson.Elements(rawjson.Get(answer.Body.Bytes(), "data"))
	if len(listed) != 1 || rawjson.GetString(listed[0], "arguments", "_truncated") != deep {
		t.Errorf("the list is %.200s", answer.Body)
	}
}

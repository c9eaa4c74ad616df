package admin

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"github.com/aymanbagabas/go-udiff"

	"mcpproxy/core/activity"
	"mcpproxy/core/api"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/call"
	"mcpproxy/core/catalog"
)

// Review returns what a person needs in order to trust a server and its tools.
func (a *Admin) Review(name string) (api.Review, error) {
	s, err := a.find(name)
	if err != nil {
		return api.Review{}, err
	}
	review := api.Review{Server: a.describe(s), Fingerprint: fingerprint(s)}
	if s.Config.Quarantined {
		edits, _, err := a.agentEdits.Get(name)
		if err != nil {
			return review, err
		}
		if awaitsReview(edits) {
			review.Server.ServerSettings = api.SettingsOf(revealed(s.Config, edits.Written))
			review.Difference = udiff.Unified("trusted", "proposed", edits.Trusted, settingLines(s.Config, edits.Written))
		}
	}
	differences, err := a.options.Catalog.Differences(s)
	for _, tool := range s.Tools {
		review.Tools = append(review.Tools, describeTool(tool, differences[tool.Name]))
	}
	return review, err
}

func waiting(s *catalog.Server) []*catalog.Tool {
	return slices.DeleteFunc(slices.Clone(s.Tools), func(t *catalog.Tool) bool { return t.Status == call.ToolApproved })
}

func fingerprint(s *catalog.Server) string {
	hash := sha256.New()
	hash.Write(rawjson.Marshal([]any{api.SettingsOf(s.Config), s.Config.Enabled, s.Config.Quarantined}))
	for _, tool := range waiting(s) {
		hash.Write([]byte(tool.Hash()))
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

// Approve releases a quarantined server, or else accepts its new and changed tools.
func (a *Admin) Approve(person call.Actor, name string, approval api.ServerApproval) error {
	return a.approve(person, name, approval, true)
}

// ApproveTools is Approve for someone who means only tools. It fails if an agent has meanwhile changed what runs.
func (a *Admin) ApproveTools(person call.Actor, name string, approval api.ServerApproval) error {
	return a.approve(person, name, approval, false)
}

func (a *Admin) approve(person call.Actor, name string, approval api.ServerApproval, mayRelease bool) error {
	a.changing.Lock()
	defer a.changing.Unlock()
	s, err := a.find(name)
	if err != nil {
		return err
	}
	if approval.Fingerprint != "" && approval.Fingerprint != fingerprint(s) {
		return call.Conflict.Errorf("%q has changed since you looked at it; review it again", name)
	}
	for _, tool := range approval.Tools {
		if s.Tool(tool) == nil {
			return unlistedTool(name, tool)
		}
	}
	if s.Config.Quarantined && !mayRelease {
		return call.Conflict.Errorf("%s", a.options.Catalog.Connection(s).WhyNotReady(name))
	}
	if s.Config.Quarantined {
		return a.patch(person, name, actionPatches[api.UnquarantineServer])
	}
	if !a.options.Running {
		return call.Unavailable.Errorf("%q is not quarantined, and its tools can be reviewed only while it runs: %v", name, api.ErrNotRunning)
	}
	change := activity.QuarantineChange{Reason: "approved by a person"}
	var tools []*catalog.Tool
	for _, tool := range waiting(s) {
		if len(approval.Tools) == 0 || slices.Contains(approval.Tools, tool.Name) {
			tools, change.Tools = append(tools, tool), append(change.Tools, tool.Name)
		}
	}
	if len(tools) == 0 {
		return nil
	}
	if err := a.options.Recorder.Event(person, activity.TypeQuarantineChange, name, change, nil); err != nil {
		return err
	}
	return a.options.Catalog.Approve(name, tools)
}

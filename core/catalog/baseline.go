package catalog

import (
	"log/slog"
	"maps"

	"github.com/aymanbagabas/go-udiff"

	"mcpproxy/core/call"
	"mcpproxy/storage/state"
)

// compareWithBaseline sets the tools' statuses. A server's first tool list becomes its baseline.
// When the baseline cannot be read or kept, nothing counts as approved.
func (c *Catalog) compareWithBaseline(s *Server) {
	name := s.Config.Name
	known, found, err := c.baselines.Get(name)
	if err == nil && !found {
		if err = c.baselines.Put(name, withApproved(state.Baseline{}, s.Tools)); err == nil {
			return
		}
	}
	var unreported []string
	waiting := map[string]string{}
	for _, tool := range s.Tools {
		switch approved, isKnown := known.Approved[tool.Name]; {
		case !isKnown:
			tool.Status = call.ToolPending
		case !sameForReview([]byte(approved), tool.Definition):
			tool.Status = call.ToolChanged
		default:
			continue
		}
		if waiting[tool.Name] = tool.Hash(); known.Reported[tool.Name] != waiting[tool.Name] {
			unreported = append(unreported, tool.Name)
		}
	}
	if err == nil && !maps.Equal(known.Reported, waiting) {
		if len(unreported) > 0 {
			c.options.OnBlocked(name, unreported)
		}
		known.Reported = waiting
		err = c.baselines.Put(name, known)
	}
	if err != nil {
		slog.Error("cannot keep the approved tools", "server", name, "error", err)
	}
}

// Approve accepts tools exactly as given. One that has changed again since stays blocked.
func (c *Catalog) Approve(server string, tools []*Tool) error {
	c.changing.Lock()
	known, _, err := c.baselines.Get(server)
	if err == nil {
		err = c.baselines.Put(server, withApproved(known, tools))
	}
	if current := c.Snapshot().Server(server); err == nil && current != nil {
		c.rebuild(current)
	}
	c.changing.Unlock()
	c.options.OnChange(server)
	return err
}

// Forget drops a server's baseline.
func (c *Catalog) Forget(server string) error { return c.baselines.Delete(server) }

func withApproved(b state.Baseline, tools []*Tool) state.Baseline {
	if b.Approved == nil {
		b.Approved = make(map[string]string, len(tools))
	}
	for _, tool := range tools {
		b.Approved[tool.Name] = string(tool.Definition)
	}
	return b
}

// Differences returns, for each of a server's tools that waits for a person, a unified diff from what was approved.
func (c *Catalog) Differences(s *Server) (map[string]string, error) {
	known, _, err := c.baselines.Get(s.Config.Name)
	differences := map[string]string{}
	for _, t := range s.Tools {
		if t.Status != call.ToolApproved {
			differences[t.Name] = udiff.Unified("approved", "now", string(reviewed([]byte(known.Approved[t.Name]))), string(reviewed(t.Definition)))
		}
	}
	return differences, err
}

package catalog

import (
	"encoding/json"
	"log/slog"
	"maps"

	"github.com/aymanbagabas/go-udiff"

	"mcpproxy/core/api"
)

// baseline is what a person has accepted of one server.
type baseline struct {
	// Approved holds each definition as text, so that storing it changes no byte.
	Approved map[string]string `json:"approved"`
	// Reported holds the hash of each waiting tool that OnBlocked has been told of.
	Reported map[string]string `json:"reported,omitempty"`
}

func (b baseline) definition(tool string) json.RawMessage {
	if text, ok := b.Approved[tool]; ok {
		return json.RawMessage(text)
	}
	return nil
}

// compareWithBaseline sets the tools' statuses. A server's first tool list becomes its baseline.
// When the baseline cannot be read or kept, nothing counts as approved.
func (c *Catalog) compareWithBaseline(s *Server) {
	name := s.Config.Name
	known, found, err := c.baselines.Get(name)
	if err == nil && !found {
		if err = c.baselines.Put(name, baseline{}.with(s.Tools)); err == nil {
			return
		}
	}
	var unreported []string
	waiting := map[string]string{}
	for _, tool := range s.Tools {
		switch approved := known.definition(tool.Name); {
		case approved == nil:
			tool.Status = api.ToolPending
		case !sameForReview(approved, tool.Definition):
			tool.Status = api.ToolChanged
		default:
			continue
		}
		if waiting[tool.Name] = tool.Hash(); known.Reported[tool.Name] != waiting[tool.Name] {
			unreported = append(unreported, tool.Name)
		}
	}
	if err == nil && !maps.Equal(known.Reported, waiting) {
		if len(unreported) > 0 {
			c.OnBlocked(name, unreported)
		}
		known.Reported = waiting
		err = c.baselines.Put(name, known)
	}
	if err != nil {
		slog.Error("cannot keep the approved tools", "server", name, "error", err)
	}
}

func (b baseline) with(tools []*Tool) baseline {
	if b.Approved == nil {
		b.Approved = make(map[string]string, len(tools))
	}
	for _, tool := range tools {
		b.Approved[tool.Name] = string(tool.Definition)
	}
	return b
}

// Approve accepts tools exactly as given. One that has changed again since stays blocked.
func (c *Catalog) Approve(server string, tools []*Tool) error {
	c.changing.Lock()
	known, _, err := c.baselines.Get(server)
	if err == nil {
		err = c.baselines.Put(server, known.with(tools))
	}
	if current := c.Snapshot().Server(server); err == nil && current != nil {
		c.rebuild(current)
	}
	c.changing.Unlock()
	c.OnChange(server)
	return err
}

// Forget drops a server's baseline.
func (c *Catalog) Forget(server string) error { return c.baselines.Delete(server) }

// Review returns a server's tools for a person, each that waits with what changed in it.
func (c *Catalog) Review(s *Server) ([]api.Tool, error) {
	known, _, err := c.baselines.Get(s.Config.Name)
	tools := make([]api.Tool, len(s.Tools))
	for i, t := range s.Tools {
		if tools[i] = t.ForPeople(); t.Status != api.ToolApproved {
			tools[i].Difference = udiff.Unified("approved", "now", string(reviewed(known.definition(t.Name))), string(reviewed(t.Definition)))
		}
	}
	return tools, err
}

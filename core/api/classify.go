package api

import (
	"context"
	"net/http"

	"mcpproxy/core/call"
)

// Classification gives tools, by name, the risks that a person has chosen.
type Classification struct {
	Risks map[string]call.Risk `json:"risks"`
}

// SuggestedRisks returns the suggestions among some tools, by name.
func SuggestedRisks(tools []Tool) map[string]call.Risk {
	risks := map[string]call.Risk{}
	for _, tool := range tools {
		if tool.SuggestedRisk != "" {
			risks[tool.Name] = tool.SuggestedRisk
		}
	}
	return risks
}

func (c *Client) ClassifyTools(ctx context.Context, server string, chosen Classification) error {
	return c.act(ctx, http.MethodPost, serverRoute(server)+"/tools/classify", chosen)
}

package admin

import (
	"mcpproxy/core/api"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/base/texts"
	"mcpproxy/core/call"
)

// ClassifyTools adds to a server's tool_risks. The suggestions are never taken unseen, so the caller names each risk.
func (a *Admin) ClassifyTools(person call.Actor, name string, chosen api.Classification) error {
	if len(chosen.Risks) == 0 {
		return call.Invalid.Errorf(`give "risks", such as {"git_status": "read"}; the server's tools have a suggested_risk`)
	}
	return a.change(person, func(text []byte) ([]byte, error) {
		s, err := a.find(name)
		if err != nil {
			return nil, err
		}
		risks := map[string]call.Risk{}
		for tool, risk := range chosen.Risks {
			if len(s.Tools) > 0 && s.Tool(tool) == nil {
				return nil, unlistedTool(name, tool)
			}
			if risks[tool], err = texts.Choose("risk", string(risk), call.Risks); err != nil {
				return nil, call.Invalid.Wrap(err)
			}
		}
		return a.patched(text, name, rawjson.Marshal(map[string]any{"tool_risks": risks}))
	})
}

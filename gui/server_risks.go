package gui

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"fyne.io/fyne/v2"

	"mcpproxy/core/api"
	"mcpproxy/core/call"
	"mcpproxy/gui/kit"
	"mcpproxy/gui/view"
)

func unratedTools(tools []api.Tool) []api.Tool {
	return slices.DeleteFunc(slices.Clone(tools), func(tool api.Tool) bool { return !tool.MayDestroy || tool.Status != call.ToolApproved })
}

func toolRiskCell(tool api.Tool) kit.Cell {
	if tool.MayDestroy {
		return riskCell(call.Destructive, "Not stated")
	}
	return riskCell(tool.Risk, view.Sentence(tool.Risk))
}

// classifyTools offers the suggested risks of a server's unrated tools, each of which the person can change.
func (w *Window) classifyTools(server string, tools []api.Tool) {
	const rowHeight, tallest = 38, 280
	chosen, list := api.SuggestedRisks(tools), kit.Column(4)
	for _, tool := range tools {
		about := kit.NewText(view.OneLine(view.Shorten(tool.Description, 200)), kit.Small, view.Muted)
		name := kit.NewText(view.OneLine(tool.Name), kit.Body, view.Plain)
		list.Add(kit.Bar(10, kit.Grow(2, name), kit.Grow(3, about), kit.Sized(140, 0, riskMenu(tool.Name, chosen))))
	}
	p := &changeDialog{w: w}
	p.offer(kit.Primary, "Set risks", "Set the risks of "+server, func() (change, error) {
		if len(chosen) == 0 {
			return nil, errors.New("choose a risk for at least one tool")
		}
		risks := maps.Clone(chosen)
		return func(ctx context.Context) error {
			return w.client.ClassifyTools(ctx, server, api.Classification{Risks: risks})
		}, nil
	})
	explanation := prose("These are guesses from the server's own names and descriptions, so check them: a read runs without your rules on writes. " +
		"A tool that is left as not stated may be destructive.")
	height := min(float32(len(tools))*rowHeight+12, tallest)
	p.show("Risks of "+view.OneLine(server), wideDialog, kit.Column(10, explanation, kit.Sized(0, height, kit.Card(kit.Scroll(kit.Pad(12, 6, list))))))
}

// riskMenu changes one tool's entry in chosen.
func riskMenu(tool string, chosen map[string]call.Risk) (menu *kit.Button) {
	label := func(risk call.Risk) string { return cmp.Or(view.Sentence(risk), "Not stated") }
	menu = kit.NewMenu(label(chosen[tool]), func() (items []*fyne.MenuItem) {
		for _, risk := range append(slices.Clone(call.Risks), "") {
			items = append(items, kit.Choice(label(risk), risk == chosen[tool], func() {
				if chosen[tool] = risk; risk == "" {
					delete(chosen, tool)
				}
				menu.Set(label(risk), false)
			}))
		}
		return items
	})
	return menu
}

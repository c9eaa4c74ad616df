package gui

import (
	"context"

	"fyne.io/fyne/v2"

	"mcpproxy/core/api"
	"mcpproxy/core/base/texts"
	"mcpproxy/core/call"
	"mcpproxy/core/config"
	"mcpproxy/gui/kit"
	"mcpproxy/gui/view"
)

func toolChange(tool api.Tool) string {
	if tool.Status == call.ToolChanged {
		return "Changed"
	}
	return "New"
}

// showTool shows a tool's definition as the server gives it, beside a form to try it from.
func (w *Window) showTool(tool api.Tool) {
	if tool.Status != call.ToolApproved {
		w.reviewServer(tool.Server)
		return
	}
	definition := w.documentPane(view.Section{Title: "Definition", Raw: string(tool.Definition)}, view.JSON(string(tool.Definition)))
	w.openSendDialog(api.Replay{Server: tool.Server, Tool: tool.Name}, definition)
}

// reviewServer shows what a server would run and what has changed. The approval names what was
// shown, so the core refuses it if anything has changed again in the meantime.
func (w *Window) reviewServer(name string) {
	ask(w.lifetime, func(ctx context.Context) (api.Review, error) { return w.client.ReviewServer(ctx, name) }, func(review api.Review, err error) {
		if err != nil {
			w.report("", err)
			return
		}
		explanation := "These tools are not the ones that you approved. A description is an instruction to your agents, so read it closely."
		if review.Server.ToolsToReview == 0 && review.Server.InstructionsToReview {
			explanation = "These instructions are not the ones that you approved. Your agents will follow them, so read them closely."
		}
		if review.Server.Quarantined {
			explanation = "Once approved, this server runs with your rights and your agents can call it. Approve it only if you know where it came from."
		}
		p := &changeDialog{w: w}
		p.offer(kit.Primary, "Approve", "Approved "+name, ready(func(ctx context.Context) error {
			return w.client.ApproveServer(ctx, name, api.ServerApproval{Fingerprint: review.Fingerprint})
		}))
		p.show("Review "+view.OneLine(name), wideDialog, kit.Column(10, prose(explanation), codeBox(reviewLines(review))))
	})
}

// codeBox holds a document in a dialog.
func codeBox(lines []view.Line) fyne.CanvasObject {
	const shortest, tallest = 110, 300
	return kit.Sized(0, min(max(float32(len(lines)+3)*18, shortest), tallest), kit.Card(kit.NewCode(lines)))
}

func heading(text string) view.Line {
	return view.Line{Tokens: []view.Token{{Kind: view.TokenKey, Text: texts.Visible(text)}}}
}

// block puts lines under a heading that folds them.
func block(title string, lines []view.Line) []view.Line {
	head := heading(title)
	head.Block, head.Folded = len(lines), " "+texts.Ellipsis
	for i := range lines {
		lines[i].Depth++
	}
	return append([]view.Line{head}, lines...)
}

func reviewLines(review api.Review) []view.Line {
	lines := block(review.Server.Name, launchLines(review.Server.Launch))
	if review.Difference != "" {
		lines = append(lines, block("What changed in its settings", view.Diff(review.Difference))...)
	}
	if review.InstructionsDifference != "" {
		lines = append(lines, block("What changed in its instructions", view.Diff(review.InstructionsDifference))...)
	}
	for _, tool := range review.Tools {
		if tool.Status != call.ToolApproved {
			lines = append(lines, block(toolChange(tool)+" tool "+tool.Name, view.Diff(tool.Difference))...)
		}
	}
	return lines
}

func launchLines(launch config.Launch) (lines []view.Line) {
	for _, fact := range view.Launch(launch) {
		lines = append(lines, view.Line{Tokens: []view.Token{{Kind: view.TokenNote, Text: fact.Name + " "}, {Kind: view.TokenText, Text: fact.Value}}})
	}
	return lines
}

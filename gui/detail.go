package gui

import (
	"context"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"mcpproxy/core/activity"
	"mcpproxy/gui/kit"
	"mcpproxy/gui/view"
)

const factsWidth = 264

// detailPane shows one record: its facts, and its documents side by side.
type detailPane struct {
	w      *Window
	root   *fyne.Container
	close  func()
	loader loader
}

// laidOut is a record ready to draw. A large result takes a moment to lay out, so that is done off Fyne's thread.
type laidOut struct {
	view.Detail
	documents [][]view.Line
	// erasable is the record's ID while it has a payload.
	erasable string
}

func newDetailPane(w *Window, onClose func()) *detailPane {
	return &detailPane{w: w, root: kit.Column(0), close: onClose, loader: loader{w: w}}
}

func (d *detailPane) load(id string) {
	fetch(&d.loader, func(ctx context.Context) (laidOut, error) {
		record, err := d.w.client.ActivityRecord(ctx, id)
		if err != nil {
			return laidOut{Detail: view.Detail{Title: "No details", Notices: []view.Notice{{Tone: view.Warning, Text: err.Error()}}}}, nil
		}
		return layOut(&record), nil
	}, d.show)
}

func layOut(record *activity.Record) laidOut {
	detail := laidOut{Detail: view.NewDetail(record)}
	if len(record.Arguments) > 0 || record.Response != "" {
		detail.erasable = record.ID
	}
	for _, section := range detail.Sections {
		detail.documents = append(detail.documents, view.JSON(section.Raw))
	}
	return detail
}

func (d *detailPane) clear() {
	d.loader.stop()
	d.root.Objects = nil
}

func (d *detailPane) show(detail laidOut) {
	title := kit.Bar(10, kit.Grow(1, kit.NewText(detail.Title, kit.Strong, view.Plain)))
	for _, link := range detail.Links {
		title.Objects = append(title.Objects, kit.NewButton(kit.Link, link.Label, nil, func() { d.w.activityLog().setFilter(link.Filter) }))
	}
	if id := detail.erasable; id != "" {
		title.Objects = append(title.Objects, kit.NewIconButton("Erase arguments and result…", theme.DeleteIcon(), func() { d.erase(id) }))
	}
	title.Objects = append(title.Objects, kit.NewIconButton("Close (Esc)", theme.CancelIcon(), d.close))
	parts := []fyne.CanvasObject{kit.Pad(12, 1, title)}
	for _, notice := range detail.Notices {
		parts = append(parts, kit.Notice(notice.Tone, notice.Text))
	}
	panes := kit.Row(0, kit.Sized(factsWidth, 0, factsPane(detail.Facts)))
	for i, section := range detail.Sections {
		panes.Objects = append(panes.Objects, kit.Rule(), kit.Grow(1, d.w.documentPane(section, detail.documents[i])))
	}
	kit.Fill(d.root, append(parts, kit.Rule(), kit.Grow(1, panes))...)
}

func (d *detailPane) erase(id string) {
	p := &changeDialog{w: d.w, then: func() { d.load(id) }}
	p.offer(kit.Danger, "Erase", "Erased", ready(func(ctx context.Context) error { return errorOf(d.w.client.ErasePayload(ctx, id)) }))
	p.show("Erase the arguments and the result?", narrowDialog, prose("They are gone for good, with the intent and every copy. The row stays, and so does the audit journal's proof of the call."))
}

func factsPane(facts []view.Fact) fyne.CanvasObject {
	return kit.Column(0, paneHeader("Summary"), kit.Grow(1, kit.Scroll(kit.Pad(12, 6, kit.Facts(facts)))))
}

// documentPane is a document under its title, with a button that copies it as it is stored.
func (w *Window) documentPane(section view.Section, lines []view.Line) fyne.CanvasObject {
	note := kit.NewText(view.Bytes(len(section.Raw)), kit.Small, view.Muted)
	if section.Truncation != "" {
		note = kit.NewText(section.Truncation, kit.Small, view.Warning)
	}
	copyButton := kit.NewIconButton("Copy "+section.Title, theme.ContentCopyIcon(), func() { w.frame.Copy(section.Raw) })
	return kit.Column(0, paneHeader(section.Title, kit.Grow(1, note), copyButton), kit.Grow(1, kit.NewCode(lines)))
}

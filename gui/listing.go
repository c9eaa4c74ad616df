package gui

import (
	"fyne.io/fyne/v2"

	"mcpproxy/gui/kit"
)

// listing is the body of a page that has a table and the selected item, or else says why it has none.
type listing struct {
	w           *Window
	root        *fyne.Container
	table       *kit.Table
	full, empty fyne.CanvasObject
}

func newListing(w *Window, table *kit.Table, full, empty fyne.CanvasObject) *listing {
	return &listing{w: w, root: kit.Grow(1, full), table: table, full: full, empty: empty}
}

func (l *listing) firstFocus() fyne.Focusable {
	if l.root.Objects[0] != l.full {
		return nil
	}
	return l.table
}

func (l *listing) showEmpty(isEmpty bool) {
	content := l.full
	if isEmpty {
		content = l.empty
	}
	if l.root.Objects[0] == content {
		return
	}
	kit.Fill(l.root, content)
	if focused := l.w.window.Canvas().Focused(); focused == nil || focused == l.table {
		l.w.focusPage()
	}
}

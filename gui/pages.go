package gui

import (
	"slices"
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"mcpproxy/core/activity"
	"mcpproxy/core/api"
	"mcpproxy/core/base/events"
	"mcpproxy/gui/kit"
	"mcpproxy/gui/view"
)

// Page names a page of the window, as the sidebar does.
type Page string

const (
	PageActivity      Page = "Activity Log"
	PageConversations Page = "Conversations"
	PageOverview      Page = "Overview"
	PageServers       Page = "Servers"
	PageApprovals     Page = "Approvals"
	PageClients       Page = "Clients"
	PageAudit         Page = "Audit"
	PageDataMap       Page = "Data map"
)

// page is built when it is first shown, and loads only while it shows.
type page interface {
	content() fyne.CanvasObject
	// load fetches what the page shows, through the loader that pace returns.
	load()
	pace() *loader
}

// pageBase is the part that every page but the Activity Log has.
type pageBase struct {
	w      *Window
	root   *fyne.Container
	loader loader
}

func newPageBase(w *Window, rest time.Duration) pageBase {
	return pageBase{w: w, loader: loader{w: w, rest: rest}}
}

func (p *pageBase) content() fyne.CanvasObject { return p.root }
func (p *pageBase) pace() *loader              { return &p.loader }

// focuser is a page with a list that should have the keyboard when the page appears.
type focuser interface{ firstFocus() fyne.Focusable }

type pageEntry struct {
	name   Page
	icon   fyne.ThemeIconName
	build  func(*Window) page
	events []string
}

func pageEntries() []pageEntry {
	return []pageEntry{
		{PageActivity, theme.IconNameList, newActivityPage, []string{api.EventActivityChanged}},
		{PageConversations, theme.IconNameHistory, newConversationsPage, []string{api.EventActivityChanged}},
		{PageOverview, theme.IconNameGrid, newOverviewPage, []string{api.EventActivityChanged}},
		{PageServers, theme.IconNameStorage, newServersPage, []string{events.ServersChanged, events.ConfigReloaded}},
		{PageApprovals, theme.IconNameConfirm, newApprovalsPage, []string{events.ApprovalsChanged}},
		{PageClients, theme.IconNameComputer, newClientsPage, []string{api.EventActivityChanged}},
		{PageAudit, theme.IconNameDocument, newAuditPage, []string{api.EventActivityChanged}},
		{PageDataMap, theme.IconNameVisibility, newDataMapPage, []string{api.EventActivityChanged}},
	}
}

func entryOf(name Page) pageEntry {
	entries := pageEntries()
	return entries[max(slices.IndexFunc(entries, func(e pageEntry) bool { return e.name == name }), 0)]
}

// goTo changes the page, and returns the new one.
func (w *Window) goTo(name Page) page {
	if w.pages[name] == nil {
		w.pages[name] = entryOf(name).build(w)
	}
	shown := w.pages[name]
	w.current = name
	w.sidebar.highlight(name)
	w.stagePage()
	shown.load()
	return shown
}

// covered reports whether the page is out of sight because the core is down. Logged rows stay true
// then, but what the other pages last heard, such as that a server is running, does not.
func (w *Window) covered() bool { return w.coreDown && w.current != PageActivity }

func (w *Window) stagePage() {
	if w.covered() {
		kit.Fill(w.stage, kit.Column(0, pageHeader(w.current, remark("")), kit.Rule(),
			kit.Grow(1, kit.Empty("Nothing to show yet", "This page fills in once MCPProxy is running."))))
	} else {
		kit.Fill(w.stage, w.pages[w.current].content())
	}
	w.focusPage()
}

func (w *Window) focusPage() {
	c := w.window.Canvas()
	if c.Overlays().Top() != nil {
		return
	}
	c.Unfocus()
	if p, ok := w.pages[w.current].(focuser); ok && !w.covered() {
		if target := p.firstFocus(); target != nil {
			c.Focus(target)
		}
	}
}

// refresh loads the current page again, no faster than its pace, because the core has news.
func (w *Window) refresh() {
	current := w.pages[w.current]
	current.pace().whenFree(current.load)
}

// showing reports whether a page is on the screen.
func (w *Window) showing(name Page) bool { return w.current == name && w.stopFollowing != nil }

// pageHeader is the first line of every page: its name, a remark that may be cut, and its actions.
func pageHeader(name Page, remark fyne.CanvasObject, actions ...fyne.CanvasObject) *fyne.Container {
	title := kit.NewText(string(name), kit.Title, view.Plain)
	return kit.Sized(0, 46, kit.Pad(12, 0, kit.Bar(10, title, kit.Grow(1, remark), kit.Bar(6, actions...))))
}

// remark is a line of lesser text.
func remark(text string) *kit.Text { return kit.NewText(text, kit.Body, view.Muted) }

func paneHeader(title string, rest ...fyne.CanvasObject) fyne.CanvasObject {
	caption := append([]fyne.CanvasObject{kit.NewText(title, kit.SmallStrong, view.Muted)}, rest...)
	return kit.Panel(theme.ColorNameHeaderBackground, kit.Sized(0, 28, kit.Pad(12, 0, kit.Bar(8, caption...))))
}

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

// startOf is the zero time for a period that has no span.
func startOf(period view.Period) time.Time {
	start, _ := activity.ParseTime(period.Span, time.Now())
	return start
}

// periodChooser is a drop-down that sets chosen.
func periodChooser(chosen *view.Period, choices []view.Period, onChosen func()) *kit.Button {
	button := kit.NewDropDown(chosen.Label, nil)
	button.OnTapped = func() {
		var items []*fyne.MenuItem
		for _, choice := range choices {
			items = append(items, kit.Choice(choice.Label, choice == *chosen, func() {
				*chosen, button.Label = choice, choice.Label
				onChosen()
			}))
		}
		button.ShowMenu(items...)
	}
	return button
}

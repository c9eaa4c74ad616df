package gui

import (
	"context"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/theme"

	"mcpproxy/core/activity"
	"mcpproxy/core/call"
	"mcpproxy/gui/kit"
	"mcpproxy/gui/view"
)

// activityPage is the table of the log, its filters and the detail pane.
type activityPage struct {
	w         *Window
	root      *fyne.Container
	filters   *filterBar
	rows      *activityRows
	table     *kit.Table
	empty     *fyne.Container
	firstStep fyne.CanvasObject
	detail    *detailPane
	split     *container.Split
	list      fyne.CanvasObject
	body      *fyne.Container

	count                       *kit.Text
	unseen, pause, export, more *kit.Button
	paused                      bool
	// selectedID follows the selected record as rows move.
	selectedID string
	// selectsOnArrival says that the selection is on a row whose page has not come yet.
	selectsOnArrival bool
	// scrollOnArrival is the row to show once a new list has come, or kit.NoRow.
	scrollOnArrival int
}

// dateWidth is the width of a column of times that may have their dates.
const dateWidth = 124

var activityColumns = []kit.TableColumn{
	{Width: 72}, {Width: 104}, {Share: 4}, {Share: 9}, {Share: 9}, {Width: 98}, {Width: 86, Align: fyne.TextAlignTrailing},
}

func newActivityPage(w *Window) page {
	p := &activityPage{w: w, count: remark(""), empty: kit.Grow(1, kit.Spacer())}
	p.rows = newActivityRows(w, p.showRows)
	p.filters = newFilterBar(w, p.setFilter)
	p.detail = newDetailPane(w, p.closeDetail)
	p.buildTable()
	p.unseen = kit.NewButton(kit.Primary, "", nil, p.showNewest)
	p.unseen.Hide()
	p.pause = kit.NewButton(kit.Outlined, "Pause", theme.MediaPauseIcon(), p.togglePause)
	p.pause.Hint = "Pause or resume live updates (" + shortcutName("P") + ")"
	p.export = kit.NewMenu("Export", p.exportItems)
	p.more = kit.NewIconButton("Sort and more", theme.MoreVerticalIcon(), func() { p.more.ShowMenu(p.moreItems()...) })

	p.firstStep = kit.Notice(view.Accent, "No calls yet. Once an AI client is connected, each of its calls appears here as it happens.",
		kit.NewButton(kit.Primary, "Connect a client", nil, func() { w.goTo(PageClients) }))
	p.firstStep.Hide()
	p.list = container.NewStack(p.table, p.empty)
	p.split = container.NewVSplit(p.list, p.detail.root)
	p.split.Offset = w.app.Preferences().FloatWithFallback(splitKey, 0.5)
	p.body = kit.Grow(1, p.list)
	p.root = kit.Column(0, pageHeader(PageActivity, p.count, p.unseen, p.pause, p.export, p.more), p.filters.root, p.firstStep, kit.Rule(), p.body)
	return p
}

func (p *activityPage) buildTable() {
	columns := make([]kit.TableColumn, len(view.Columns))
	for i, column := range view.Columns {
		columns[i] = activityColumns[i]
		if columns[i].Title = column.Title; column.Sort != "" {
			columns[i].OnTapped = func() { p.setQuery(column.Clicked(p.rows.query)) }
		}
	}
	p.table = kit.NewTable(columns...)
	p.table.Length = func() int { return p.rows.total }
	p.table.Row = func(index int) kit.TableRow { return activityRow(p.rows.at(index)) }
	p.table.OnSelected = p.selectRow
	p.table.OnScrolled = p.catchUp
	p.showSort()
}

// catchUp fetches the rows that have come into sight, and lets in new ones if nothing holds them back any more.
func (p *activityPage) catchUp() {
	p.rows.want(p.table.InSight())
	if p.rows.unseen > 0 && p.followsLog() {
		p.pace().whenFree(p.load)
	}
}

var riskIcons = map[call.Risk]fyne.ThemeIconName{
	call.Read:        theme.IconNameVisibility,
	call.Write:       theme.IconNameDocumentCreate,
	call.Destructive: theme.IconNameDelete,
}

func riskCell(risk call.Risk, text string) kit.Cell {
	cell := kit.Cell{Text: text}
	if icon, known := riskIcons[risk]; known {
		cell.Icon, cell.Mark = theme.Icon(icon), view.RiskTone(risk)
	}
	return cell
}

func activityRow(record *activity.Record) kit.TableRow {
	if record == nil {
		return kit.TableRow{}
	}
	row := view.NewRow(record, time.Now())
	intent := riskCell(row.Risk, row.Intent)
	intent.Hint = view.IntentText(record.Intent)
	status := kit.Cell{Text: row.Status, Mark: row.StatusTone, Tone: row.StatusTone, Hint: record.ErrorMessage}
	if row.StatusTone == view.Good {
		status.Tone = view.Muted
	}
	details, wash := kit.Cell{Text: row.Details}, view.Tone("")
	if row.Alarming {
		details.Icon, details.Mark, wash = theme.WarningIcon(), view.Bad, view.Bad
	}
	return kit.TableRow{Wash: wash, Cells: []kit.Cell{
		{Text: row.Time, Tone: view.Muted, Hint: view.FullTime(record.Timestamp)},
		{Text: row.Type, Tone: view.Muted}, {Text: row.Server}, details, intent, status, {Text: row.Duration, Tone: view.Muted},
	}}
}

func (p *activityPage) content() fyne.CanvasObject { return p.root }
func (p *activityPage) pace() *loader              { return &p.rows.live }
func (p *activityPage) firstFocus() fyne.Focusable { return p.table }

// followsLog reports whether new rows may come into the table. Once it is scrolled they would move
// what is being read, so they are only counted.
func (p *activityPage) followsLog() bool { return !p.rows.loaded || !p.paused && p.table.AtTop() }

// keepsSelectionInSight reports whether a selected row that shows now would still show in a newer list.
func (p *activityPage) keepsSelectionInSight(firstPage []activity.Record) bool {
	room := p.table.Capacity()
	if selected := p.table.Selected(); selected == kit.NoRow || selected >= room {
		return true
	}
	return slices.ContainsFunc(firstPage[:min(room, len(firstPage))], func(r activity.Record) bool { return r.ID == p.selectedID })
}

func (p *activityPage) load() {
	if p.followsLog() {
		p.rows.advance(func(firstPage []activity.Record) bool { return p.followsLog() && p.keepsSelectionInSight(firstPage) })
	} else {
		p.rows.countUnseen()
	}
}

func (p *activityPage) setFilter(filter activity.Filter) {
	query := p.rows.query
	query.Filter = filter
	p.setQuery(query)
}

func (p *activityPage) setQuery(query activity.Query) {
	p.restart(query, 0)
	p.filters.show(query.Filter)
	p.showSort()
	kit.Arrange(p.root)
}

// showNewest lets in the rows that were only counted, and goes to them.
func (p *activityPage) showNewest() {
	if query := p.rows.query; query.Ascending && view.Columns[0].Sorts(query) {
		p.restart(query, math.MaxInt32)
	} else {
		p.restart(query, 0)
	}
}

func (p *activityPage) restart(query activity.Query, scrollTo int) {
	p.scrollOnArrival, p.selectsOnArrival = scrollTo, false
	p.rows.restart(query)
	p.load()
}

func (p *activityPage) showSort() {
	for i, column := range view.Columns {
		switch target := &p.table.Columns[i]; {
		case !column.Sorts(p.rows.query):
			target.Arrow = nil
		case p.rows.query.Ascending:
			target.Arrow = theme.MoveUpIcon()
		default:
			target.Arrow = theme.MoveDownIcon()
		}
	}
}

// showRows follows every change of the list.
func (p *activityPage) showRows() {
	if p.scrollOnArrival != kit.NoRow {
		p.table.ScrollTo(p.scrollOnArrival)
		p.scrollOnArrival = kit.NoRow
	}
	if timeColumn := &p.table.Columns[0]; p.rows.holdsOtherDays() {
		timeColumn.Width = max(timeColumn.Width, dateWidth)
	}
	if p.selectsOnArrival {
		p.selectRow(p.table.Selected())
		p.table.Refresh()
	} else {
		p.table.SetSelected(p.rows.indexOf(p.selectedID))
	}
	p.count.Set(view.Count(p.rows.total, "row"))
	if p.rows.unseen > 0 || p.unseen.Visible() {
		p.unseen.Label = "Show " + view.Number(p.rows.unseen) + " new"
		kit.SetVisible(p.unseen, p.rows.unseen > 0)
		p.root.Objects[0].Refresh()
	}
	p.explainEmptiness()
	p.rows.want(p.table.InSight())
}

func (p *activityPage) explainEmptiness() {
	summary := view.FilterSummary(p.rows.query.Filter, time.Now())
	noMatch, noCalls := len(summary) > 0 && p.rows.total == 0, len(summary) == 0 && p.rows.lacksCalls()
	if noMatch {
		kit.Fill(p.empty, kit.Empty("Nothing matches these filters", strings.Join(summary, " · "),
			kit.NewButton(kit.Outlined, "Clear filters", nil, func() { p.setFilter(activity.Filter{}) })))
	}
	if noMatch != p.empty.Visible() || noCalls != p.firstStep.Visible() {
		kit.SetVisible(p.empty, noMatch)
		kit.SetVisible(p.firstStep, noCalls)
		kit.Arrange(p.root)
	}
}

func (p *activityPage) selectRow(index int) {
	record := p.rows.at(index)
	if p.selectsOnArrival = record == nil && index != kit.NoRow; record != nil {
		p.openDetail(record.ID)
	}
}

func (p *activityPage) openDetail(id string) {
	if id == p.selectedID {
		return
	}
	p.selectedID = id
	p.detail.load(id)
	if p.body.Objects[0] != p.split {
		kit.Fill(p.body, p.split)
		if row := p.table.Selected(); row != kit.NoRow {
			p.table.ScrollTo(row)
		}
	}
}

func (p *activityPage) closeDetail() {
	p.selectedID, p.selectsOnArrival = "", false
	p.table.SetSelected(kit.NoRow)
	p.detail.clear()
	kit.Fill(p.body, p.list)
	p.w.focusPage()
	p.catchUp()
}

func (p *activityPage) togglePause() {
	p.paused = !p.paused
	label, icon := "Pause", theme.MediaPauseIcon()
	if p.paused {
		label, icon = "Resume", theme.MediaPlayIcon()
	}
	p.pause.Label, p.pause.Icon, p.pause.Active = label, icon, p.paused
	kit.Arrange(p.root)
	p.load()
}

func (p *activityPage) exportItems() []*fyne.MenuItem {
	item := func(label, name string, format activity.Format, bodies bool) *fyne.MenuItem {
		export := activity.Export{Query: p.rows.query, Format: format, IncludeBodies: bodies}
		return fyne.NewMenuItem(label, func() {
			p.w.saveAs(name, func(ctx context.Context, out io.Writer) error { return p.w.client.ExportActivity(ctx, export, out) })
		})
	}
	return []*fyne.MenuItem{
		item("CSV…", "activity.csv", activity.FormatCSV, false),
		item("JSON Lines…", "activity.jsonl", activity.FormatJSONLines, false),
		item("JSON Lines with arguments and results…", "activity.jsonl", activity.FormatJSONLines, true),
	}
}

// moreItems lets the keyboard sort, and holds the filters that are seldom used.
func (p *activityPage) moreItems() []*fyne.MenuItem {
	var items []*fyne.MenuItem
	for i, column := range view.Columns {
		if column.Sort != "" {
			items = append(items, kit.Choice("Sort by "+strings.ToLower(column.Title), column.Sorts(p.rows.query), p.table.Columns[i].OnTapped))
		}
	}
	filter := p.rows.query.Filter
	toggle := func(label string, flag *bool) *fyne.MenuItem {
		return kit.Choice(label, *flag, func() {
			*flag = !*flag
			p.setFilter(filter)
		})
	}
	return append(items, fyne.NewMenuItemSeparator(),
		toggle("Only rows with masked secrets", &filter.SensitiveOnly),
		toggle("Include successful call_tool_* rows", &filter.IncludeCallTool))
}

func (w *Window) activityLog() *activityPage { return w.goTo(PageActivity).(*activityPage) }

// showRows goes to the rows that match a filter, newest first.
func (w *Window) showRows(filter activity.Filter) {
	log := w.activityLog()
	log.closeDetail()
	log.setQuery(activity.Query{Filter: filter})
}

// ShowRecord brings the window to the front with one record's details open.
func (w *Window) ShowRecord(id string) {
	w.Show(PageActivity)
	w.showRows(activity.Filter{})
	w.activityLog().openDetail(id)
}

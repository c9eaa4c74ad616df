package gui

import (
	"fmt"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/theme"

	"mcpproxy/assets"
	"mcpproxy/gui/kit"
	"mcpproxy/gui/view"
)

const sidebarWidth = 156

type sidebar struct {
	w              *Window
	content        fyne.CanvasObject
	items          map[Page]*kit.Button
	state, address *kit.Text
}

func newSidebar(w *Window) *sidebar {
	s := &sidebar{w: w, items: map[Page]*kit.Button{}}
	s.state, s.address = kit.NewText("", kit.SmallStrong, view.Muted), kit.NewText("", kit.Small, view.Muted)
	logo := canvas.NewImageFromResource(fyne.NewStaticResource("logo.png", assets.Icon))
	name := kit.Bar(8, kit.Sized(22, 22, logo), kit.NewText("MCPProxy", kit.Strong, view.Plain))
	list := kit.Column(2, kit.Sized(0, 38, kit.Pad(7, 0, name)))
	for i, entry := range pageEntries() {
		item := kit.NewButton(kit.Item, string(entry.name), theme.Icon(entry.icon), func() { w.goTo(entry.name) })
		item.Hint = shortcutName(fmt.Sprint(i + 1))
		s.items[entry.name] = item
		list.Objects = append(list.Objects, kit.Sized(0, 30, item))
	}
	appearance := kit.NewButton(kit.Item, "Appearance", theme.ColorPaletteIcon(), nil)
	appearance.OnTapped = func() { appearance.ShowMenu(s.appearances()...) }
	list.Objects = append(list.Objects, kit.Spacer(), appearance, kit.Pad(10, 6, kit.Column(0, s.state, s.address)))
	s.content = kit.Sized(sidebarWidth, 0, kit.Panel(kit.ColorSidebar, kit.Pad(8, 4, list)))
	return s
}

func (s *sidebar) appearances() []*fyne.MenuItem {
	var items []*fyne.MenuItem
	for _, choice := range []kit.Appearance{kit.System, kit.Light, kit.Dark} {
		items = append(items, kit.Choice(view.Sentence(choice), choice == s.w.appearance(), func() { s.w.setAppearance(choice) }))
	}
	return items
}

func (s *sidebar) highlight(current Page) {
	for name, item := range s.items {
		item.Set(item.Label, name == current)
	}
}

func (s *sidebar) showStatus() {
	state, address, waiting := "Not running", "", map[Page]int{}
	s.state.Tone = view.Warning
	if status := s.w.status; status != nil {
		state, address, s.state.Tone = "Running", status.ListenAddress, view.Good
		waiting = map[Page]int{PageServers: status.Servers.ToReview, PageApprovals: status.PendingApprovals}
	}
	if s.w.frozen != nil {
		state = "Not responding"
	}
	s.state.Set(state)
	s.address.Set(address)
	for name, item := range s.items {
		if item.Badge = ""; waiting[name] > 0 {
			item.Badge = view.Number(waiting[name])
		}
		item.Refresh()
	}
}

package gui

import (
	"fmt"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/driver/desktop"
)

// shortcutName spells a shortcut as this system's users know it.
func shortcutName(key string) string {
	if fyne.KeyModifierShortcutDefault == fyne.KeyModifierSuper {
		return "Cmd+" + key
	}
	return "Ctrl+" + key
}

func (w *Window) bindKeys() {
	c := w.window.Canvas()
	bind := func(key fyne.KeyName, do func()) {
		c.AddShortcut(&desktop.CustomShortcut{KeyName: key, Modifier: fyne.KeyModifierShortcutDefault}, func(fyne.Shortcut) {
			if c.Overlays().Top() == nil {
				do()
			}
		})
	}
	for i, entry := range pageEntries() {
		bind(fyne.KeyName(fmt.Sprint(i+1)), func() { w.goTo(entry.name) })
	}
	bind(fyne.KeyF, func() { c.Focus(w.activityLog().filters.search) })
	bind(fyne.KeyP, func() { w.activityLog().togglePause() })
	bind(fyne.KeyE, func() { w.activityLog().export.Tapped(nil) })
	bind(fyne.KeyO, w.chooseConfigFile)
	c.SetOnTypedKey(func(event *fyne.KeyEvent) {
		if event.Name == fyne.KeyEscape {
			w.escape()
		}
	})
}

// escape closes the topmost thing that is open.
func (w *Window) escape() {
	if top := w.window.Canvas().Overlays().Top(); top != nil {
		top.Hide()
		return
	}
	if log, onLog := w.pages[w.current].(*activityPage); onLog {
		log.closeDetail()
	} else {
		w.focusPage()
	}
}

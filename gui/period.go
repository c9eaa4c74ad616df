package gui

import (
	"time"

	"fyne.io/fyne/v2"

	"mcpproxy/core/activity"
	"mcpproxy/gui/kit"
	"mcpproxy/gui/view"
)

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

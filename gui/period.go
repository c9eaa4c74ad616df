package gui

import (
	"time"

	"fyne.io/fyne/v2"

	"mcpproxy/core/activity"
	"mcpproxy/gui/kit"
)

// period is a span of time that ends now.
type period struct{ label, span string }

var periods = []period{
	{"Last 15 minutes", "15m"}, {"Last hour", "1h"}, {"Last 24 hours", "24h"}, {"Last 7 days", "7d"}, {"Last 30 days", "30d"},
}

// start is the zero time for a period that has no span.
func (p period) start() time.Time {
	start, _ := activity.ParseTime(p.span, time.Now())
	return start
}

// periodChooser is a drop-down that sets chosen.
func periodChooser(chosen *period, choices []period, onChosen func()) *kit.Button {
	button := kit.NewDropDown(chosen.label, nil)
	button.OnTapped = func() {
		var items []*fyne.MenuItem
		for _, choice := range choices {
			items = append(items, kit.Choice(choice.label, choice == *chosen, func() {
				*chosen, button.Label = choice, choice.label
				onChosen()
			}))
		}
		button.ShowMenu(items...)
	}
	return button
}

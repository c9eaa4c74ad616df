package kit

import (
	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/widget"

	"mcpproxy/gui/view"
)

// Dialog asks or tells something above the window. Escape closes it.
type Dialog struct {
	popUp   *widget.PopUp
	width   float32
	body    fyne.CanvasObject
	scroll  *fyne.Container
	problem *fyne.Container
	actions []*Button
}

// ShowDialog opens a dialog with a button that only closes it, followed by the actions. The body
// scrolls when it is taller than the window. The focus starts on the first field, or else on the
// closing button, so that a stray Enter agrees to nothing. Enter in a one-line field presses the last action.
func ShowDialog(c fyne.Canvas, title string, width float32, body fyne.CanvasObject, closeLabel string, actions ...*Button) *Dialog {
	d := &Dialog{width: width, body: body, scroll: Grow(1, Scroll(body)), problem: Column(0), actions: actions}
	buttons := Bar(8, Spacer(), NewButton(Outlined, closeLabel, nil, d.Close))
	for _, action := range actions {
		buttons.Objects = append(buttons.Objects, action)
	}
	heading := NewParagraph(title, Title, view.Plain)
	heading.MaxLines = 2
	d.popUp = widget.NewModalPopUp(Pad(16, 14, Column(10, heading, d.scroll, d.problem, buttons)), c)
	d.popUp.Show()
	d.Fit()
	c.FocusNext()
	return d
}

func (d *Dialog) submitOnEnter(object fyne.CanvasObject) {
	switch object := object.(type) {
	case *Entry:
		if !object.MultiLine && len(d.actions) > 0 {
			object.OnSubmitted = func(string) { d.actions[len(d.actions)-1].Tapped(nil) }
		}
	case *fyne.Container:
		for _, child := range object.Objects {
			d.submitOnEnter(child)
		}
	}
}

// Fit adapts the dialog to its body, after a change to what the body shows.
func (d *Dialog) Fit() {
	d.submitOnEnter(d.body)
	const margin = 48
	room := d.popUp.Canvas.Size()
	width := min(d.width, room.Width-margin)
	d.popUp.Resize(fyne.NewSize(width, room.Height-margin))
	rest := d.popUp.Content.Size().Height - d.scroll.Size().Height + d.popUp.MinSize().Height - d.popUp.Content.MinSize().Height
	d.popUp.Resize(fyne.NewSize(width, min(rest+d.body.MinSize().Height+2, room.Height-margin)))
}

// Fail shows why an action did not work. The dialog stays open with what was typed.
func (d *Dialog) Fail(err error) {
	Fill(d.problem, Notice(view.Bad, err.Error()))
	d.Fit()
}

func (d *Dialog) Close() { d.popUp.Hide() }

func Field(caption string, input fyne.CanvasObject) *fyne.Container {
	return Column(2, NewText(caption, Small, view.Muted), input)
}

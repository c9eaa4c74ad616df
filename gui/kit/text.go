package kit

import (
	"cmp"
	"slices"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/driver/desktop"
	"fyne.io/fyne/v2/theme"

	"mcpproxy/gui/view"
)

// Text is one line. What does not fit ends in an ellipsis and shows whole on hover.
type Text struct {
	surface
	Text string
	Font Font
	Tone view.Tone
}

func NewText(text string, font Font, tone view.Tone) *Text {
	t := &Text{Text: view.OneLine(text), Font: font, Tone: tone}
	t.extend(t)
	return t
}

func (t *Text) Set(text string) {
	t.Text = view.OneLine(text)
	t.Refresh()
}

func (t *Text) minSize() fyne.Size {
	const widest = 2000
	return fyne.NewSize(t.Font.width(t.Font.fit(t.Text, widest)), t.Font.lineHeight())
}

func (t *Text) draw(p *pen, area rect) {
	p.text(area, t.Text, t.Font, toneColor(t.Tone), fyne.TextAlignLeading)
}

func (t *Text) MouseIn(event *desktop.MouseEvent) {
	if t.Font.fit(t.Text, t.Size().Width) != t.Text {
		t.tip(t.Text, event)
	}
}

func (t *Text) MouseMoved(*desktop.MouseEvent) {}
func (t *Text) MouseOut()                      { t.tip("", nil) }

// Paragraph is text that wraps. It belongs in a Column, or in a Grow of a Row or Bar.
type Paragraph struct {
	surface
	Text  string
	Font  Font
	Tone  view.Tone
	Align fyne.TextAlign
	// MaxLines ends a longer text with an ellipsis. Zero means no limit.
	MaxLines int

	lines        []string
	wrappedText  string
	wrappedWidth float32
}

func NewParagraph(text string, font Font, tone view.Tone) *Paragraph {
	p := &Paragraph{Text: text, Font: font, Tone: tone}
	p.extend(p)
	return p
}

func (g *Paragraph) wrapped() []string {
	width := g.Size().Width
	if width <= 0 {
		return []string{""}
	}
	if width != g.wrappedWidth || g.Text != g.wrappedText {
		g.lines, g.wrappedText, g.wrappedWidth = g.Font.wrap(g.Text, width, cmp.Or(g.MaxLines, -1)), g.Text, width
	}
	return g.lines
}

func (g *Paragraph) minSize() fyne.Size {
	return fyne.NewSize(0, float32(len(g.wrapped()))*g.Font.lineHeight())
}

func (g *Paragraph) draw(p *pen, area rect) {
	area.h = g.Font.lineHeight()
	for _, line := range g.wrapped() {
		at := area
		if g.Align == fyne.TextAlignCenter {
			at = area.after((area.w - g.Font.width(line)) / 2)
		}
		p.write(at, line, g.Font, toneColor(g.Tone))
		area.y += area.h
	}
}

// Facts lists names and their values in two columns. A click on a value copies it.
func Facts(facts []view.Fact) fyne.CanvasObject {
	var nameWidth float32
	for _, fact := range facts {
		nameWidth = max(nameWidth, Small.width(fact.Name))
	}
	list := Column(2)
	for _, fact := range facts {
		value := &factValue{Paragraph{Text: fact.Value, Font: Small, MaxLines: 12}}
		if !strings.ContainsAny(fact.Value, " /\\") {
			// An identifier has nowhere to break.
			value.MaxLines = 1
		}
		value.extend(value)
		list.Objects = append(list.Objects, Row(10, Sized(nameWidth+2, 0, NewParagraph(fact.Name, Small, view.Muted)), Grow(1, value)))
	}
	return list
}

type factValue struct{ Paragraph }

func (v *factValue) Tapped(*fyne.PointEvent) { v.copy(v.Text) }
func (v *factValue) Cursor() desktop.Cursor  { return desktop.PointerCursor }

// Label is a heading followed by as many of its notes as there is room for.
type Label struct {
	surface
	Text  string
	Notes []string
	font  Font
}

func NewLabel(font Font) *Label {
	l := &Label{font: font}
	l.extend(l)
	return l
}

func (l *Label) minSize() fyne.Size { return fyne.NewSize(0, tableRowHeight) }

func (l *Label) draw(p *pen, area rect) {
	area = area.inset(cellPadding, 0)
	area = area.after(p.write(area, l.font.fit(l.Text, area.w), l.font, theme.ColorNameForeground) + noteGap)
	notes := slices.DeleteFunc(slices.Clone(l.Notes), func(note string) bool { return note == "" })
	for len(notes) > 0 && Small.reckon(strings.Join(notes, " · ")) > area.w {
		notes = notes[:len(notes)-1]
	}
	p.text(area, strings.Join(notes, " · "), Small, colorMuted, fyne.TextAlignLeading)
}

package kit

import (
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/driver/desktop"

	"mcpproxy/gui/view"
)

// Snippet is the start of a document in colour, with its lines run together into one.
type Snippet struct {
	surface
	Lines    []view.Line
	OnTapped func()
}

func NewSnippet(onTapped func()) *Snippet {
	s := &Snippet{OnTapped: onTapped}
	s.extend(s)
	return s
}

func (s *Snippet) minSize() fyne.Size      { return fyne.NewSize(0, codeRowHeight) }
func (s *Snippet) Tapped(*fyne.PointEvent) { s.OnTapped() }
func (s *Snippet) Cursor() desktop.Cursor  { return desktop.PointerCursor }

func (s *Snippet) draw(p *pen, area rect) {
	for _, line := range s.Lines {
		for _, token := range line.Tokens {
			text := strings.TrimLeft(token.Text, " ")
			shown := Mono.fit(text, area.w)
			if area = area.after(p.write(area, shown, Mono, tokenColors[token.Kind])); shown != text || area.w < 2*Mono.advance(' ') {
				return
			}
		}
		area = area.after(Mono.advance(' '))
	}
}

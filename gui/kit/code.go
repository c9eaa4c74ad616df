package kit

import (
	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"mcpproxy/gui/view"
)

const (
	codeRowHeight = 18
	codeGutter    = 22
	codeIndent    = 14
)

var tokenColors = map[view.TokenKind]fyne.ThemeColorName{
	view.TokenKey:         colorKey,
	view.TokenString:      theme.ColorNameSuccess,
	view.TokenNumber:      colorNumber,
	view.TokenBool:        colorBool,
	view.TokenNull:        theme.ColorNameError,
	view.TokenPunctuation: colorMuted,
	view.TokenText:        theme.ColorNameForeground,
	view.TokenNote:        theme.ColorNamePlaceHolder,
	view.TokenAdded:       theme.ColorNameSuccess,
	view.TokenRemoved:     theme.ColorNameError,
}

// Code shows a document in colour. Long lines wrap, and blocks fold on a click or with the keys.
type Code struct {
	list
	lines  []view.Line
	folded map[int]bool
	// wrapped is the document as rows, for the width wrappedAt.
	wrapped    []codeRow
	wrappedAt  float32
	followsEnd bool
}

// codeRow is the bytes from start to end of the text of a line.
type codeRow struct{ line, start, end int }

func NewCode(lines []view.Line) *Code {
	c := &Code{lines: lines, folded: map[int]bool{}}
	c.extendList(c, codeRowHeight, 4)
	return c
}

// Follow replaces a document that grows at its end, such as a log. The end stays in sight if it was.
func (c *Code) Follow(lines []view.Line) {
	atEnd := c.offset >= c.maxOffset()
	c.lines, c.wrappedAt, c.cursor = lines, 0, NoRow
	c.followsEnd = atEnd
	c.Refresh()
}

func (c *Code) moved()    {}
func (c *Code) scrolled() { c.followsEnd = false }

func (c *Code) length() int {
	if width := c.Size().Width; width != c.wrappedAt {
		c.wrap(width)
	}
	return len(c.wrapped)
}

func (c *Code) tokens(line int) []view.Token {
	tokens := c.lines[line].Tokens
	if c.folded[line] {
		return append(tokens[:len(tokens):len(tokens)], view.Token{Kind: view.TokenNote, Text: c.lines[line].Folded})
	}
	return tokens
}

// indent is where a row starts. It stops at half the width, however deep the document goes.
func (c *Code) indent(row codeRow) float32 {
	depth := c.lines[row.line].Depth
	if row.start > 0 {
		depth++
	}
	return codeGutter + min(float32(depth)*codeIndent, c.Size().Width/2)
}

func (c *Code) wrap(width float32) {
	c.wrapped, c.wrappedAt = c.wrapped[:0], width
	for line := 0; line < len(c.lines) && width > 0; line++ {
		text := view.Join(c.tokens(line))
		for row := (codeRow{line: line}); ; row.start = row.end {
			row.end = row.start + Mono.breakAt(text[row.start:], width-c.indent(row)-scrollBarWidth)
			if c.wrapped = append(c.wrapped, row); row.end == len(text) {
				break
			}
		}
		if c.folded[line] {
			line += c.lines[line].Block
		}
	}
}

func (c *Code) draw(p *pen, area rect) {
	if c.followsEnd {
		c.offset = c.maxOffset()
	}
	c.drawRows(p, area, func(index int, area rect) {
		row := c.wrapped[index]
		opensBlock := row.start == 0 && c.lines[row.line].Block > 0
		if c.focused && index == max(c.cursor, 0) {
			p.fill(area, theme.ColorNameFocus)
		} else if opensBlock && index == c.hovered {
			p.fill(area, theme.ColorNameHover)
		}
		area = area.after(c.indent(row))
		if opensBlock {
			arrow := theme.MenuDropDownIcon()
			if c.folded[row.line] {
				arrow = theme.MenuExpandIcon()
			}
			p.icon(area.after(-iconSize-1), arrow, colorMuted)
		}
		at := 0
		for _, token := range c.tokens(row.line) {
			if from, to := max(row.start-at, 0), min(row.end-at, len(token.Text)); from < to {
				area = area.after(p.write(area, token.Text[from:to], Mono, tokenColors[token.Kind]))
			}
			at += len(token.Text)
		}
	})
}

// cursorLine returns the line under the cursor, or NoRow.
func (c *Code) cursorLine() int {
	if row := max(c.cursor, 0); row < c.length() {
		return c.wrapped[row].line
	}
	return NoRow
}

func (c *Code) fold(folded func(was bool) bool) {
	if line := c.cursorLine(); line != NoRow && c.lines[line].Block > 0 {
		c.folded[line], c.wrappedAt = folded(c.folded[line]), 0
		c.Refresh()
	}
}

func toggled(was bool) bool { return !was }

func (c *Code) Tapped(event *fyne.PointEvent) {
	if row := c.press(event.Position); row != NoRow {
		c.moveCursor(row)
		c.fold(toggled)
	}
}

func (c *Code) TypedKey(event *fyne.KeyEvent) {
	switch event.Name {
	case fyne.KeyReturn, fyne.KeyEnter, fyne.KeySpace:
		c.fold(toggled)
	case fyne.KeyLeft, fyne.KeyRight:
		c.fold(func(bool) bool { return event.Name == fyne.KeyLeft })
	default:
		c.cursor = max(c.cursor, 0)
		c.list.TypedKey(event)
	}
}

// TypedShortcut copies the line under the cursor.
func (c *Code) TypedShortcut(shortcut fyne.Shortcut) {
	if _, copying := shortcut.(*fyne.ShortcutCopy); !copying {
		passOnShortcut(c, shortcut)
	} else if line := c.cursorLine(); line != NoRow {
		c.copy(view.Join(c.tokens(line)))
	}
}

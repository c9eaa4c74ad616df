package kit

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/test"
	"fyne.io/fyne/v2/theme"
	"pgregory.net/rapid"

	"mcpproxy/gui/view"
)

func showing(document *Document) *Code {
	code := NewCode(nil)
	code.Resize(fyne.NewSize(400, 200))
	test.WidgetRenderer(code)
	code.Open(document)
	return code
}

// rowsInSight is the text of each row that is drawn, without the number of its line.
func rowsInSight(code *Code) (rows []string) {
	last := float32(-1000)
	for _, object := range test.WidgetRenderer(code).Objects() {
		text, ok := object.(*canvas.Text)
		if !ok || text.Position().X < code.gutter()-1 {
			continue
		}
		if text.Position().Y != last {
			rows, last = append(rows, ""), text.Position().Y
		}
		rows[len(rows)-1] += text.Text
	}
	return rows
}

func press(code *Code, key fyne.KeyName) { code.TypedKey(&fyne.KeyEvent{Name: key}) }

// unevenText has short lines, lines that wrap, and lines of several pieces. No two of its words are alike.
func unevenText(lines int) string {
	var text strings.Builder
	for line := range lines {
		for word := range []int{1, 30, 1, 1}[line%4] + 1500*(line%200/199) {
			fmt.Fprintf(&text, "é%d.%d ", line, word)
		}
		text.WriteString("\n")
	}
	return text.String()
}

func TestScrollingEitherWayPassesEveryRowOfALargeDocumentOnce(t *testing.T) {
	text := unevenText(1000)
	for name, document := range map[string]*Document{"text": NewTextDocument(text), "lines": NewDocument(view.Text(text))} {
		code := showing(document)
		read := func(key fyne.KeyName) (rows []string) {
			for last := (codeRow{piece: -1}); ; press(code, key) {
				row := code.row(code.cursor)
				if first, end := code.InSight(); code.cursor < first || code.cursor >= end {
					t.Fatalf("%s: the cursor is on row %d, with %d to %d in sight", name, code.cursor, first, end)
				}
				if row == last {
					return rows
				}
				rows, last = append(rows, view.Join(sliceTokens(code.line(row.piece).Tokens, row.start, row.end))), row
			}
		}
		press(code, fyne.KeyEnd)
		if rows := rowsInSight(code); !strings.HasSuffix(rows[len(rows)-1], "é999.1500 ") {
			t.Errorf("%s: End shows %q", name, rows)
		}
		up := read(fyne.KeyUp)
		slices.Reverse(up)
		if down, want := read(fyne.KeyDown), strings.ReplaceAll(text, "\n", ""); strings.Join(up, "") != want || strings.Join(down, "") != want {
			t.Errorf("%s: going up or down skips or repeats some of the text", name)
		}
	}
}

func TestFindCountsAsIfNoLineWereCutIntoPieces(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		unit := rapid.StringOfN(rapid.RuneFrom([]rune("abЯя")), 1, 7, -1).Draw(rt, "unit")
		wanted := rapid.StringOfN(rapid.RuneFrom([]rune("abя")), 1, 4, -1).Draw(rt, "wanted")
		text := strings.Repeat(unit, 2*longestPiece/len(unit)+9) + "\n" + unit
		if got, want := len(NewTextDocument(text).Find(t.Context(), wanted)), strings.Count(strings.ToLower(text), wanted); got != want {
			rt.Fatalf("%d hits, want %d", got, want)
		}
	})
}

func TestAHitIsUnfoldedScrolledToAndMarked(t *testing.T) {
	document := NewDocument(view.JSON(`{"list":[` + strings.Repeat("1,", 5000) + `"the Needle"],"after":true}`))
	code := showing(document)
	press(code, fyne.KeyDown)
	press(code, fyne.KeyLeft)
	if rows := rowsInSight(code); len(rows) != 4 {
		t.Fatalf("folded, it shows %q", rows)
	}
	code.Mark(document.Find(t.Context(), "needle"), 0)
	if rows := rowsInSight(code); !slices.Contains(rows, `"the Needle"`) {
		t.Fatalf("it shows %q", rows)
	}
	marks := slices.DeleteFunc(slices.Clone(test.WidgetRenderer(code).Objects()), func(object fyne.CanvasObject) bool {
		box, ok := object.(*canvas.Rectangle)
		return !ok || box.FillColor != theme.Color(colorFoundNow)
	})
	if len(marks) != 1 || marks[0].Size().Width-Mono.width("Needle") > 1 {
		t.Errorf("the marks are %v", marks)
	}
}

func TestAPathKeepsItsEnd(t *testing.T) {
	cell := Cell{Text: "read_file", Note: "/home/pat/projects/shop/config/database.yml", KeepsEnd: true}
	if text, note := cell.fit(220); text != "read_file" || note != "…/config/database.yml" {
		t.Errorf("%q, %q", text, note)
	}
}

func TestEndBeforeTheRestHasComeLeadsToTheTrueEnd(t *testing.T) {
	text := unevenText(1000) + "the end"
	code := showing(NewTextDocument(text[:9000]))
	press(code, fyne.KeyEnd)
	code.Extend(NewTextDocument(text))
	if rows := rowsInSight(code); rows[len(rows)-1] != "the end" {
		t.Errorf("it shows %q", rows)
	}
}

package kit

import (
	"slices"
	"strconv"
	"testing"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/test"
)

func TestTheLastOfManyRowsAreEvenlySpacedAndOnlyTheyAreAskedFor(t *testing.T) {
	const length = 10_000_000
	table, asked := NewTable(TableColumn{Share: 1}), 0
	table.Length = func() int { return length }
	table.Row = func(index int) TableRow {
		asked++
		return TableRow{Cells: []Cell{{Text: strconv.Itoa(index)}}}
	}
	table.Resize(fyne.NewSize(200, 4*tableRowHeight))
	table.Dragged(&fyne.DragEvent{PointEvent: fyne.PointEvent{Position: fyne.NewPos(195, 500)}, Dragged: fyne.NewDelta(0, 490)})
	table.Scrolled(&fyne.ScrollEvent{Scrolled: fyne.NewDelta(0, 1)})

	var texts []string
	var heights []float32
	for _, object := range test.WidgetRenderer(table).Objects() {
		if text, ok := object.(*canvas.Text); ok {
			texts, heights = append(texts, text.Text), append(heights, text.Position().Y)
		}
	}
	if !slices.Equal(texts, []string{"9999995", "9999996", "9999997", "9999998", "9999999"}) || asked > 20 {
		t.Errorf("drew %v after asking for %d rows", texts, asked)
	}
	for i := range heights[1:] {
		if heights[i+1]-heights[i] != tableRowHeight {
			t.Errorf("rows at %v", heights)
		}
	}
}

func TestDraggingAnEdgeResizesTheColumnsBesideIt(t *testing.T) {
	table := NewTable(TableColumn{Title: "a", Width: 100}, TableColumn{Title: "b", Share: 1}, TableColumn{Title: "c", Share: 1})
	table.Resize(fyne.NewSize(500+2*tableMargin, 100))
	table.Dragged(&fyne.DragEvent{PointEvent: fyne.PointEvent{Position: fyne.NewPos(150+tableMargin, 10)}, Dragged: fyne.NewDelta(50, 0)})
	if spans := table.spans(rect{w: table.Size().Width}); spans[0].w != 150 || spans[1].w != 150 || spans[2].w != 200 {
		t.Errorf("%v", spans)
	}
}

package kit

import (
	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/driver/desktop"
)

const gripHeight = 7

// Split sets one object above another, with a line between them that can be dragged.
// Fyne's own draws its divider as a broad shadow.
type Split struct {
	// Root is what goes in a container.
	Root *fyne.Container
	// Share is the part of the height that the upper object has.
	Share float64
}

func NewSplit(share float64, upper, lower fyne.CanvasObject) *Split {
	s := &Split{Share: share}
	g := &grip{split: s}
	g.extend(g)
	s.Root = container.New(s, upper, lower, g)
	return s
}

func (s *Split) MinSize([]fyne.CanvasObject) fyne.Size { return fyne.Size{} }

func (s *Split) Layout(objects []fyne.CanvasObject, size fyne.Size) {
	s.Share = min(max(s.Share, 0.15), 0.75)
	y := float32(int(float64(size.Height) * s.Share))
	for i, area := range []rect{{0, 0, size.Width, y}, {0, y + 1, size.Width, size.Height - y - 1}, {0, y - gripHeight/2, size.Width, gripHeight}} {
		objects[i].Move(fyne.NewPos(area.x, area.y))
		objects[i].Resize(fyne.NewSize(area.w, area.h))
	}
}

type grip struct {
	surface
	split *Split
}

func (g *grip) minSize() fyne.Size { return fyne.Size{} }
func (g *grip) draw(p *pen, area rect) {
	p.fill(area.inset(0, gripHeight/2), colorBorder)
}
func (g *grip) Cursor() desktop.Cursor { return desktop.VResizeCursor }
func (g *grip) DragEnd()               {}

// The grip takes the pointer from what lies under its edges, so that its cursor shows.
func (g *grip) MouseIn(*desktop.MouseEvent)    {}
func (g *grip) MouseMoved(*desktop.MouseEvent) {}
func (g *grip) MouseOut()                      {}

func (g *grip) Dragged(event *fyne.DragEvent) {
	root := g.split.Root
	g.split.Share += float64(event.Dragged.DY / root.Size().Height)
	g.split.Layout(root.Objects, root.Size())
}

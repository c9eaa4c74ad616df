package kit

import (
	"bytes"
	"fmt"
	"image"
	_ "image/gif"  // for image.Decode
	_ "image/jpeg" // for image.Decode
	_ "image/png"  // for image.Decode
	"math"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/driver/desktop"
	"fyne.io/fyne/v2/theme"
	"golang.org/x/image/draw"
	_ "golang.org/x/image/webp" // for image.Decode
)

const (
	// mostDecodedPixels bounds the memory that a small file can ask for.
	mostDecodedPixels = 50_000_000
	// A picture is shrunk to these, which any graphics card can hold.
	mostShownPixels, longestShownSide = 6_000_000, 8192
)

// DecodePicture reads a PNG, JPEG, GIF or WebP. It may be called off Fyne's thread.
func DecodePicture(data []byte) (image.Image, error) {
	size, _, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("this picture cannot be read: %w", err)
	}
	width, height := float64(size.Width), float64(size.Height)
	if width*height > mostDecodedPixels || width*height == 0 {
		return nil, fmt.Errorf("a picture of %d × %d pixels cannot be shown here", size.Width, size.Height)
	}
	picture, _, err := image.Decode(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("this picture cannot be read: %w", err)
	}
	scale := min(math.Sqrt(mostShownPixels/(width*height)), longestShownSide/max(width, height))
	if scale >= 1 {
		return picture, nil
	}
	smaller := image.NewRGBA(image.Rect(0, 0, max(int(width*scale), 1), max(int(height*scale), 1)))
	draw.ApproxBiLinear.Scale(smaller, smaller.Bounds(), picture, picture.Bounds(), draw.Src, nil)
	return smaller, nil
}

// Picture shows a picture whole. A click, Space or Enter changes to its own size, at which it scrolls.
type Picture struct {
	focusable
	image  *canvas.Image
	scroll *container.Scroll
	actual bool
}

func NewPicture(picture image.Image) *Picture {
	p := &Picture{image: canvas.NewImageFromImage(picture)}
	p.extend(p)
	p.scroll = container.NewScroll(p)
	return p
}

// Root is what goes into a container.
func (p *Picture) Root() fyne.CanvasObject { return p.scroll }

const pictureMargin = 8

func (p *Picture) ownSize() fyne.Size {
	size := p.image.Image.Bounds().Size()
	return fyne.NewSize(float32(size.X), float32(size.Y))
}

func (p *Picture) minSize() fyne.Size {
	if p.actual {
		return p.ownSize().AddWidthHeight(2*pictureMargin, 2*pictureMargin)
	}
	return fyne.Size{}
}

func (p *Picture) draw(pen *pen, area rect) {
	pen.fill(area, colorStripe)
	own, room := p.ownSize(), area.inset(pictureMargin, pictureMargin)
	scale := max(min(room.w/own.Width, room.h/own.Height, 1), 0)
	at := area.inset((area.w-own.Width*scale)/2, (area.h-own.Height*scale)/2)
	edge := colorBorder
	if p.focused {
		edge = colorAccent
	}
	pen.fill(at.inset(-1, -1), edge)
	pen.fill(at, theme.ColorNameBackground)
	pen.place(p.image, at)
}

func (p *Picture) Tapped(*fyne.PointEvent) {
	p.actual = !p.actual
	p.scroll.Refresh()
	if c := p.canvas(); c != nil {
		c.Focus(p)
	}
}

func (p *Picture) Cursor() desktop.Cursor { return desktop.PointerCursor }

func (p *Picture) TypedKey(event *fyne.KeyEvent) {
	const step = 60
	page := p.scroll.Size().Height - step
	moves := map[fyne.KeyName]fyne.Delta{
		fyne.KeyUp: {DY: step}, fyne.KeyDown: {DY: -step}, fyne.KeyLeft: {DX: step}, fyne.KeyRight: {DX: -step},
		fyne.KeyPageUp: {DY: page}, fyne.KeyPageDown: {DY: -page},
	}
	switch move, scrolls := moves[event.Name]; {
	case scrolls:
		p.scroll.Scrolled(&fyne.ScrollEvent{Scrolled: move})
	case event.Name == fyne.KeySpace, event.Name == fyne.KeyReturn, event.Name == fyne.KeyEnter:
		p.Tapped(nil)
	default:
		passOn(p, event)
	}
}

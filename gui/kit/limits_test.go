package kit

import (
	"bytes"
	"encoding/binary"
	"image"
	"image/gif"
	"image/png"
	"strings"
	"testing"

	"fyne.io/fyne/v2"
)

func TestWhatTheClipboardCannotHoldIsNotCopied(t *testing.T) {
	frame := NewFrame(Spacer())
	for _, text := range []string{strings.Repeat("a", 16<<20), "cut\x00here"} {
		frame.Copy("before")
		if frame.Copy(text); fyne.CurrentApp().Clipboard().Content() != "before" || !strings.HasPrefix(frame.toast.text, "Not copied") {
			t.Errorf("%d bytes: the window says %q", len(text), frame.toast.text)
		}
	}
	frame.toast.timer.Stop()
}

func TestAPictureIsBoundedBeforeAndAfterDecoding(t *testing.T) {
	var file bytes.Buffer
	_ = gif.Encode(&file, image.NewGray(image.Rect(0, 0, 1, 1)), nil)
	// The width and the height follow the six letters that name the format.
	binary.LittleEndian.PutUint32(file.Bytes()[6:], 0xffffffff)
	if _, err := DecodePicture(file.Bytes()); err == nil || !strings.Contains(err.Error(), "65535 × 65535") {
		t.Errorf("a vast picture gives %v", err)
	}

	file.Reset()
	_ = png.Encode(&file, image.NewGray(image.Rect(0, 0, 10, 2*longestShownSide)))
	if picture, err := DecodePicture(file.Bytes()); err != nil || picture.Bounds().Size() != image.Pt(5, longestShownSide) {
		t.Errorf("a long page is not shrunk to fit: %v", err)
	}
}

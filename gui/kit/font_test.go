package kit

import (
	"math"
	"strings"
	"testing"
	"unicode/utf8"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/test"
	"pgregory.net/rapid"

	"mcpproxy/core/base/texts"
)

func TestMain(m *testing.M) {
	test.NewApp().Settings().SetTheme(Theme{})
	m.Run()
}

var words = rapid.SliceOfN(rapid.SampledFrom([]string{"a", "Wave", "illicit", "naïve", "Привет", "/usr/bin", "42"}), 1, 30)

func TestFitCutsOnlyWithAnEllipsis(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text, width := strings.Join(words.Draw(t, "words"), " "), rapid.Float32Range(20, 400).Draw(t, "width")
		got := Body.fit(text, width)
		kept, cut := strings.CutSuffix(got, texts.Ellipsis)
		if cut != (kept != text) || !strings.HasPrefix(text, kept) || !utf8.ValidString(got) || Body.width(got) > width+1 {
			t.Fatalf("%q in %v gives %q, %v wide", text, width, got, Body.width(got))
		}
	})
}

func TestWrapKeepsEveryWordWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text, width := strings.Join(words.Draw(t, "words"), " "), rapid.Float32Range(70, 400).Draw(t, "width")
		lines := Body.wrap(text, width, -1)
		for i, line := range lines {
			if Body.width(strings.TrimSpace(line)) > width+1 || i < len(lines)-1 && !strings.HasSuffix(line, " ") {
				t.Fatalf("%q in %v has the line %q", text, width, line)
			}
		}
		if strings.Join(lines, "") != text {
			t.Fatalf("%q became %q", text, lines)
		}
	})
}

func TestEveryFontHasRoomForAnUnderscore(t *testing.T) {
	for font, face := range faces {
		size, baseline := fyne.CurrentApp().Driver().RenderedTextSize("_", face.size, face.style, nil)
		if room := round(size.Height) - float32(math.Ceil(float64(baseline))); room < face.size/5 {
			t.Errorf("font %d has %v units under its baseline", font, room)
		}
	}
}

func TestWrapEndsAtItsLimitWithAnEllipsis(t *testing.T) {
	lines := Body.wrap(strings.Repeat("x", 100_000), 100, 3)
	if len(lines) != 3 || !strings.HasSuffix(lines[2], texts.Ellipsis) {
		t.Errorf("%q", lines)
	}
}

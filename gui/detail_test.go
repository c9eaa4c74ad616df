package gui_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"path/filepath"
	"strings"
	"testing"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/test"
	"fyne.io/fyne/v2/theme"

	"mcpproxy/core/testkit/mock"
	"mcpproxy/gui"
)

func TestColouredJSON(t *testing.T) {
	d := newDesk(t, gui.PageActivity)
	const arguments = `{"title":"日本語","inner":{"id":9007199254740993,"done":true},"owner":null}`
	d.read("notes:read_note", "look", json.RawMessage(arguments))
	d.click("look")
	d.see(`"owner" : null`)
	d.press("Arguments")

	colours := map[color.Color]string{}
	for _, token := range []string{`"title"`, `"日本語"`, "9007199254740993", "true", "null"} {
		colour := d.find(token).CanvasObject.(*canvas.Text).Color
		if other, taken := colours[colour]; taken {
			t.Errorf("%s has the colour of %s", token, other)
		}
		colours[colour] = token
	}
	if outer, inner := d.find(`"inner"`).at.X, d.find(`"id"`).at.X; inner <= outer {
		t.Errorf("a nested key starts at %v, its parent at %v", inner, outer)
	}

	d.click(`"inner"`)
	d.see(`"inner" : { … 2 keys } "owner"`)
	d.key(fyne.KeyRight)
	d.seeNo("… 2 keys }")

	d.press("Result")
	d.shortcut(fyne.KeyJ)
	d.see(`"text" : JSON text { "title" : "日本語"`)
	d.press("Arguments")
	d.press("JSON")
	d.press("Copy all of it")
	d.until("the arguments on the clipboard", func() bool { return app.Clipboard().Content() == arguments })

	d.press("More for this row")
	d.click("Erase arguments and result…")
	d.press("Erase")
	d.see("The arguments and the result were erased")
	d.seeNo("日本語")
	d.key(fyne.KeyEscape)
	d.seeNo("Summary")
}

func TestATruncatedPayloadSaysSo(t *testing.T) {
	d := newDeskWith(t, object{"activity_max_response_size": 2048}, gui.PageActivity)
	d.read("notes:read_note", "large", object{"body": strings.Repeat("word ", 2000)})
	d.click("large")
	d.see("Truncated: only the start of the arguments was kept", "Truncated: only the start of the result was kept", `word word word`)
}

func TestAConfigChangeShowsBeforeAndAfter(t *testing.T) {
	d := newDeskWith(t, object{"tools_limit": 7}, gui.PageActivity)
	d.core.Configure(object{"tools_limit": 9}, d.notes.HTTP("notes"), d.notes.HTTP("wiki"))
	d.click("Config")
	d.see("Settings changed: tools_limit", "Before", `"tools_limit" : 7 } After`, `"tools_limit" : 9`)
}

func TestAScriptAndItsCallsLinkToEachOther(t *testing.T) {
	d := newDeskWith(t, object{"enable_code_execution": true}, gui.PageActivity)
	d.read("wiki:read_missing", "", nil)
	d.agent.MustCall("code_execution", object{"code": `call_tool("notes", "read_note", {}); call_tool("wiki", "read_note", {}); 1`})
	d.click("code_execution")
	d.press("More for this row")
	d.click("Calls made by this script")
	d.seeColumn("Server", "wiki", "notes")
	d.click("notes")
	d.see("notes · read_note")
	d.press("More for this row")
	d.click("The script that made this call")
	d.seeColumn("Type", "Built-in")
	d.see(`"code" : "call_tool(`)
}

func TestAnUncleanShutdownStandsOut(t *testing.T) {
	d := newDesk(t, gui.PageActivity)
	d.see("1 row")
	d.core.Kill()
	d.core.Serve()
	row := d.search("the new start", func(p placed) bool { return strings.HasPrefix(p.text(), "Started after") })
	d.wantIcon(row, theme.WarningIcon())
	d.key(fyne.KeyDown)
	d.see("did not shut down cleanly")
}

func picture(width, height int) string {
	var file bytes.Buffer
	_ = png.Encode(&file, image.NewGray(image.Rect(0, 0, width, height)))
	return base64.StdEncoding.EncodeToString(file.Bytes())
}

func TestAPictureShowsAsOneAndCanBeSaved(t *testing.T) {
	data := picture(1280, 720)
	d := newDeskOf(t, nil, mock.Tool{Name: "screenshot", Annotations: mock.ReadOnly,
		Handle: mock.Returns(`{"content":[{"type":"text","text":"Taken just now"},{"type":"image","mimeType":"image/png","data":"` + data + `"}]}`)})
	d.read("files:screenshot", "look", nil)
	d.click("look")
	d.see("PNG, 1280 × 720")
	shown := d.search("the picture", func(p placed) bool {
		picture, ok := p.CanvasObject.(*canvas.Image)
		return ok && picture.Image != nil && picture.Image.Bounds().Dx() == 1280
	})
	if size := shown.Size(); size.Height < 200 || shown.at.Y+size.Height > smallScreen.Height {
		t.Errorf("the picture takes %v at %v", size, shown.at)
	}
	test.TapCanvas(d.canvas, shown.middle())
	d.until("its own size", func() bool { return shown.Size().Width == 1280 })

	d.press("Save it…")
	d.save()
	if saved := d.saved("*.png"); base64.StdEncoding.EncodeToString([]byte(saved)) != data {
		t.Errorf("the file has %d other bytes", len(saved))
	}
	d.press("Part 2 of 2")
	d.click("Text: Taken just now")
	d.see("1 Taken just now")
}

// saved reads the one file in the home folder that fits a pattern.
func (d *desk) saved(pattern string) string {
	d.t.Helper()
	paths, _ := filepath.Glob(filepath.Join(d.core.Path, pattern))
	if len(paths) != 1 {
		d.t.Fatalf("the files are %q", paths)
	}
	return d.core.Read(paths[0])
}

func TestAWriteShowsAsADiffAgainstTheLastRead(t *testing.T) {
	d := newDeskOf(t, nil, folder(map[string]string{"/shop/database.yml": "adapter: pg\npool: 5\n"})...)
	d.readFile("/shop/database.yml", "look")
	d.writeFile("/shop/database.yml", "adapter: pg\npool: 25\n", "widen")
	d.click("widen")
	d.see("adapter: pg -pool: 5 +pool: 25", "+1 −1")
	d.shortcut(fyne.KeyRightBracket)
	d.see("1 Written")
	d.shortcut(fyne.KeyLeftBracket)
	d.press("Show that call")
	d.see("files · read_file", "2 pool: 5")
}

// numberedLines is a text of about this size, whose lines count from 1.
func numberedLines(name string, size int) string {
	var text strings.Builder
	for line := 1; text.Len() < size; line++ {
		fmt.Fprintf(&text, "%s line %d: the quick brown fox jumps over the lazy dog\n", name, line)
	}
	return text.String() + "the end of " + name
}

func TestALargeResultCanBeSearchedScrolledCopiedAndSavedWithTheKeys(t *testing.T) {
	text := numberedLines("big", 3<<20)
	d := newDeskOf(t, object{"tool_response_limit": 0}, folder(map[string]string{"/big.log": text})...)
	d.readFile("/big.log", "large")
	d.see("large")
	d.key(fyne.KeyDown)
	d.see("1 big line 1:")
	d.key(fyne.KeyReturn)

	d.shortcut(fyne.KeyF)
	test.Type(d.canvas.Focused(), "LINE 4000")
	d.see("1 of 11", "4000 big line 4000:")
	d.key(fyne.KeyReturn)
	d.see("2 of 11", "big line 40000:")
	d.key(fyne.KeyUp, fyne.KeyUp)
	d.see("11 of 11", "big line 40009:")
	test.Type(d.canvas.Focused(), "x")
	d.see("No match")

	d.shortcut(fyne.KeyD)
	d.seeNo("All types")
	d.key(fyne.KeyEnd)
	d.see("the end of big")
	d.press("Copy all of it")
	d.until("the text on the clipboard", func() bool { return app.Clipboard().Content() == text })
	d.press("Save it…")
	d.save()
	if d.saved("*.txt") != text {
		t.Error("the file has another text")
	}
	d.key(fyne.KeyEscape)
	d.see("All types", "the end of big")
	d.key(fyne.KeyEscape)
	d.seeNo("the end of big")
}

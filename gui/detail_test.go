package gui_test

import (
	"encoding/json"
	"image/color"
	"strings"
	"testing"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/theme"

	"mcpproxy/gui"
)

func TestColouredJSON(t *testing.T) {
	d := newDesk(t, gui.PageActivity)
	const arguments = `{"title":"日本語","inner":{"id":9007199254740993,"done":true},"owner":null}`
	d.read("notes:read_note", "look", json.RawMessage(arguments))
	d.click("look")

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
	d.see(`"text" : JSON text { "title" : "日本語"`)

	d.click(`"inner"`)
	d.see(`"inner" : { … 2 keys } "owner"`)
	d.key(fyne.KeyRight)
	d.seeNo("… 2 keys }")

	d.press("Copy Arguments")
	if got := app.Clipboard().Content(); got != arguments {
		t.Errorf("the clipboard holds %s", got)
	}
	d.press("Erase arguments and result…")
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
	d.see(`Arguments Truncated`, `Result Truncated`, `"body" : "word word`)
}

func TestAConfigChangeShowsBeforeAndAfter(t *testing.T) {
	d := newDeskWith(t, object{"tools_limit": 7}, gui.PageActivity)
	d.core.Configure(object{"tools_limit": 9}, d.notes.HTTP("notes"), d.notes.HTTP("wiki"))
	d.click("Config change")
	d.see("Settings changed: tools_limit", "Before", `"tools_limit" : 7 } After`, `"tools_limit" : 9`)
}

func TestAScriptAndItsCallsLinkToEachOther(t *testing.T) {
	d := newDeskWith(t, object{"enable_code_execution": true}, gui.PageActivity)
	d.read("wiki:read_missing", "", nil)
	d.agent.MustCall("code_execution", object{"code": `call_tool("notes", "read_note", {}); call_tool("wiki", "read_note", {}); 1`})
	d.click("code_execution")
	d.press("Calls made by this script")
	d.seeColumn("Server", "wiki", "notes")
	d.click("notes")
	d.press("The script that made this call")
	d.seeColumn("Details", "code_execution")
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

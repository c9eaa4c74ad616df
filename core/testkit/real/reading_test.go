//go:build linux

package real

import (
	"bytes"
	"image"
	"testing"

	"mcpproxy/core/activity"
	"mcpproxy/core/content"
	"mcpproxy/core/testkit"
)

func TestAWrappedBrowsersScreenshotIsShownAndReplayed(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	expand, core := h.expander(), h.Serve()
	p := h.peer(h.command(h.project, append([]string{testkit.Binary(t), "wrap", "--name", "playwright", "--"}, playwright.line(expand)...)))
	p.initialize()
	p.request("tools/call", expand(`{"name":"browser_navigate","arguments":{"url":"$WEB/page"}}`))
	p.request("tools/call", `{"name":"browser_take_screenshot","arguments":{}}`)
	rows := h.AwaitRows(activity.TypeToolCall, 2)

	shown, err := core.API.Content(t.Context(), rows[1].ID, content.Query{})
	testkit.Check(t, err)
	picture := shown.Result[len(shown.Result)-1]
	var saved bytes.Buffer
	testkit.Check(t, core.API.SavePart(t.Context(), rows[1].ID, picture.ID, &saved))
	decoded, _, err := image.Decode(&saved)
	testkit.Check(t, err)
	testkit.Equal(t, "the picture", []any{picture.MediaType, picture.Width, picture.Height}, []any{"image/png", decoded.Bounds().Dx(), decoded.Bounds().Dy()})

	// The file's name has the time in it, and the picture is the same.
	replayed := h.Run("activity", "replay", rows[1].ID)
	testkit.Contains(t, replayed, "differs", "+- [Screenshot")
	testkit.Lacks(t, replayed, "+[picture")
	testkit.Contains(t, h.Try("activity", "replay", rows[0].ID).Stderr, "peer will find what it changes")
	testkit.Contains(t, p.request("tools/call", `{"name":"browser_snapshot","arguments":{}}`), "Welcome")
	p.leave()
}

package gui

import (
	"context"
	"net/url"

	"mcpproxy/gui/kit"
	"mcpproxy/gui/view"
)

// signIn sends the person to a server's sign-in page, and says how it ended.
func (w *Window) signIn(server string) {
	ask(w.lifetime, func(ctx context.Context) (*url.URL, error) {
		page, err := w.client.BeginSignIn(ctx, server)
		if err != nil {
			return nil, err
		}
		return url.Parse(page)
	}, func(page *url.URL, err error) {
		if err != nil {
			w.report("", err)
			return
		}
		explanation := prose("Finish signing in at " + page.Host + " in your browser. If no browser opened, copy the link into one on this computer.")
		dialog := kit.ShowDialog(w.window.Canvas(), "Sign in to "+view.OneLine(server), narrowDialog, explanation, "Close",
			kit.NewButton(kit.Outlined, "Copy link", nil, func() { w.frame.Copy(page.String()) }))
		if err := w.app.OpenURL(page); err != nil {
			dialog.Fail(err)
		}
		ask(w.lifetime, change(func(ctx context.Context) error { return errorOf(w.client.AwaitSignIn(ctx, server)) }).request, func(_ any, err error) {
			if err != nil {
				dialog.Fail(err)
				return
			}
			dialog.Close()
			w.report("Signed in to "+server, nil)
		})
	})
}

package web_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"mcpproxy/core/testkit"
)

// browser is a tab of a real Chromium. Whatever the page logs, such as a script error or a breach of its CSP, fails the test.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func newBrowser(t *testing.T) *browser {
	home := testkit.EmptyHome(t)
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.DisableGPU, chromedp.Env("HOME="+home.Path),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(allocator)
	messages, done := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(done)
		for message, err := range messages {
			if err != nil {
				return
			}
			if !strings.HasPrefix(message.Text, "Failed to load resource") {
				t.Errorf("the page logged: %s", message.Text)
			}
		}
	}()
	t.Cleanup(func() {
		closeTab()
		stop()
		<-done
	})
	b := &browser{t, ctx}
	b.do(chromedp.EmulateViewport(1360, 780))
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, testkit.Patience)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

// click is a real click on the middle of an element.
func (b *browser) click(selector string) {
	b.t.Helper()
	var point []float64
	testkit.Eventually(b.t, selector, func() bool {
		point, _ = chromedp.Run(b.ctx, chromedp.Evaluate[[]float64](fmt.Sprintf(`{
			const element = document.querySelector(%q);
			element.scrollIntoView({block: "nearest"});
			const box = element.getBoundingClientRect();
			box.width && document.readyState === "complete" ? [box.x + box.width / 2, box.y + box.height / 2] : [];
		}`, selector)))
		return len(point) == 2
	})
	b.do(chromedp.MouseClickXY(point[0], point[1]))
}

// eval returns the value of an expression as text, or else its error.
func (b *browser) eval(expression string) string {
	text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("(async () => String(await ("+expression+")))()", chromedp.EvalAwaitPromise))
	if err != nil {
		return err.Error()
	}
	return text
}

func (b *browser) await(expression, want string) {
	b.t.Helper()
	var got string
	defer func() {
		if got != want {
			b.t.Logf("it is %q", got)
		}
	}()
	testkit.Eventually(b.t, fmt.Sprintf("%s to be %q", expression, want), func() bool {
		got = b.eval(expression)
		return got == want
	})
}

// awaitText waits until the visible texts of the elements, joined by "|", are as wanted.
func (b *browser) awaitText(selector, want string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => e.innerText.trim()).join("|")`, selector), want)
}

// screenshot saves the page in both themes when MCPPROXY_SCREENSHOTS names a folder.
func (b *browser) screenshot(name string) {
	b.t.Helper()
	folder := os.Getenv("MCPPROXY_SCREENSHOTS")
	if folder == "" {
		return
	}
	for _, theme := range []string{"dark", "light"} {
		features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: theme}}
		_, themeErr := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
		image, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		if err = errors.Join(themeErr, err, os.WriteFile(filepath.Join(folder, "web-"+name+"-"+theme+".png"), image, 0o644)); err != nil {
			b.t.Fatal(err)
		}
	}
}

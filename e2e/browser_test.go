package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/cdproto/animation"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/internal/testenv"
)

// A browser is a tab in headless Chromium.
type browser struct {
	*testing.T
	tab context.Context
}

func newBrowser(t *testing.T) browser {
	testenv.Require(t, "chromium")
	path, err := exec.LookPath("chromium")
	require.NoError(t, err)
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.WindowSize(1280, 700),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))

	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return browser{t, ctx}
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	require.NoError(b, chromedp.Do(b.tab, steps...))
}

func value[T any](b browser, action chromedp.Action[T]) T {
	b.Helper()
	v, err := chromedp.Run(b.tab, action)
	require.NoError(b, err)
	return v
}

func eval[T any](b browser, format string, args ...any) T {
	b.Helper()
	return value(b, chromedp.Evaluate[T](fmt.Sprintf(format, args...)))
}

// await waits until a JavaScript condition holds, on this page or a later one.
func (b browser) await(format string, args ...any) {
	b.Helper()
	condition := fmt.Sprintf(format, args...)
	require.Eventually(b, func() bool {
		holds, err := chromedp.Run(b.tab, chromedp.Evaluate[bool](condition))
		return err == nil && holds
	}, time.Minute, 20*time.Millisecond, condition)
}

func (b browser) awaitText(css, text string) {
	b.Helper()
	b.await(`document.querySelector(%q)?.innerText.includes(%q) === true`, css, text)
}

func (b browser) allowScripts(allow bool) {
	b.Helper()
	_, err := chromedp.Call(b.tab, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: !allow})
	require.NoError(b, err)
}

// setAnimationSpeed with 0 keeps each page in the moment at which it appeared.
func (b browser) setAnimationSpeed(speed float64) {
	b.Helper()
	_, err := chromedp.Call(b.tab, animation.Enable, cdp.Empty{})
	require.NoError(b, err)
	_, err = chromedp.Call(b.tab, animation.SetPlaybackRate, animation.SetPlaybackRateParams{PlaybackRate: speed})
	require.NoError(b, err)
}

// A point is a place in the window.
type point struct{ X, Y float64 }

func (p point) click() chromedp.Action[chromedp.Void] { return chromedp.MouseClickXY(p.X, p.Y) }

// aim moves the pointer to the link or button with a label in the element that
// an XPath finds. It skips the pause in which a new button takes no click.
func (b browser) aim(within, label string) point {
	b.Helper()
	path := fmt.Sprintf(`%s//*[self::a or self::button][starts-with(normalize-space(), %q)]`, within, label)
	p := eval[point](b, `{
		const control = document.evaluate(%q, document, null, XPathResult.FIRST_ORDERED_NODE_TYPE).singleNodeValue;
		if (!control) throw %[1]q + " is not in " + document.body.innerText;
		control.scrollIntoView({block: "nearest"});
		control.getAnimations().forEach((a) => a.finish());
		const box = control.getClientRects()[0];
		({X: box.x + box.width / 2, Y: box.y + box.height / 2});
	}`, path)
	b.moveTo(p)
	return p
}

func (b browser) moveTo(p point) {
	b.Helper()
	b.do(chromedp.MouseEvent("mouseMoved", p.X, p.Y))
}

// leadOn takes steps that lead to another page, and waits for that.
func (b browser) leadOn(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	eval[bool](b, `window.left = true`)
	b.do(steps...)
	b.await(`!window.left && document.readyState == "complete"`)
}

// press clicks what [browser.aim] finds, and waits for the next page.
func (b browser) press(within, label string) {
	b.Helper()
	b.leadOn(b.aim(within, label).click())
}

func (b browser) fill(css, text string) {
	b.Helper()
	eval[string](b, `document.querySelector(%q).value = %q`, css, text)
}

func (b browser) text(css string) string {
	b.Helper()
	return eval[string](b, `document.querySelector(%q)?.innerText ?? ""`, css)
}

// look checks that the page is styled and fits two windows and two phones. It
// saves pictures in the folder that RETRY_SCREENSHOTS names, if any.
func (b browser) look(name string) {
	b.Helper()
	offenders := func(css, condition string) []string {
		return eval[[]string](b, `[...document.querySelectorAll(%q)].filter((e) => e.offsetParent && (%s)).map((e) => e.innerText)`, css, condition)
	}
	for _, width := range []int64{320, 390, 1024, 1280} {
		b.do(chromedp.EmulateViewport(width, 700))
		assert.True(b, eval[bool](b, `getComputedStyle(document.body).margin == "0px"`), "%s is styled", name)
		assert.LessOrEqual(b, eval[int64](b, `document.documentElement.scrollWidth`), width, name)
		if width == 1024 {
			assert.Empty(b, offenders(".kinds tr", "e.offsetHeight > 170"), "%s wastes the width of a small laptop", name)
		}
		if width < 1280 {
			assert.Empty(b, offenders("td, dd, .card, button, .button", "e.scrollWidth > e.clientWidth"), "%s overflows at %d", name, width)
			assert.Empty(b, offenders("button, .button, input, select", "Math.min(e.offsetWidth, e.offsetHeight) < 44"), "%s is hard to hit at %d", name, width)
		}
		if dir := os.Getenv("RETRY_SCREENSHOTS"); dir != "" {
			require.NoError(b, os.WriteFile(filepath.Join(dir, fmt.Sprintf("%s-%d.png", name, width)), value(b, chromedp.FullScreenshot(100)), 0o600))
		}
	}
}

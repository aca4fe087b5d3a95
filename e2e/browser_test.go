package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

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
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path),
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

// press clicks the link or button with a label in the element that an XPath
// finds, and waits for the next page.
func (b browser) press(within, label string) {
	b.Helper()
	_, err := chromedp.RunResponse(b.tab, chromedp.Click(fmt.Sprintf(`(%s//*[self::a or self::button][starts-with(normalize-space(), %q)])[1]`, within, label)))
	require.NoError(b, err)
}

func (b browser) text(css string) string {
	b.Helper()
	return value(b, chromedp.Evaluate[string](fmt.Sprintf(`document.querySelector(%q)?.innerText ?? ""`, css)))
}

// look checks that the page is styled and fits a wide and a narrow window. It
// saves pictures in the folder that RETRY_SCREENSHOTS names, if any.
func (b browser) look(name string) {
	b.Helper()
	for _, width := range []int64{390, 1280} {
		b.do(chromedp.EmulateViewport(width, 700))
		assert.True(b, value(b, chromedp.Evaluate[bool](`getComputedStyle(document.body).margin == "0px"`)), "%s is styled", name)
		assert.LessOrEqual(b, value(b, chromedp.Evaluate[int64](`document.documentElement.scrollWidth`)), width, name)
		if dir := os.Getenv("RETRY_SCREENSHOTS"); dir != "" {
			require.NoError(b, os.WriteFile(filepath.Join(dir, fmt.Sprintf("%s-%d.png", name, width)), value(b, chromedp.FullScreenshot(100)), 0o600))
		}
	}
}

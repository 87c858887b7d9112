//go:build browser

package report

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"kraftbridge/internal/preflight"
)

// tab is the plan's page, open from a file in headless Chromium.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func open(t *testing.T, plan *preflight.Plan) tab {
	page, err := Page(plan)
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "plan.html")
	require.NoError(t, os.WriteFile(path, page, 0o600))

	name := os.Getenv("CHROMIUM")
	if name == "" {
		name = "chromium"
	}
	browser, err := exec.LookPath(name)
	require.NoError(t, err, "install Chromium, or set CHROMIUM to its path")
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(browser), chromedp.DisableGPU, chromedp.WindowSize(1200, 900),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b := tab{t, ctx}
	b.do(chromedp.Navigate("file://" + path))
	return b
}

func (b tab) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.ctx, actions...))
}

// eval returns the value of an expression as text.
func (b tab) eval(expression string) string {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	require.NoError(b.t, err)
	return value
}

func (b tab) text(selector string) string {
	return b.eval("document.querySelector(" + strconv.Quote(selector) + ").textContent")
}

func TestBrowserShowsMarkupAsText(t *testing.T) {
	b := open(t, synthetic(t, 1, hostile))
	require.Equal(t, "Blocked", b.text("h1"))
	for _, selector := range []string{"title", "header code", "#findings details li", "#findings > ul", ".rack h3", "#rows", "#route li:last-child pre"} {
		require.Contains(t, b.text(selector), `</script><img src=x onerror="document.title=`, selector)
	}
	require.Equal(t, "0 2 0", b.eval(`[document.images.length, document.scripts.length, performance.getEntriesByType("resource").length].join(" ")`))

	b.do(chromedp.SendKeys(chromedp.CSS("#filter"), "<IMG allow"))
	require.Equal(t, "1 to 1 of 1", b.text("#count"))
	require.Contains(t, b.text("#rows"), "Allow Read to User:"+visible(hostile))

	b.do(chromedp.EmulateViewport(380, 800))
	require.Equal(t, "true", b.eval("document.documentElement.scrollWidth <= innerWidth"), "it fits a phone")
}

func TestBrowserAt200000Partitions(t *testing.T) {
	b := open(t, synthetic(t, 2000, "c"))
	require.Contains(t, b.text(".inventory"), "200,000 partitions")
	require.Equal(t, "1 to 25 of 202,004", b.text("#count"))
	require.Equal(t, "true", b.eval(`document.querySelectorAll("*").length < 2000`), "the document does not grow with the cluster")
	require.Equal(t, "3 12", b.eval(`[".rack", ".bar"].map((s) => document.querySelectorAll(s).length).join(" ")`))
	t.Logf("loaded in %s ms", b.eval("Math.round(performance.getEntriesByType('navigation')[0].domContentLoadedEventEnd)"))

	b.do(chromedp.SendKeys(chromedp.CSS("#filter"), "topic1999"))
	require.Equal(t, "1 to 25 of 101", b.text("#count"))
	for range 4 {
		b.do(chromedp.Click(chromedp.CSS("#next")))
	}
	require.Equal(t, "101 to 101 of 101", b.text("#count"))
	require.Contains(t, b.text("#rows"), "leader 10, replicas 10,11,0")
	require.Equal(t, "true", b.eval(`document.getElementById("next").disabled`))
	t.Logf("filters in %s ms", b.eval("(() => { const start = performance.now(); filter(); return Math.round(performance.now() - start) })()"))

	b.do(chromedp.SendKeys(chromedp.CSS("#kind"), "Differences"))
	require.Equal(t, "No rows", b.text("#count"))
	b.do(chromedp.Focus(chromedp.CSS("#filter")), chromedp.KeyEvent("\b\b\b\b\b\b\b\b\b"))
	require.Equal(t, "1 to 2 of 2", b.text("#count"))
}

//go:build browser

package report

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"kraftbridge/internal/ops/plan"
	"kraftbridge/internal/test/browsertest"
)

// tab is the plan's page, open from a file in headless Chromium.
type tab struct{ browsertest.Tab }

func open(t *testing.T, plan *plan.Plan) tab {
	page, err := Page(plan)
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "plan.html")
	require.NoError(t, os.WriteFile(path, page, 0o600))

	b := tab{browsertest.Open(t, chromedp.WindowSize(1200, 900))}
	b.Do(chromedp.Navigate("file://" + path))
	return b
}

func (b tab) text(selector string) string {
	return b.Eval("document.querySelector(" + strconv.Quote(selector) + ").textContent")
}

func TestBrowserShowsMarkupAsText(t *testing.T) {
	b := open(t, synthetic(t, 1, hostile))
	require.Equal(t, "Blocked", b.text("h1"))
	for _, selector := range []string{"title", "header code", "#findings details li", "#findings > ul", ".rack h3", "#rows", "#route li:last-child pre"} {
		require.Contains(t, b.text(selector), `</script><img src=x onerror="document.title=`, selector)
	}
	require.Equal(t, "0 2 0", b.Eval(`[document.images.length, document.scripts.length, performance.getEntriesByType("resource").length].join(" ")`))

	b.Do(chromedp.SendKeys(chromedp.CSS("#filter"), "<IMG allow"))
	require.Equal(t, "1 to 1 of 1", b.text("#count"))
	require.Contains(t, b.text("#rows"), "Allow Read to User:"+visible(hostile))

	b.Do(chromedp.EmulateViewport(380, 800))
	require.Equal(t, "true", b.Eval("document.documentElement.scrollWidth <= innerWidth"), "it fits a phone")
}

func TestBrowserAt200000Partitions(t *testing.T) {
	b := open(t, synthetic(t, 2000, "c"))
	require.Contains(t, b.text(".inventory"), "200,000 partitions")
	require.Equal(t, "1 to 25 of 202,004", b.text("#count"))
	require.Equal(t, "true", b.Eval(`document.querySelectorAll("*").length < 2000`), "the document does not grow with the cluster")
	require.Equal(t, "3 12", b.Eval(`[".rack", ".bar"].map((s) => document.querySelectorAll(s).length).join(" ")`))
	t.Logf("loaded in %s ms", b.Eval("Math.round(performance.getEntriesByType('navigation')[0].domContentLoadedEventEnd)"))

	b.Do(chromedp.SendKeys(chromedp.CSS("#filter"), "topic1999"))
	require.Equal(t, "1 to 25 of 101", b.text("#count"))
	for range 4 {
		b.Do(chromedp.Click(chromedp.CSS("#next")))
	}
	require.Equal(t, "101 to 101 of 101", b.text("#count"))
	require.Contains(t, b.text("#rows"), "leader 10, replicas 10,11,0")
	require.Equal(t, "true", b.Eval(`document.getElementById("next").disabled`))
	t.Logf("filters in %s ms", b.Eval("(() => { const start = performance.now(); filter(); return Math.round(performance.now() - start) })()"))

	b.Do(chromedp.SendKeys(chromedp.CSS("#kind"), "Differences"))
	require.Equal(t, "No rows", b.text("#count"))
	b.Do(chromedp.Focus(chromedp.CSS("#filter")), chromedp.KeyEvent("\b\b\b\b\b\b\b\b\b"))
	require.Equal(t, "1 to 2 of 2", b.text("#count"))
}

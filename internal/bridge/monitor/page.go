package monitor

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"io"
	"net/http"
	"strings"
)

var (
	//go:embed page.html
	pageSource string
	//go:embed page.css
	pageStyle string
	//go:embed page.js
	pageScript string
)

// page is the same for every cluster: its script fills it from /status.json, as text.
var page = strings.NewReplacer("<style></style>", "<style>"+pageStyle+"</style>", "<script></script>", "<script>"+pageScript+"</script>").Replace(pageSource)

// pagePolicy lets the page use its own style and script, and ask its own node.
var pagePolicy = "default-src 'none'; connect-src 'self'; img-src data:; style-src " + hashSource(pageStyle) + "; script-src " + hashSource(pageScript)

func hashSource(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

func servePage(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", pagePolicy)
	_, _ = io.WriteString(w, page) // the client has gone
}

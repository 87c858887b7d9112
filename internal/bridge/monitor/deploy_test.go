package monitor

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	rulesFile     = "../../../deploy/prometheus/alerts.yml"
	dashboardFile = "../../../deploy/grafana/kraftbridge.json"
	manualFile    = "../../../docs/how-to/monitoring.md"
	referenceFile = "../../../docs/reference/metrics.md"
)

var update = flag.Bool("update", false, "rewrite docs/reference/metrics.md")

func read(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func alertNames(t *testing.T) (names []string) {
	for _, match := range regexp.MustCompile(`- alert: (\w+)`).FindAllStringSubmatch(read(t, rulesFile), -1) {
		names = append(names, match[1])
	}
	require.NotEmpty(t, names)
	return names
}

func TestEveryMetricThatIsNamedExists(t *testing.T) {
	scraped := newFake(t).get("/metrics", http.StatusOK)
	for _, path := range []string{rulesFile, dashboardFile, manualFile} {
		names := regexp.MustCompile(`\b(kraftbridge|process|go)_\w+`).FindAllString(read(t, path), -1)
		require.NotEmpty(t, names, path)
		for _, name := range names {
			assert.True(t, regexp.MustCompile(`(?m)^(# TYPE )?`+name+`[{ ]`).MatchString(scraped), "%s names %s", path, name)
		}
	}
}

func TestTheManualListsEveryAlert(t *testing.T) {
	manual := read(t, manualFile)
	for _, name := range alertNames(t) {
		assert.True(t, strings.Contains(manual, "`"+strings.TrimPrefix(name, "Kraftbridge")+"`"), name)
	}
}

func TestTheReferencePageIsCurrent(t *testing.T) {
	const command = "go test ./internal/bridge/monitor -run Reference -update"
	var page strings.Builder
	page.WriteString("# Metrics\n\n<!-- Generated from internal/bridge/monitor/metrics.go by: " + command + " -->\n\n" +
		"Each has the label `" + clusterLabel + "`. A node also exports Prometheus's usual metrics of a Go process.\n" +
		"[Monitoring](../how-to/monitoring.md) says how to switch them on, and which of Kafka's they replace.\n\n" +
		"| Metric | Type | From | Meaning |\n|---|---|---|---|\n")
	for _, metric := range Metrics {
		name := metric.Name
		if metric.Label != "" {
			name += "{" + metric.Label + "}"
		}
		fmt.Fprintf(&page, "| `%s` | %s | %s | %s |\n", name, metric.Kind, metric.Scope, metric.Help)
	}
	if *update {
		require.NoError(t, os.WriteFile(referenceFile, []byte(page.String()), 0o644))
	}
	require.Equal(t, page.String(), read(t, referenceFile), "run: "+command)
}

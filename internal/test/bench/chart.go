package bench

import (
	"fmt"
	"slices"
	"strings"
)

// The chart's layout, in pixels.
const (
	chartWidth  = 760
	chartMargin = 16
	barsLeft    = 240
	longestBar  = 380
	barHeight   = 16
	barPitch    = 19
	groupGap    = 14
)

var (
	charted   = []Measure{takeoverGap, failoverGap, shutdownDone, copyTime, smallChange, peakMemory}
	barColors = map[Side]string{Apache: "#9aa0a6", Bridge: "#1a66c2"}
)

// chart draws the medians of both sides at the usual size. Each pair of bars has its own linear scale.
func (r *Results) chart() string {
	var b strings.Builder
	text := func(x float64, y int, weight, content string) {
		fmt.Fprintf(&b, `<text x="%.0f" y="%d" font-weight="%s">%s</text>`+"\n", x, y+barHeight-3, weight, content)
	}
	y := chartMargin
	text(chartMargin, y, "bold", "200,000 partitions and simulated brokers: medians, shorter is better")
	y += barPitch + groupGap
	for _, row := range rows {
		apache, bridge := r.sample(theirs(row.measure)), r.sample(ours(row.measure))
		if !slices.Contains(charted, row.measure) || len(apache) == 0 || len(bridge) == 0 {
			continue
		}
		text(chartMargin, y+barPitch/2, "normal", row.name)
		medians := map[Side]float64{Apache: apache.median(), Bridge: bridge.median()}
		for _, side := range []Side{Apache, Bridge} {
			width := longestBar * medians[side] / max(medians[Apache], medians[Bridge])
			fmt.Fprintf(&b, `<rect x="%d" y="%d" width="%.1f" height="%d" fill="%s"/>`+"\n", barsLeft, y, width, barHeight, barColors[side])
			text(barsLeft+width+6, y, "normal", side.title()+" "+digits(medians[side])+row.measure.unit())
			y += barPitch
		}
		y += groupGap
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13" fill="#202124">
<rect width="100%%" height="100%%" fill="#fff"/>
%s</svg>
`, chartWidth, y, b.String())
}

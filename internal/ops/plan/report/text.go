package report

import (
	"fmt"
	"io"
	"strings"

	"kraftbridge/internal/base/text"
	"kraftbridge/internal/ops/plan"
)

const (
	textWidth       = 100
	textPerCode     = 5
	textDifferences = 10
)

// Text writes the plan for a terminal. Long lists are cut; the JSON has them whole.
func Text(w io.Writer, p *plan.Plan) {
	t := terminal{w}
	t.wrap("", "%s: %s", headline(p), tally(p))
	t.blank()
	t.wrap("Cluster  ", "%s, from %s", p.ClusterID, source(p))
	t.wrap("From     ", "%s, on ZooKeeper", p.From)
	t.wrap("To       ", "Kafka %s, on KRaft", p.To)
	t.wrap("Holds    ", "%s", holdings(p.Inventory))
	t.findings(p)
	t.differences(p)
	t.heading("Route: " + restarts(p.Route))
	for i, step := range p.Route.Steps {
		if step.EndsDowngrade {
			t.wrap("  -- ", "The way back to the present Kafka release ends here.")
		}
		if step.OneWay {
			t.wrap("  -- ", "Rollback ends here.")
		}
		t.wrap(fmt.Sprintf("  %d. ", i+1), "%s. %s", step.Title, step.Action)
		for _, command := range step.Commands {
			fmt.Fprintf(w, "       %s\n", visible(command))
		}
	}
	t.blank()
	t.wrap("  ", "%s", p.Route.Alternative)
}

type terminal struct{ io.Writer }

func (t terminal) findings(p *plan.Plan) {
	if len(p.Findings) > 0 {
		t.heading("Findings")
	}
	for _, g := range groups(p.Findings, textPerCode) {
		t.wrap(fmt.Sprintf("  %-8s ", g.Severity), "%s", g.Code)
		for _, finding := range g.Shown {
			t.wrap("           ", "%s: %s", finding.Path, finding.Message)
		}
		if g.Hidden() > 0 {
			t.wrap("           ", "... and %s more; --output json lists all.", text.Number(g.Hidden()))
		}
		t.wrap("           Remedy: ", "%s", g.Remedy)
	}
	if len(p.Waived) > 0 {
		t.heading("Waived")
	}
	for _, w := range waivers(p.Waived) {
		t.wrap("  - ", "%s at %s: %s", w.Code, w.Where, w.Reason)
	}
	if len(p.Unchecked) > 0 {
		t.heading("Not checked")
	}
	for _, reason := range p.Unchecked {
		t.wrap("  - ", "%s", reason)
	}
}

func (t terminal) differences(p *plan.Plan) {
	t.heading("ZooKeeper against KRaft")
	t.wrap("  ", "%s", conversion(p))
	for i, d := range p.Differences {
		if i == textDifferences {
			t.wrap("  ", "... and %s more; --output json lists all.", text.Number(len(p.Differences)-i))
			break
		}
		subject := strings.TrimSpace(d.Resource + " " + d.Field)
		if d.Right != "" {
			subject += ": KRaft gets " + d.Right
		}
		t.wrap(fmt.Sprintf("  %-10s ", d.Kind), "%s", subject)
	}
}

func (t terminal) blank() { fmt.Fprintln(t) }

func (t terminal) heading(text string) { fmt.Fprintf(t, "\n%s\n", text) }

// wrap writes a paragraph after a label, and indents further lines as far.
func (t terminal) wrap(label, format string, args ...any) {
	line, empty := label, true
	for word := range strings.FieldsSeq(visible(fmt.Sprintf(format, args...))) {
		switch {
		case empty:
		case len(line)+1+len(word) > textWidth:
			fmt.Fprintln(t, line)
			line = strings.Repeat(" ", len(label))
		default:
			line += " "
		}
		line, empty = line+word, false
	}
	fmt.Fprintln(t, line)
}

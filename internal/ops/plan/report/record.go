package report

import (
	"bytes"
	"fmt"
	"regexp"

	"kraftbridge/internal/base/text"
	"kraftbridge/internal/ops/plan"
)

const recordPerCode = 20

// markup matches what Markdown, or the HTML in it, could act on within a line.
var markup = regexp.MustCompile("[\\\\`*_\\[\\]<>&|~]")

func literal(text string) string { return markup.ReplaceAllString(visible(text), `\$0`) }

// markdown writes lines whose arguments stay plain text.
type markdown struct{ bytes.Buffer }

func (m *markdown) line(format string, texts ...string) {
	args := make([]any, len(texts))
	for i, text := range texts {
		args[i] = literal(text)
	}
	fmt.Fprintf(m, format+"\n", args...)
}

// ChangeRecord returns the Markdown to attach to a ticket: the steps, the check
// after each, and where rollback ends.
func ChangeRecord(p *plan.Plan) []byte {
	var m markdown
	m.line("# Change record: move Kafka cluster %s from ZooKeeper to KRaft\n", p.ClusterID)
	m.line("- **Verdict:** %s (%s)", headline(p), tally(p))
	m.line("- **From:** %s", p.From)
	m.line("- **To:** Kafka %s, with stock controllers", p.To)
	m.line("- **Holds:** %s", holdings(p.Inventory))
	m.line("- **Impact:** %s", restarts(p.Route))
	for i, step := range p.Route.Steps {
		if step.EndsDowngrade {
			m.line("- **Downgrade to the present release ends:** at step %s, %s", fmt.Sprint(i+1), step.Title)
		}
		if step.OneWay {
			m.line("- **Rollback ends:** at step %s, %s", fmt.Sprint(i+1), step.Title)
		}
	}
	m.line("- **Evidence:** %s. %s", source(p), conversion(p))
	m.findings(p)
	m.line("\n## Steps\n\nFill in the words in capitals.")
	for i, step := range p.Route.Steps {
		m.line("\n### %s. %s\n", fmt.Sprint(i+1), step.Title)
		if step.OneWay {
			m.line("**This step cannot be undone.**\n")
		}
		m.line("%s\n", step.Action)
		for _, command := range step.Commands {
			fmt.Fprintf(&m, "    %s\n", visible(command)) // indented, so no text can close the block
		}
		if len(step.Commands) > 0 {
			m.line("")
		}
		m.line("- [ ] **Check:** %s", step.Check)
		m.line("- **Way back:** %s", step.Rollback)
	}
	return m.Bytes()
}

func (m *markdown) findings(p *plan.Plan) {
	if len(p.Findings) > 0 {
		m.line("\n## Findings\n")
	}
	for _, g := range groups(p.Findings, recordPerCode) {
		m.line("- **%s** (%s). Remedy: %s", g.Code, string(g.Severity), g.Remedy)
		for _, finding := range g.Shown {
			m.line("  - At %s: %s", finding.Path, finding.Message)
		}
		if g.Hidden() > 0 {
			m.line("  - And %s more.", text.Number(g.Hidden()))
		}
	}
	if len(p.Waived) > 0 {
		m.line("\n## Waived\n")
	}
	for _, w := range waivers(p.Waived) {
		m.line("- **%s** at %s: %s", w.Code, w.Where, w.Reason)
	}
	if len(p.Unchecked) > 0 {
		m.line("\n## Not checked\n")
	}
	for _, reason := range p.Unchecked {
		m.line("- %s", reason)
	}
}

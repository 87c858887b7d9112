package report

import (
	"bytes"
	_ "embed"
	"fmt"
	"io"
	"regexp"
	"strings"
	"text/template"

	"kraftbridge/internal/ops/plan"
)

var (
	//go:embed text.tmpl
	textSource string
	//go:embed record.tmpl
	recordSource string

	terminal = template.Must(template.New("text").Funcs(functions).Parse(textSource))
	record   = template.Must(template.New("record").Funcs(functions).Parse(recordSource))
)

// Text writes the plan for a terminal. Long lists are cut; the JSON has them whole.
func Text(w io.Writer, p *plan.Plan) { fmt.Fprintf(w, "%s", render(terminal, p)) }

// ChangeRecord returns the Markdown to attach to a ticket: the steps, the check
// after each, and where rollback ends.
func ChangeRecord(p *plan.Plan) []byte { return render(record, p) }

func render(t *template.Template, p *plan.Plan) []byte {
	var out bytes.Buffer
	if err := t.Execute(&out, p); err != nil {
		panic(err) // only a fault of the template can fail
	}
	return out.Bytes()
}

// markup matches what Markdown, or the HTML in it, could act on within a line.
var markup = regexp.MustCompile("[\\\\`*_\\[\\]<>&|~]")

func literal(text string) string { return markup.ReplaceAllString(visible(text), `\$0`) }

const textWidth = 100

// wrap gives a paragraph after a label, and indents further lines as far.
func wrap(label, format string, args ...any) (lines string) {
	line, empty := label, true
	for word := range strings.FieldsSeq(visible(fmt.Sprintf(format, args...))) {
		switch {
		case empty:
		case len(line)+1+len(word) > textWidth:
			lines, line = lines+line+"\n", strings.Repeat(" ", len(label))
		default:
			line += " "
		}
		line, empty = line+word, false
	}
	return lines + line
}

package bench

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"kraftbridge/internal/base/text"
	"kraftbridge/testenv/each"
)

const (
	tablesBegin = "<!-- Tables from here are written by make bench. -->\n"
	tablesEnd   = "<!-- End of the tables. -->\n"
)

func (m Measure) unit() string {
	units := map[string]string{"s": " s", "ms": " ms", "mib": " MiB", "percent": "%"}
	return units[string(m[strings.LastIndexByte(string(m), '_')+1:])]
}

// digits keeps three significant digits, or all before the point.
func digits(value float64) string {
	if value == 0 {
		return "0"
	}
	decimals := max(0, 2-int(math.Floor(math.Log10(math.Abs(value)))))
	scale := math.Pow10(decimals)
	return strconv.FormatFloat(math.Round(value*scale)/scale, 'f', -1, 64)
}

// column is the runs of one side at one size.
type column struct {
	side  Side
	shape Shape
	runs  int
}

func (r *Results) columns() (columns []column) {
	for _, run := range r.Runs {
		i := slices.IndexFunc(columns, func(c column) bool { return c.side == run.Side && c.shape == run.Shape })
		if i < 0 {
			i, columns = len(columns), append(columns, column{side: run.Side, shape: run.Shape})
		}
		columns[i].runs++
	}
	slices.SortFunc(columns, func(a, b column) int {
		return cmp.Or(cmp.Compare(a.shape.partitions(), b.shape.partitions()), cmp.Compare(a.shape.Topics, b.shape.Topics), cmp.Compare(a.side, b.side))
	})
	return columns
}

// cell gives the median and the range, and the number of runs if not all measured it.
func (r *Results) cell(c column, measure Measure) string {
	values := r.sample(figure{c.side, c.shape, measure})
	if len(values) == 0 {
		return ""
	}
	shown := digits(values.median()) + measure.unit()
	if lowest, highest := values[0], values[len(values)-1]; lowest != highest {
		shown += fmt.Sprintf(" (%s to %s)", digits(lowest), digits(highest))
	}
	if len(values) < c.runs {
		shown += ", " + text.Counted(len(values), "run")
	}
	return shown
}

func (s Side) title() string { return strings.ToUpper(string(s[:1])) + string(s[1:]) }

func markdownTable(lines [][]string) string {
	var b strings.Builder
	for i, cells := range lines {
		fmt.Fprintf(&b, "| %s |\n", strings.Join(cells, " | "))
		if i == 0 {
			b.WriteString(strings.Repeat("|---", len(cells)) + "|\n")
		}
	}
	return b.String()
}

// Verdicts judges the targets, in Markdown. They are for developers, so the page leaves them out.
func (r *Results) Verdicts() string {
	return markdownTable(append([][]string{{"Target", "The bridge's median", "At most", "Verdict"}}, each.Map(targets, r.judge)...))
}

// Figures gives every measure, in Markdown.
func (r *Results) Figures() string {
	columns := r.columns()
	figures := [][]string{{"Median (range)"}}
	for _, c := range columns {
		figures[0] = append(figures[0], fmt.Sprintf("%s, %s, %s", c.side.title(), c.shape, text.Counted(c.runs, "run")))
	}
	for _, row := range rows {
		cells := each.Map(columns, func(c column) string { return r.cell(c, row.measure) })
		if strings.Join(cells, "") != "" {
			figures = append(figures, append([]string{row.name}, cells...))
		}
	}
	return markdownTable(figures)
}

func (r *Results) intoPage(page string) (string, error) {
	before, rest, _ := strings.Cut(page, tablesBegin)
	_, after, found := strings.Cut(rest, tablesEnd)
	if !found {
		return "", fmt.Errorf("it has no place for the tables: add the lines %q and %q", strings.TrimSpace(tablesBegin), strings.TrimSpace(tablesEnd))
	}
	return before + tablesBegin + "\n" + r.Figures() + "\n" + tablesEnd + after, nil
}

// UpdatePage rewrites the tables in a Markdown file, and the chart of the same name beside it.
func (r *Results) UpdatePage(path string) error {
	old, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	page, err := r.intoPage(strings.ReplaceAll(string(old), "\r\n", "\n"))
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if err := os.WriteFile(path, []byte(page), 0o644); err != nil {
		return err
	}
	return os.WriteFile(strings.TrimSuffix(path, filepath.Ext(path))+".svg", []byte(r.chart()), 0o644)
}

package compare

import (
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"

	"kraftbridge/internal/base/text"
)

// Bounds on the text form; JSON has everything.
const (
	maxListed     = 50
	maxValueRunes = 200
)

// WriteText gives the verdict first, then full counts and a bounded list of each thing found.
func (r *Report) WriteText(w io.Writer) {
	fmt.Fprintf(w, "%s  %s\n", r.Time.Format(time.RFC3339), r.verdict())
	r.Left.writeText(w, "left: ")
	r.Right.writeText(w, "right:")
	writeList(w, "Differences", len(r.Differences), func(i int) string {
		d := r.Differences[i]
		d.Left, d.Right = shorten(d.Left), shorten(d.Right)
		return fmt.Sprintf("%-9s  %s", d.Kind, d)
	})
	writeList(w, "Unsettled, because they kept changing", len(r.Unsettled), func(i int) string { return r.Unsettled[i] })
	writeList(w, "Blockers", len(r.Blockers), func(i int) string {
		b := r.Blockers[i]
		return fmt.Sprintf("%s  %s in %s: %s %s", b.Code, b.Path, b.View, b.Message, b.Remedy)
	})
	writeList(w, "Not compared", len(r.NotCompared), func(i int) string {
		gap := r.NotCompared[i]
		return fmt.Sprintf("%s (%s: %s)", strings.Join(gap.What, ", "), gap.View, gap.Reason)
	})
	writeList(w, "Notes", len(r.Notes), func(i int) string { return r.Notes[i] })
}

func (r *Report) verdict() string {
	verdict := "No differences."
	if n := len(r.Differences); n > 0 {
		verdict = fmt.Sprintf("%s: %s missing, %s extra, %s different.", text.Counted(n, "difference"),
			text.Number(r.Counts.Missing), text.Number(r.Counts.Extra), text.Number(r.Counts.Different))
	}
	if n := len(r.Blockers); n > 0 {
		verdict += fmt.Sprintf(" %s.", text.Counted(n, "blocker"))
	}
	if n := len(r.Unsettled); n > 0 {
		verdict += fmt.Sprintf(" %s could not be settled.", text.Counted(n, "resource"))
	}
	return verdict
}

func (p Position) writeText(w io.Writer, label string) {
	line := fmt.Sprintf("%s %s: %s; %s, %s", label, p.View, p.Position, text.Counted(p.Topics, "topic"), text.Counted(p.Partitions, "partition"))
	fmt.Fprintf(w, "  %s\n", text.Escape(line, unicode.IsPrint))
}

func writeList(w io.Writer, title string, n int, line func(i int) string) {
	if n == 0 {
		return
	}
	fmt.Fprintf(w, "\n%s:\n", title)
	for i := range min(n, maxListed) {
		fmt.Fprintf(w, "  %s\n", text.Escape(line(i), unicode.IsPrint))
	}
	if n > maxListed {
		fmt.Fprintf(w, "  ... and %d more; --output json lists all\n", n-maxListed)
	}
}

func shorten(text string) string {
	if runes := []rune(text); len(runes) > maxValueRunes {
		return string(runes[:maxValueRunes]) + "..."
	}
	return text
}

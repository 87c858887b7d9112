package cutover

import (
	"fmt"
	"io"
	"slices"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/base/text"
)

// shown is how many cases of one kind the text gives. JSON has them all.
const shown = 8

// Result is what a step found and did.
type Result struct {
	Step   string `json:"step"`
	DryRun bool   `json:"dry_run"`
	// Problems are why the step refused, or why the final check failed.
	Problems []problem.Problem `json:"problems,omitempty"`
	// Notes do not stop the step.
	Notes []problem.Problem `json:"notes,omitempty"`
	Done  []string          `json:"done,omitempty"`
	Next  string            `json:"next,omitempty"`
}

// Failed reports whether there are problems.
func (r *Result) Failed() bool { return len(r.Problems) > 0 }

func (r *Result) refuse(subject, remedy, format string, args ...any) {
	r.Problems = append(r.Problems, problem.Problem{Subject: subject, Message: fmt.Sprintf(format, args...), Remedy: remedy})
}

func (r *Result) note(subject, remedy, format string, args ...any) {
	r.Notes = append(r.Notes, problem.Problem{Subject: subject, Message: fmt.Sprintf(format, args...), Remedy: remedy})
}

func (r *Result) did(format string, args ...any) {
	r.Done = append(r.Done, fmt.Sprintf(format, args...))
}

// WriteText ends on the verdict.
func (r *Result) WriteText(w io.Writer) {
	writeProblems(w, "note", r.Notes)
	writeProblems(w, "PROBLEM", r.Problems)
	for _, line := range r.Done {
		fmt.Fprintln(w, line)
	}
	switch {
	case r.Failed() && r.Step == "verify":
		fmt.Fprintf(w, "FAILED with %s. Keep clients away.\n", text.Counted(len(r.Problems), "problem"))
	case r.Failed():
		fmt.Fprintf(w, "REFUSED for %s. Nothing was changed.\n", text.Counted(len(r.Problems), "problem"))
	case r.DryRun:
		fmt.Fprintln(w, "This was a dry run: nothing was changed.")
	default:
		fmt.Fprintf(w, "OK. %s\n", r.Next)
	}
}

// writeProblems gives each remedy once, below the cases that share it.
func writeProblems(w io.Writer, label string, problems []problem.Problem) {
	for rest := slices.Clone(problems); len(rest) > 0; {
		remedy, cases := rest[0].Remedy, 0
		rest = slices.DeleteFunc(rest, func(p problem.Problem) bool {
			if p.Remedy != remedy {
				return false
			}
			if cases++; cases <= shown {
				fmt.Fprintf(w, "%s  %s\n", label, p)
			}
			return true
		})
		if cases > shown {
			fmt.Fprintf(w, "%s  and %d more like these; --output json lists them all\n", label, cases-shown)
		}
		fmt.Fprintf(w, "  %s\n\n", remedy)
	}
}

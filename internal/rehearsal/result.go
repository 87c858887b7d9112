package rehearsal

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"kraftbridge/testenv/traffic"
)

// Result is what a rehearsal did and measured.
type Result struct {
	From     string        `json:"from"`
	To       string        `json:"to"`
	Passed   bool          `json:"passed"`          // every step ran and every check passed
	Error    string        `json:"error,omitempty"` // why the steps ended early
	Seconds  float64       `json:"seconds"`
	Scaled   []string      `json:"scaled,omitempty"` // what was left out of a dump, or changed
	Steps    []StepResult  `json:"steps"`
	Checks   []Check       `json:"checks"` // only those that were reached
	Load     *traffic.Load `json:"load,omitempty"`
	Pauses   []Pause       `json:"pauses"`
	Downtime float64       `json:"downtime_seconds,omitempty"` // of a cutover, from cutover record until cutover verify has passed
	Dir      string        `json:"dir,omitempty"`              // where logs and data were kept

	Seed   *uint64  `json:"seed,omitempty"` // of a run with chaos
	Faults []Strike `json:"faults,omitempty"`
}

// StepResult is one step that was begun.
type StepResult struct {
	Name    string  `json:"name"`
	Passed  bool    `json:"passed"`
	Seconds float64 `json:"seconds"`
}

// Check is one line of the verdict.
type Check struct {
	Name   string `json:"name"`
	Passed bool   `json:"passed"`
	Detail string `json:"detail"` // what was measured, or what was wrong
}

// Pause is the longest that one client waited.
type Pause struct {
	Client  string  `json:"client"`
	Seconds float64 `json:"seconds"`
	Step    string  `json:"step"` // the step in which the wait began
}

// WriteText prints the verdict. The steps were shown as they ran.
func (r *Result) WriteText(w io.Writer) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if len(r.Checks) > 0 {
		fmt.Fprintln(table, "\nChecks")
	}
	for _, c := range r.Checks {
		fmt.Fprintf(table, "  %s\t%s\t%s\n", outcome(c.Passed), c.Name, strings.Join(strings.Fields(c.Detail), " "))
	}
	if len(r.Pauses) > 0 {
		fmt.Fprintln(table, "\nLongest pause of each client")
	}
	for _, p := range r.Pauses {
		fmt.Fprintf(table, "  %s\t%4.1f s\t%s\n", p.Client, p.Seconds, p.Step)
	}
	table.Flush()
	if r.Downtime > 0 {
		fmt.Fprintf(w, "\nDowntime: %.1f s, from cutover record until cutover verify passed\n", r.Downtime)
	}

	verdict := "PASSED"
	if !r.Passed {
		verdict = "FAILED"
	}
	fmt.Fprintf(w, "\n%s: Kafka %s on ZooKeeper to Kafka %s on KRaft, %.0f s\n", verdict, r.From, r.To, r.Seconds)
	if r.Dir != "" {
		fmt.Fprintf(w, "Logs and data are kept in %s\n", r.Dir)
	}
}

func outcome(passed bool) string {
	if passed {
		return "ok"
	}
	return "FAILED"
}

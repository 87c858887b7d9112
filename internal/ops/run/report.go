package run

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"text/tabwriter"
	"time"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/base/text"
	"kraftbridge/internal/ops/compare"
	"kraftbridge/internal/ops/route"
	"kraftbridge/internal/ops/transition"
	"kraftbridge/phases"
)

const (
	reportVersion = 1
	// maxProblemsShown bounds the text form of a check; JSON has everything.
	maxProblemsShown = 20
)

// Outcome is how a run ended.
type Outcome string

// The outcomes.
const (
	Finished Outcome = "finished" // the cluster is decommissioned
	Stopped  Outcome = "stopped"  // at --until, or before the one-way step
	Undone   Outcome = "undone"   // by --back
	Refused  Outcome = "refused"  // a check failed
	Failed   Outcome = "failed"
	DryRun   Outcome = "dry-run"
)

// Report covers every run in one state directory.
type Report struct {
	Version   int          `json:"version"`
	ClusterID string       `json:"cluster_id"`
	Phase     phases.Phase `json:"phase"`
	To        string       `json:"to"`
	Outcome   Outcome      `json:"outcome"`
	Message   string       `json:"message"`
	Remaining []Remaining  `json:"remaining"`

	Actions []Action `json:"actions"`
	// Checks has the latest result of each.
	Checks       []Checked `json:"checks"`
	LevelsBefore Levels    `json:"levels_before"`
	LevelsAfter  Levels    `json:"levels_after"`
	// FinalDiff is the last comparison of ZooKeeper and the log. From the handover on they part.
	FinalDiff *compare.Report `json:"final_diff"`
	// FeatureUpgrade is the command that is left to the operator, once the cluster is handed over.
	FeatureUpgrade string   `json:"feature_upgrade,omitempty"`
	Notes          []string `json:"notes"`

	driven bool
}

// Remaining is a step that is still to do.
type Remaining struct {
	Step    route.Step `json:"step"`
	Summary string     `json:"summary"`
	Warning string     `json:"warning,omitempty"`
}

// Action is who did what, and when.
type Action struct {
	Time time.Time  `json:"time"`
	Who  string     `json:"who"`
	Step route.Step `json:"step,omitempty"`
	Text string     `json:"text"`
}

// Checked is a check, and when it ran.
type Checked struct {
	Time time.Time  `json:"time"`
	Step route.Step `json:"step"`
	phases.Check
}

func newReport(j *journal) *Report {
	r := &Report{
		Version: reportVersion, Remaining: []Remaining{}, Actions: []Action{}, Checks: []Checked{}, Notes: []string{},
		LevelsBefore: Levels{}, LevelsAfter: Levels{},
	}
	for _, e := range j.entries {
		if e.Text != "" {
			r.Actions = append(r.Actions, Action{e.Time, e.Who, e.Step, e.Text})
		}
		for _, check := range e.Checks {
			r.Checks = slices.DeleteFunc(r.Checks, func(c Checked) bool { return c.Step == e.Step && c.Name == check.Name })
			r.Checks = append(r.Checks, Checked{e.Time, e.Step, check})
		}
		if e.Levels != nil {
			if r.LevelsAfter = e.Levels; len(r.LevelsBefore) == 0 {
				r.LevelsBefore = e.Levels
			}
		}
		r.FinalDiff = cmp.Or(e.Diff, r.FinalDiff)
	}
	if j.damaged > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("Lines of the journal that cannot be read, and are left out: %d.", j.damaged))
	}
	return r
}

// WriteText gives the whole report once the migration is finished, and until then only where it stands.
func (r *Report) WriteText(w io.Writer) {
	if r.Outcome == Finished {
		fmt.Fprintln(w)
		r.writeRecord(w)
	}
	r.writeEnding(w)
}

func (r *Report) writeRecord(w io.Writer) {
	fmt.Fprintf(w, "Migration of cluster %s to Kafka %s\n\nWho did what (UTC)\n", text.Line(r.ClusterID), r.To)
	who := ""
	for _, a := range r.Actions {
		if a.Who != who {
			who = a.Who
			fmt.Fprintf(w, "  %s\n", text.Line(who))
		}
		fmt.Fprintf(w, "    %s  %s\n", a.Time.UTC().Format(time.DateTime), line(a.Step, a.Text))
	}
	fmt.Fprintln(w, "\nChecks")
	for _, c := range r.Checks {
		fmt.Fprintf(w, "  %s  %-8s%s\n", c.Time.UTC().Format(time.DateTime), c.Result.Label(), line(c.Step, c.Summary))
		for _, problem := range problemLines(c.Problems) {
			fmt.Fprintf(w, "    %s\n", problem)
		}
	}
	r.writeLevels(w)
	if r.FinalDiff != nil {
		fmt.Fprintln(w, "\nLast comparison of ZooKeeper and the log")
		r.FinalDiff.WriteText(w)
	}
}

func (r *Report) writeLevels(w io.Writer) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nFeature levels\tbefore\tafter")
	both := Levels{}
	maps.Copy(both, r.LevelsBefore)
	maps.Copy(both, r.LevelsAfter)
	for _, name := range slices.Sorted(maps.Keys(both)) {
		fmt.Fprintf(table, "  %s\t%s\t%s\n", text.Line(name), text.Line(cmp.Or(r.LevelsBefore[name], "-")), text.Line(cmp.Or(r.LevelsAfter[name], "-")))
	}
	table.Flush()
}

func (r *Report) writeEnding(w io.Writer) {
	if len(r.Remaining) > 0 {
		fmt.Fprintln(w, "\nSteps left")
	}
	for _, left := range r.Remaining {
		fmt.Fprintf(w, "  %-19s%s\n", left.Step, left.Summary)
		if left.Warning != "" {
			fmt.Fprintf(w, "  %-19s%s\n", "", left.Warning)
		}
	}
	fmt.Fprintln(w)
	for _, note := range r.Notes {
		fmt.Fprintln(w, text.Line(note))
	}
	if r.Outcome == Finished && !r.driven {
		fmt.Fprintln(w, transition.CleanAdvice)
	}
	if r.FeatureUpgrade != "" {
		fmt.Fprintf(w, "Left to you, once you no longer want to downgrade the binaries:\n  %s\n", r.FeatureUpgrade)
	}
	if r.Outcome == Undone {
		fmt.Fprintf(w, "Undone: %s\n", r.Message)
		return
	}
	fmt.Fprintf(w, "%s, in phase %s: %s\n", outcomeLabels[r.Outcome], r.Phase, text.Line(r.Message))
}

var outcomeLabels = map[Outcome]string{Finished: "Finished", Stopped: "Stopped", Refused: "REFUSED", Failed: "FAILED", DryRun: "Dry run"}

func problemLines(problems []problem.Problem) (lines []string) {
	for _, p := range problems[:min(len(problems), maxProblemsShown)] {
		lines = append(lines, "- "+text.Line(p.Sentence()))
	}
	if more := len(problems) - len(lines); more > 0 {
		lines = append(lines, fmt.Sprintf("... and %d more; --output json lists all", more))
	}
	return lines
}

func line(step route.Step, what string) string {
	if step != "" {
		what = string(step) + ": " + what
	}
	return text.Line(what)
}

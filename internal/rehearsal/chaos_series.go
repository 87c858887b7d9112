package rehearsal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"kraftbridge/phases"
)

// Strike is a fault that was inflicted.
type Strike struct {
	Fault  Fault  `json:"fault"`
	Victim string `json:"victim"`
	Aimed  Point  `json:"aimed"`
	// Landed is the furthest step that had begun once the fault was in place, by the logs.
	Landed Point `json:"landed"`
	// AfterWrite means that the step's write was made and the writer had not yet gone on.
	AfterWrite bool      `json:"after_write"`
	Time       time.Time `json:"time"`
}

// Series is runs with chaos, on consecutive seeds.
type Series struct {
	Passed   bool      `json:"passed"`
	Runs     []*Result `json:"runs"`
	Coverage []Cell    `json:"coverage"`

	apache bool
}

// Cell counts the faults of one kind that landed in one step, in runs that passed.
type Cell struct {
	Point
	Fault Fault `json:"fault"`
	Count int   `json:"count"`
}

// RunChaos rehearses with each of runs seeds from first, and carries on after a failure. The error has each failed step.
func RunChaos(ctx context.Context, plan Plan, first uint64, runs int) (*Series, error) {
	series := &Series{Passed: true, apache: plan.Apache}
	var errs []error
	for seed := first; seed < first+uint64(runs) && ctx.Err() == nil; seed++ {
		fmt.Fprintf(plan.Progress, "Seed %d. ", seed)
		plan.Seed = new(seed)
		result, err := Run(ctx, plan)
		if err != nil {
			errs = append(errs, fmt.Errorf("seed %d: %w", seed, err))
		}
		if result == nil {
			break
		}
		writeStrikes(plan.Progress, result.Faults)
		result.WriteText(plan.Progress)
		fmt.Fprintln(plan.Progress)
		series.Runs, series.Passed = append(series.Runs, result), series.Passed && result.Passed
	}
	series.Passed, series.Coverage = series.Passed && len(series.Runs) == runs, series.coverage()
	return series, errors.Join(append(errs, context.Cause(ctx))...)
}

func writeStrikes(w io.Writer, strikes []Strike) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if len(strikes) > 0 {
		fmt.Fprintln(table, "\nFaults")
	}
	for _, s := range strikes {
		where := s.Landed.String()
		if s.Landed == (Point{}) {
			where = "in dual-write"
		}
		if s.AfterWrite {
			where += ", after its write"
		}
		if s.Landed != s.Aimed {
			where += ", aimed at " + s.Aimed.Step
		}
		fmt.Fprintf(table, "  %s\t%s\t%s\t%s\n", s.Time.Format(time.TimeOnly+".000"), s.Fault, s.Victim, where)
	}
	table.Flush()
}

// survived counts the faults of the runs that passed, by kind and by the step in which they landed, if any.
func (s *Series) survived() map[Cell]int {
	counts := map[Cell]int{}
	for _, r := range s.Runs {
		for _, strike := range r.Faults {
			if r.Passed {
				counts[Cell{Point: strike.Landed, Fault: strike.Fault}]++
			}
		}
	}
	return counts
}

// table gives the steps and faults of the series' controller, and the faults that come between its transitions.
func (s *Series) table() (points []Point, atSteps, between []Fault) {
	if s.apache {
		return apachePoints(phases.Takeover, phases.Rollback, phases.Handover), apacheFaults, apacheFaults
	}
	return pointOrder, faults, hostFaults
}

// coverage has a cell for every step and fault, by step.
func (s *Series) coverage() (cells []Cell) {
	counts := s.survived()
	points, faults, _ := s.table()
	for _, point := range points {
		for _, fault := range faults {
			cells = append(cells, Cell{point, fault, counts[Cell{Point: point, Fault: fault}]})
		}
	}
	return cells
}

// WriteText prints the coverage and the seeds that failed. Each run was shown as it ended.
func (s *Series) WriteText(w io.Writer) {
	if len(s.Runs) > 1 {
		s.writeCoverage(w)
	}
	passed, covered := 0, 0
	for _, r := range s.Runs {
		if r.Passed {
			passed++
		} else {
			fmt.Fprintf(w, "Seed %d FAILED. Its logs are in %s; --chaos --seed %[1]d repeats its faults.\n", *r.Seed, r.Dir)
		}
	}
	for _, cell := range s.Coverage {
		covered += min(cell.Count, 1)
	}
	fmt.Fprintf(w, "%d of %d runs passed, and covered %d of %d pairs of step and fault.\n", passed, len(s.Runs), covered, len(s.Coverage))
}

func (s *Series) writeCoverage(w io.Writer) {
	fmt.Fprintln(w, "Faults that landed in each step, in runs that passed")
	table := tabwriter.NewWriter(w, 0, 0, 1, ' ', 0)
	_, faults, between := s.table()
	var verbs, victims string
	for _, fault := range faults {
		verb, victim, _ := strings.Cut(string(fault), "-")
		verbs, victims = verbs+"\t"+verb, victims+"\t"+victim
	}
	fmt.Fprintf(table, "%s\n%s", verbs, victims)
	for i, cell := range s.Coverage {
		if i%len(faults) == 0 {
			fmt.Fprintf(table, "\n  %s", cell.Point)
		}
		count := "."
		if cell.Count > 0 {
			count = strconv.Itoa(cell.Count)
		}
		fmt.Fprint(table, "\t", count)
	}
	fmt.Fprint(table, "\n\n")
	table.Flush()
	counts := s.survived()
	for _, fault := range between {
		fmt.Fprintf(w, "  %s in dual-write: %d\n", fault, counts[Cell{Fault: fault}])
	}
	fmt.Fprintln(w)
}

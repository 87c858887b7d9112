package rehearsal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"kraftbridge/testenv"
)

// stepTimeout is many times what the slowest step takes on two cores.
const stepTimeout = 3 * time.Minute

// Plan is a rehearsal to run.
type Plan struct {
	Options
	Seed     *uint64   // chooses faults for the transitions, in a script of its own; nil for none
	Rollback bool      // go back to ZooKeeper from dual-write, and then migrate again
	Parent   string    // in which the rehearsal makes a directory of its own; the system's temporary one if empty
	Cutover  bool      // take the offline route
	Keep     bool      // keep that directory even after a pass
	Progress io.Writer // gets a line for each step

	Partitions int // added to the cluster at the start, up to MaxPartitions
}

// CheckRoute says why the rehearsal cannot go from one release to the other, or nil.
func CheckRoute(from, to *testenv.Release, cutover bool) error {
	switch {
	case !from.AtLeast(2, 5) || from.AtLeast(4, 0):
		return fmt.Errorf("cannot start from Kafka %s: the rehearsal starts from 2.5 to 3.9", from.Version)
	case cutover && !to.AtLeast(4, 0):
		return fmt.Errorf("cannot end on Kafka %s: the cutover ends on 4.0 or later", to.Version)
	case !to.AtLeast(3, 9):
		return fmt.Errorf("cannot end on Kafka %s: the rehearsal ends on 3.9 or later", to.Version)
	}
	return nil
}

// Run rehearses the whole migration and ends every process that it started. The result is nil only if nothing could
// be started. An error means that a step failed; a failed check shows in the result alone.
func Run(ctx context.Context, plan Plan) (*Result, error) {
	if plan.Parent != "" {
		if err := os.MkdirAll(plan.Parent, 0o700); err != nil {
			return nil, fmt.Errorf("make the rehearsal's directory: %w", err)
		}
	}
	dir, err := os.MkdirTemp(plan.Parent, "kraftbridge-rehearsal-")
	if err != nil {
		return nil, fmt.Errorf("make the rehearsal's directory: %w", err)
	}
	env, err := testenv.New(dir)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	fmt.Fprintf(plan.Progress, "Rehearsing Kafka %s to %s in %s\n\n", plan.From.Version, plan.To.Version, env.Dir)
	if waived := plan.waivers(); waived != "" {
		fmt.Fprintf(plan.Progress, "A real migration to Kafka %s is blocked by %s, which this rehearsal waives.\n\n", plan.To.Version, waived)
	}
	r := &run{plan: plan, env: env, result: Result{From: plan.From.Version, To: plan.To.Version, Checks: []Check{}, Pauses: []Pause{}}}
	if plan.Model != nil {
		r.result.Scaled = plan.Model.Scaled
		fmt.Fprintf(plan.Progress, "From the dump: %s\n", plan.Model)
		for _, line := range plan.Model.Scaled {
			fmt.Fprintf(plan.Progress, "  %s\n", line)
		}
		fmt.Fprintln(plan.Progress)
	}
	if plan.Seed != nil {
		err = r.performChaos(ctx)
	} else {
		err = r.perform(ctx, r.script())
	}
	r.close()

	if !r.result.Passed || plan.Keep {
		r.result.Dir = env.Dir
		return &r.result, err
	}
	return &r.result, os.RemoveAll(dir)
}

type step struct {
	name string
	do   action
}

// script is steps in their order.
type script []step

func (s *script) add(steps ...step) { *s = append(*s, steps...) }

func (s *script) addIf(wanted bool, steps ...step) {
	if wanted {
		s.add(steps...)
	}
}

// run is the state that the steps of one rehearsal share.
type run struct {
	plan    Plan
	env     *testenv.Env
	lab     *Lab
	driver  *driver
	seeds   *Seeds
	changes *Changes
	result  Result
	begun   []time.Time // of each step in result
}

// perform runs steps until one fails.
func (r *run) perform(ctx context.Context, steps []step) error {
	start := time.Now()
	defer func() { r.result.Seconds = seconds(time.Since(start)) }()
	width := 0
	for _, s := range steps {
		width = max(width, len(s.name))
	}
	for i, s := range steps {
		fmt.Fprintf(r.plan.Progress, "[%2d/%d] %-*s ", i+1, len(steps), width, s.name)
		r.begun, r.result.Steps = append(r.begun, time.Now()), append(r.result.Steps, StepResult{Name: s.name})
		stepCtx, cancel := context.WithTimeoutCause(ctx, r.plan.stepTimeout(), fmt.Errorf("gave up after %s", r.plan.stepTimeout()))
		err := s.do(stepCtx)
		cancel()
		done := &r.result.Steps[i]
		done.Passed, done.Seconds = err == nil, seconds(time.Since(r.begun[i]))
		fmt.Fprintf(r.plan.Progress, "%5.1f s  %s\n", done.Seconds, outcome(done.Passed))
		if err != nil {
			err = fmt.Errorf("step %q: %w", s.name, err)
			r.result.Error = err.Error()
			return err
		}
	}
	r.result.Passed = !slices.ContainsFunc(r.result.Checks, func(c Check) bool { return !c.Passed })
	return nil
}

// stepAt names the step that ran at a time.
func (r *run) stepAt(t time.Time) string {
	i, _ := slices.BinarySearchFunc(r.begun, t, time.Time.Compare)
	return r.result.Steps[max(i-1, 0)].Name
}

func (r *run) close() {
	if r.driver != nil {
		_ = r.driver.close() // a script that gets to its end has judged this
	}
	r.env.Close()
	if r.lab != nil && r.lab.Traffic != nil {
		now, cancel := context.WithCancel(context.Background())
		cancel()
		r.lab.Traffic.Stop(now)
	}
}

func seconds(d time.Duration) float64 { return d.Round(time.Millisecond).Seconds() }

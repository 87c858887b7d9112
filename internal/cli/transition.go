package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"kraftbridge/internal/base/text"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/ops/apache"
	"kraftbridge/internal/ops/route"
	"kraftbridge/internal/ops/run"
	"kraftbridge/internal/ops/transition"
	"kraftbridge/phases"
)

// transitionFlags are shared by the commands that move a cluster between phases.
type transitionFlags struct {
	connection
	dryRun        bool
	wait, timeout time.Duration
	// confirm is nil for a transition that can be undone.
	confirm *string
	// Only Apache's controller needs these.
	to   release.Release
	dump string
}

func (f *transitionFlags) add(command *cobra.Command, oneWay bool) {
	f.addBootstrapController(command, true)
	f.addController(command)
	command.Args = cobra.NoArgs
	flags := command.Flags()
	flags.BoolVar(&f.dryRun, "dry-run", false, "run the checks and print the steps, but change nothing")
	flags.DurationVar(&f.wait, "wait", 0, "run failed checks again for this long, such as 2m")
	flags.DurationVar(&f.timeout, "timeout", 30*time.Minute, "stop waiting after this long; what has begun carries on")
	if oneWay {
		f.confirm = flags.String("confirm", "", "the `CLUSTER_ID`, instead of being asked for it")
	}
}

// controllerTransition completes a command whose work the controller does.
func controllerTransition(e *env, command *cobra.Command, transition phases.Transition, oneWay bool) *cobra.Command {
	var f transitionFlags
	switch f.add(command, oneWay); transition {
	case phases.Takeover:
		command.Flags().StringVar(&f.dump, "dump", "", "for Apache's controller: the new `FILE` to save ZooKeeper in (default: one in the cluster file's state.dir)")
		fallthrough
	case phases.Handover:
		addTarget(command, &f.to)
		command.Flags().Lookup("to").Usage = "for Apache's controller: the " + targetUsage
	}
	command.RunE = func(command *cobra.Command, _ []string) error { return f.runOnQuorum(command.Context(), e, transition) }
	return command
}

func (f *transitionFlags) runOnQuorum(ctx context.Context, e *env, t phases.Transition) error {
	quorum, err := f.quorum()
	if err != nil {
		return err
	}
	controller, err := f.controller(e, quorum)
	if err != nil {
		return err
	}
	defer controller.Close()
	if own, is := controller.(*apache.Controller); is {
		if err := f.equip(e, own, t); err != nil {
			return err
		}
	}
	return f.run(ctx, e, func(ctx context.Context, o transition.Options) (*transition.Outcome, error) {
		return controller.Run(ctx, t, o)
	})
}

// equip lets a takeover restart the last broker, if the cluster file says how.
func (f *transitionFlags) equip(e *env, c *apache.Controller, t phases.Transition) error {
	if e.cluster != nil && f.to != 0 && f.to != e.cluster.To {
		return usagef("--to %s: the cluster file's servers are set up for %s, so change it there", f.to, e.cluster.To)
	}
	c.To, c.Dump = cmp.Or(f.to, c.To), cmp.Or(f.dump, c.Dump)
	switch {
	case t != phases.Takeover:
	case c.Dump == "" && !f.dryRun:
		return usagef("give --dump FILE, in which ZooKeeper is saved before Apache begins")
	case e.cluster != nil && (e.cluster.Driven() || e.cluster.Hook[0] != ""):
		c.Flag = func(ctx context.Context) error { return run.FlagLast(ctx, e.cluster, c, narrateRoll(e.narration())) }
	}
	return nil
}

func (f *transitionFlags) run(ctx context.Context, e *env, run func(context.Context, transition.Options) (*transition.Outcome, error)) error {
	ctx, cancel := context.WithTimeout(ctx, f.wait+f.timeout)
	defer cancel()
	outcome, err := run(ctx, transition.Options{
		DryRun: f.dryRun, Wait: f.wait,
		Progress: func(line string) { e.say(text.Line(line)) },
		Checked: func(outcome *transition.Outcome) error {
			writePlan(e.narration(), outcome)
			return f.confirmed(ctx, e, outcome)
		},
	})
	if err != nil {
		return err
	}
	return verdictOf(e.print(transitionResult{outcome}), outcome.Refused)
}

// confirmed has the operator name the cluster before a step that cannot be undone.
func (f *transitionFlags) confirmed(ctx context.Context, e *env, outcome *transition.Outcome) error {
	if f.confirm == nil || outcome.Refused || outcome.Done {
		return nil
	}
	if *f.confirm == "" {
		if f.dryRun || outcome.Underway {
			return nil
		}
		fmt.Fprintf(e.stderr, "The %s cannot be undone. To go ahead, type the cluster id, %s: ", outcome.Transition, outcome.ClusterID)
		*f.confirm = readLine(ctx, e.stdin)
	}
	switch given := strings.TrimSpace(*f.confirm); given {
	case outcome.ClusterID:
		return nil
	case "":
		return usagef("nothing was changed: type the cluster id, or pass --confirm=%s", outcome.ClusterID)
	default:
		return fmt.Errorf("nothing was changed: this is cluster %s, not %.40q", outcome.ClusterID, given)
	}
}

// readLine returns "" if ctx ends first, so that Ctrl-C works at a prompt.
func readLine(ctx context.Context, r io.Reader) string {
	read := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(r).ReadString('\n')
		read <- line
	}()
	select {
	case line := <-read:
		return line
	case <-ctx.Done():
		return ""
	}
}

func writePlan(w io.Writer, o *transition.Outcome) {
	if o.Done {
		return
	}
	if o.Underway {
		fmt.Fprintf(w, "The %s has already begun.\n", o.Transition)
	} else {
		fmt.Fprintln(w, "Checks")
	}
	for _, check := range o.Checks {
		fmt.Fprintf(w, "  %-9s%s\n", check.Result.Label(), check.Summary)
		for _, problem := range check.Problems {
			fmt.Fprintf(w, "           - %s\n", text.Line(problem.String()))
			if problem.Remedy != "" {
				fmt.Fprintf(w, "             %s\n", text.Line(problem.Remedy))
			}
		}
	}
	if o.Refused && !o.DryRun {
		return
	}
	fmt.Fprintln(w, "Steps")
	for i, step := range o.Steps {
		fmt.Fprintf(w, "  %d. %-10s%s\n", i+1, step.Name, step.Summary)
	}
	if len(o.AtRisk) > 0 {
		fmt.Fprintln(w, "What may be lost")
	}
	for _, risk := range o.AtRisk {
		fmt.Fprintf(w, "  - %s\n", text.Line(risk))
	}
	if o.Transition == phases.Repair || len(o.Differences) > 0 {
		fmt.Fprintf(w, "Differences to overwrite: %d\n", len(o.Differences))
	}
	for _, difference := range o.Differences {
		fmt.Fprintf(w, "  %s\n", text.Line(difference.Path+": "+difference.String()))
	}
}

type transitionResult struct{ *transition.Outcome }

func (r transitionResult) WriteText(w io.Writer) {
	for _, note := range r.Notes {
		fmt.Fprintln(w, "Note:", text.Line(note))
	}
	switch {
	case r.Refused:
		fmt.Fprintf(w, "The %s is refused. Nothing was changed.\n", r.Transition)
	case r.Done:
		fmt.Fprintf(w, "Nothing to do: the phase is already %s.\n", r.Phase)
	case r.DryRun:
		fmt.Fprintf(w, "The %s can go ahead. Nothing was changed.\n", r.Transition)
	default:
		if r.Dump != "" {
			fmt.Fprintf(w, "ZooKeeper as it was: %s\n", r.Dump)
		}
		if len(r.Exports) > 0 {
			fmt.Fprintf(w, "%d nodes have exported the log.\n", len(r.Exports))
		}
		fmt.Fprintln(w, strings.TrimSpace(fmt.Sprintf("The %s is done; the phase is %s.\n%s", r.Transition, r.Phase, route.Step(r.Transition).Entry().For(r.Apache).Then)))
	}
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/base/text"
	"kraftbridge/internal/ops/roll"
)

func newGate(e *env) *cobra.Command {
	command := group(&cobra.Command{
		Use:   "gate next|before|after",
		Short: "Run one of roll's checks, for a loop that Ansible or a script owns",
		Long: "Run one of roll's checks, for a loop that Ansible or a script owns.\n\n" +
			"Each exits with 0 once its gate is open, and with 3 if it stays shut. Progress goes to stderr.",
	}, "a gate: next, before or after")
	command.AddCommand(newGateNext(e), newGateBefore(e), newGateAfter(e))
	return command
}

type gateResult struct {
	Open     bool              `json:"open"`
	Reason   string            `json:"reason,omitempty"`
	Problems []problem.Problem `json:"problems"`
	// Only next gives Brokers, and only after gives Compared and Settings.
	Brokers  []roll.Broker `json:"brokers,omitzero"`
	Compared int           `json:"offsets_compared,omitempty"`
	Settings int           `json:"settings_compared,omitempty"`

	summary string
}

func (r gateResult) WriteText(w io.Writer) {
	if !r.Open {
		fmt.Fprintf(w, "The gate is shut: %s.\n", text.Line(r.Reason))
		writeProblemList(w, r.Problems)
		return
	}
	for _, b := range r.Brokers {
		fmt.Fprintln(w, strings.TrimSpace(fmt.Sprintf("%d %s", b.ID, text.Line(b.Host))))
	}
	fmt.Fprint(w, r.summary)
}

func (e *env) printGate(open gateResult, err error) error {
	if trouble, shut := errors.AsType[*roll.Trouble](err); shut {
		return verdictOf(e.print(gateResult{Reason: trouble.Reason, Problems: trouble.Problems}), true)
	}
	if err != nil {
		return err
	}
	open.Open, open.Problems = true, []problem.Problem{}
	return e.print(open)
}

func newGateNext(e *env) *cobra.Command {
	var f rollFlags
	command := &cobra.Command{
		Use:   "next STEP --bootstrap-server HOST:PORT[,...]",
		Short: "List the id and host of each broker that is not at the step, in the order to take them",
		Args:  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			cluster, err := f.cluster(e, args[0])
			if err != nil {
				return err
			}
			brokers, err := roll.Next(command.Context(), cluster, f.options, narrateRoll(e.stderr))
			return e.printGate(gateResult{Brokers: append([]roll.Broker{}, brokers...)}, err)
		},
	}
	f.add(command)
	return command
}

// newBrokerGate adds what the gates around one broker share.
func newBrokerGate(e *env, f *rollFlags, name, short string, pass func(context.Context, roll.Cluster, int32) (gateResult, error)) *cobra.Command {
	command := &cobra.Command{
		Use:   name + " STEP BROKER --bootstrap-server HOST:PORT[,...]",
		Short: short,
		Args:  cobra.ExactArgs(2),
		RunE: func(command *cobra.Command, args []string) error {
			id, err := parseBroker(args[1])
			if err != nil {
				return err
			}
			cluster, err := f.cluster(e, args[0])
			if err != nil {
				return err
			}
			return e.printGate(pass(command.Context(), cluster, id))
		},
	}
	f.add(command)
	return command
}

func newGateBefore(e *env) *cobra.Command {
	var f rollFlags
	var file string
	command := newBrokerGate(e, &f, "before", "Wait until a broker may be stopped", func(ctx context.Context, c roll.Cluster, id int32) (gateResult, error) {
		baseline, err := roll.Before(ctx, c, f.options, id, narrateRoll(e.stderr))
		if err == nil && file != "" {
			err = baseline.Save(file)
		}
		return gateResult{summary: fmt.Sprintf("Broker %d may be stopped.\n", id)}, err
	})
	command.Flags().StringVar(&file, "offsets", "", "save the broker's settings and its partitions' offsets to `FILE`, for the gate after")
	return command
}

func newGateAfter(e *env) *cobra.Command {
	var f rollFlags
	var file string
	short := "Wait until a restarted broker is at the step and the ISRs stay full, and restore its leaders"
	command := newBrokerGate(e, &f, "after", short, func(ctx context.Context, c roll.Cluster, id int32) (r gateResult, err error) {
		var baseline *roll.Baseline
		if file != "" {
			if baseline, err = roll.ReadBaseline(file); err != nil {
				return r, err
			}
		}
		changed := baseline != nil && len(baseline.Changed) > 0
		r.Compared, err = roll.After(ctx, c, f.options, id, baseline, narrateRoll(e.stderr))
		if changed || baseline != nil && len(baseline.Lost)+len(baseline.Changed) > 0 {
			err = errors.Join(err, baseline.Write(file))
		}
		settings := "It applies the dynamic settings; the others were not compared."
		if r.Settings = baseline.SettingCount(); r.Settings > 0 {
			settings = "No setting changed unplanned."
		}
		r.summary = fmt.Sprintf("Broker %d is at step %s, and the ISRs stayed full; offsets were compared in %d partitions. %s\n", id, f.options.Step, r.Compared, settings)
		return r, err
	})
	f.addSettle(command)
	command.Flags().StringVar(&file, "offsets", "", "compare settings and offsets with this `FILE` from the gate before")
	return command
}

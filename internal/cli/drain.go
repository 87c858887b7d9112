package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"kraftbridge/internal/base/text"
	"kraftbridge/internal/ops/drain"
)

const (
	defaultMaxMoves = 50
	// mostMoves keeps a request within a controller's limit on records, and a topic's list of throttles within a config's size.
	mostMoves = 500
	// shownDrainProblems bounds the partitions that the text names for one cause.
	shownDrainProblems = 10
)

func newDrain(e *env) *cobra.Command {
	var c connection
	var o drain.Options
	var cancel bool
	command := &cobra.Command{
		Use:   "drain BROKER --bootstrap-server HOST:PORT[,...]",
		Short: "Move all replicas off a broker, so that it can be retired",
		Long: `Move all replicas off a broker, so that it can be retired.

Each replica goes to the running broker that keeps the partition's racks apart
and has the fewest replicas. Only Kafka's admin API is used, so this works in
every phase, and for a broker that is down. After an interrupt, run it again.

Exits with 3 if the other brokers cannot hold the replicas, or some are stuck.`,
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			id, err := parseBroker(args[0])
			switch {
			case err != nil:
				return err
			case o.MaxMoves < 1 || o.MaxMoves > mostMoves:
				return usagef("--max-moves %d: want 1 to %d", o.MaxMoves, mostMoves)
			case o.Throttle < 1 && command.Flags().Changed("throttle"):
				return usagef("--throttle %d: want a positive number of bytes per second", o.Throttle)
			}
			o.Broker = id
			return e.drain(command, &c, o, cancel)
		},
	}
	c.addBootstrapServer(command, true)
	flags := command.Flags()
	flags.IntVar(&o.MaxMoves, "max-moves", defaultMaxMoves, "move at most `N` partitions at once")
	flags.Int64Var(&o.Throttle, "throttle", 0, "limit what each broker sends and receives for the moves, in `BYTES_PER_SECOND`")
	flags.BoolVar(&o.AnyRack, "disable-rack-aware", false, "go ahead even if partitions end on fewer racks")
	flags.BoolVar(&o.DryRun, "dry-run", false, "print the moves, but change nothing")
	flags.BoolVar(&cancel, "cancel", false, "stop the moves under way, and remove the drain's throttles")
	command.MarkFlagsMutuallyExclusive("cancel", "throttle")
	return command
}

func (e *env) drain(command *cobra.Command, c *connection, o drain.Options, cancel bool) error {
	dialer, err := c.dialer()
	if err != nil {
		return err
	}
	client, err := kgo.NewClient(append(dialer.KgoOptions(), kgo.SeedBrokers(c.servers...))...)
	if err != nil {
		return err
	}
	defer client.Close()
	run := drain.Run
	if cancel {
		run = drain.Cancel
	}
	o.Progress = func(line string) { e.say(text.Line(line)) }
	result, err := run(command.Context(), drain.Kafka{Client: client}, o)
	if err != nil {
		return err
	}
	return verdictOf(e.print(drainResult{result}), len(result.Problems)+len(result.Unlisted) > 0)
}

type drainResult struct{ *drain.Result }

func (r drainResult) WriteText(w io.Writer) {
	if r.DryRun {
		for _, m := range r.Moves {
			fmt.Fprintf(w, "%s: %v -> %v\n", text.Line(m.String()), m.From, m.To)
		}
	}
	r.writeProblems(w)
	switch {
	case r.Outcome == drain.Refused:
		fmt.Fprintf(w, "The drain is refused: the other brokers cannot hold %d of broker %d's %d replicas. Nothing was changed.\n", len(r.Problems), r.Broker, r.Remaining)
	case r.Outcome == drain.Planned:
		fmt.Fprintf(w, "Broker %d holds %d replicas, and %d would move. Nothing was changed.\n", r.Broker, r.Remaining, len(r.Moves))
	case r.Outcome == drain.Cancelled && r.DryRun:
		fmt.Fprintf(w, "%d moves would be cancelled. Nothing was changed.\n", len(r.Moves))
	case r.Outcome == drain.Cancelled:
		fmt.Fprintf(w, "%d moves were cancelled. Broker %d holds %d replicas.\n", len(r.Moves), r.Broker, r.Remaining)
	case r.Outcome == drain.Stuck:
		fmt.Fprintf(w, "Broker %d still holds %d replicas. Mend the causes above, then run the drain again.\n", r.Broker, r.Remaining)
	case len(r.Unlisted) > 0:
		fmt.Fprintf(w, "Broker %d still has logs of %d topics that Kafka does not show to this principal, such as %s.\n"+
			"Run the drain again as a principal that may describe every topic. If you did, they are left from deleted topics.\n",
			r.Broker, len(r.Unlisted), text.Line(r.Unlisted[0]))
	default:
		r.writeNextSteps(w)
	}
}

// writeProblems names the partitions under each cause.
func (r drainResult) writeProblems(w io.Writer) {
	var causes []string
	partitions := map[string][]string{}
	for _, p := range r.Problems {
		cause := text.Line(p.Message) + "\n  " + text.Line(p.Remedy)
		if partitions[cause] == nil {
			causes = append(causes, cause)
		}
		partitions[cause] = append(partitions[cause], text.Line(p.ID.String()))
	}
	for _, cause := range causes {
		fmt.Fprintf(w, "%s: %s\n", text.Some(partitions[cause], shownDrainProblems), cause)
	}
}

func (r drainResult) writeNextSteps(w io.Writer) {
	if r.Running {
		fmt.Fprintf(w, "Broker %d holds no replicas; %d were moved.\n"+
			"Stop it now, since Kafka gives a running broker new partitions, and run the drain once more to be sure.\n", r.Broker, len(r.Moves))
	} else {
		fmt.Fprintf(w, "Broker %d is not running and holds no replicas; %d were moved.\n", r.Broker, len(r.Moves))
	}
	fmt.Fprintf(w, "If it ran in KRaft mode, remove its registration once it is stopped:\n"+
		"  kafka-cluster.sh unregister --id %d --bootstrap-controller HOST:PORT\n", r.Broker)
}

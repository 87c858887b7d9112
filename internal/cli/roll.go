package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/base/text"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/ops/apache"
	"kraftbridge/internal/ops/driver"
	"kraftbridge/internal/ops/roll"
	"kraftbridge/internal/ops/run"
)

// rollFlags is what roll and the gates share.
type rollFlags struct {
	brokers, quorum connection
	to              release.Release
	waivers         waiverFlags
	options         roll.Options
}

func (f *rollFlags) add(command *cobra.Command) {
	f.brokers.addBootstrapServer(command, true)
	f.quorum.addBootstrapController(command, false)
	f.quorum.addController(command)
	addOptionalTarget(command, &f.to, "the quorum's target")
	f.waivers.add(command)
	flags := command.Flags()
	flags.Var(keysFlag{&f.quorum}, "controller-command-config", "properties `FILE` for the controllers, if --command-config does not fit them")
	flags.StringSliceVar(&f.options.Exempt, "exempt", nil, "topics that may fall below min.insync.replicas: `NAME[,...]`, with * for any text")
	flags.DurationVar(&f.options.Timeout, "timeout", roll.DefaultTimeout, "give up on a wait, or on the hook, after this `DURATION`")
}

func (f *rollFlags) addSettle(command *cobra.Command) {
	command.Flags().DurationVar(&f.options.Settle, "settle", roll.DefaultSettle, "how long all must stay well after a restart (a `DURATION`)")
}

// cluster completes the options with the step, and checks them. Its sessions end with the command.
func (f *rollFlags) cluster(e *env, step string) (c roll.Cluster, err error) {
	if f.options.Step, err = roll.ParseStep(step); err != nil {
		return c, usageError{err}
	}
	if f.to != 0 {
		f.options.To = f.to.String()
	}
	if f.options.Waivers, err = f.waivers.read(); err != nil {
		return c, err
	}
	switch err := f.options.Check(); {
	case err != nil:
		return c, usageError{err}
	case f.options.Timeout == 0:
		return c, usagef("--timeout 0: want a duration such as 10m")
	case f.options.Step.NeedsQuorum() && len(f.quorum.controllers) == 0:
		return c, usagef("--bootstrap-controller is required: step %s depends on the phase", f.options.Step)
	}
	c.Servers = f.brokers.servers
	if c.Dialer, err = f.brokers.dialer(); err != nil || len(f.quorum.controllers) == 0 {
		return c, err
	}
	c.Quorum = f.quorum.quorumOver(c.Dialer)
	if f.quorum.commandConfig != "" || f.quorum.loaded != nil {
		if c.Quorum.Dialer, err = f.quorum.dialer(); err != nil {
			return c, err
		}
	} else {
		f.quorum.loaded, _ = f.brokers.props() // its dialer has read them
	}
	if c.Controller, err = f.quorum.controller(e, c.Quorum); err != nil {
		return c, err
	}
	if own, is := c.Controller.(*apache.Controller); is {
		own.To, own.ZooKeeper.Keys = cmp.Or(f.to, own.To), own.ZooKeeper.Keys.With(f.brokers.loaded, "zookeeper.", "bridge.", "password.encoder.")
	}
	e.atEnd = append(e.atEnd, c.Controller.Close)
	return c, nil
}

func narrateRoll(w io.Writer) func(roll.Event) {
	return func(event roll.Event) {
		fmt.Fprintf(w, "%s %s\n", time.Now().Format(time.TimeOnly), text.Line(event.String()))
	}
}

func newRoll(e *env) *cobra.Command {
	var (
		f         rollFlags
		canary    bool
		until, by string
		stopped   []string
	)
	command := &cobra.Command{
		Use:   "roll STEP --bootstrap-server HOST:PORT[,...] -- HOOK [ARG...]",
		Short: "Restart the brokers one by one, or by rack, through your hook, gated on health",
		Long: `Restart the brokers one by one, or by rack, through your hook, gated on health.

STEP is upgrade, mirror, kraft, rollback or zookeeper. For each broker that is
not there yet, roll runs HOOK ARG... STEP BROKER_ID HOST. The hook stops the
broker, rewrites its file with "migrator config STEP", starts it, and exits 0.
With --cluster, the file's hook or driver does that.
After any end, run roll again: it resumes.

Exits with 3 if it refused to begin, or halted.`,
		RunE: func(command *cobra.Command, args []string) (err error) {
			if len(args) == 1 && e.cluster != nil {
				hook, err := driver.Hook(e.cluster)
				if args = append(args, hook...); err != nil {
					return err
				}
			} else if command.ArgsLenAtDash() != 1 || len(args) < 2 {
				return usagef("want one STEP, and the hook after --")
			}
			o := &f.options
			if o.Hook = args[1:]; canary {
				o.Limit = 1
			}
			unit := strings.ToLower(strings.TrimSpace(by))
			if o.ByRack = unit == "rack"; !o.ByRack && unit != "broker" {
				return usagef("--by %.40q: want broker or rack", by)
			}
			if o.Until, err = parseUntil("--until", until, time.Now()); err != nil {
				return err
			}
			if o.Stopped, err = e.parseStopped(stopped); err != nil {
				return err
			}
			return e.roll(command, &f, args[0])
		},
	}
	f.add(command)
	f.addSettle(command)
	flags := command.Flags()
	flags.StringVar(&by, "by", "broker", "the `UNIT` of a restart: broker, or rack for as many of a rack's brokers as every partition can spare")
	flags.BoolVar(&canary, "canary", false, "stop after one broker")
	flags.StringVar(&until, "until", "", "begin no broker after this `TIME`: the next 05:30 here, or 2030-01-31T05:30:00Z")
	flags.DurationVar(&f.options.Pause, "pause", 0, "wait this `DURATION` between brokers, or racks")
	flags.StringVar(&f.options.PauseFile, "pause-file", "", "begin no broker while this `FILE` exists")
	flags.StringSliceVar(&stopped, "stopped", nil, "brokers that are down, for the hook to start: `ID=HOST[,...]`")
	flags.StringVar(&f.options.StateDir, "state-dir", "", "`DIRECTORY` of the locks, the hook's output and the brokers in hand (default ~/.local/state/kraftbridge)")
	return command
}

func (e *env) roll(command *cobra.Command, f *rollFlags, step string) error {
	cluster, err := f.cluster(e, step)
	if err != nil {
		return err
	}
	result, err := roll.Run(command.Context(), cluster, f.options, narrateRoll(e.narration()))
	if result == nil {
		return err
	}
	if f.options.Step == roll.Mirror && e.cluster != nil {
		if restErr := run.Rest(command.Context(), e.cluster, cluster.Controller, e.say); restErr != nil {
			return errors.Join(err, restErr)
		}
	}
	if _, troubled := errors.AsType[*roll.Trouble](err); troubled {
		err = errFound
	} else if err != nil && !e.json {
		return err
	}
	return cmp.Or(e.print(rollResult{result}), err)
}

func parseUntil(flag, text string, now time.Time) (time.Time, error) {
	if text = strings.TrimSpace(text); text == "" {
		return time.Time{}, nil
	}
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		return at, nil
	}
	clock, err := time.Parse("15:04", text)
	if err != nil {
		return time.Time{}, usagef("%s %.40q: want a time such as 05:30 or 2030-01-31T05:30:00Z", flag, text)
	}
	at := time.Date(now.Year(), now.Month(), now.Day(), clock.Hour(), clock.Minute(), 0, 0, now.Location())
	if at.Before(now) {
		at = at.AddDate(0, 0, 1)
	}
	return at, nil
}

// parseStopped needs no host where a driver knows it.
func (e *env) parseStopped(entries []string) (map[int32]string, error) {
	hosts := map[int32]string{}
	for _, entry := range entries {
		number, host, given := strings.Cut(entry, "=")
		if !given && e.cluster != nil && e.cluster.Driven() {
			host = e.cluster.Driver
		}
		id, err := strconv.ParseUint(strings.TrimSpace(number), 10, 31)
		if host = strings.TrimSpace(host); err != nil || host == "" || host[0] == '-' {
			return nil, usagef("--stopped %.80q: want ID=HOST, such as 2=kafka2.example.com", entry)
		}
		hosts[int32(id)] = host
	}
	return hosts, nil
}

type rollResult struct{ *roll.Result }

func (r rollResult) WriteText(w io.Writer) {
	if r.Outcome == roll.Done && r.Reason != "" {
		fmt.Fprintf(w, "This roll restarted %d; %s.\n", len(r.Restarts), r.Reason)
		return
	}
	if r.Outcome == roll.Done {
		fmt.Fprintf(w, "Every broker is at step %s; this roll restarted %d.\n", r.Step, len(r.Restarts))
		return
	}
	verb := map[roll.Outcome]string{roll.Stopped: "stopped with all well", roll.Refused: "is refused", roll.Halted: "has halted"}[r.Outcome]
	fmt.Fprintf(w, "The roll %s: %s.\n", verb, text.Line(r.Reason))
	writeProblemList(w, r.Problems)
	if r.Outcome == roll.Refused {
		fmt.Fprintln(w, "No broker was touched.")
	} else {
		fmt.Fprintf(w, "Brokers left to do: %v. Run the roll again to go on.\n", r.Remaining)
	}
}

// writeProblemList gives a remedy once, after the last of the problems that share it.
func writeProblemList(w io.Writer, problems []problem.Problem) {
	for i, p := range problems {
		fmt.Fprintf(w, "  %s\n", text.Line(p.String()))
		if p.Remedy != "" && (i+1 == len(problems) || problems[i+1].Remedy != p.Remedy) {
			fmt.Fprintf(w, "    %s\n", text.Line(p.Remedy))
		}
	}
}

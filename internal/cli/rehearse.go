package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"kraftbridge/internal/rehearsal"
	"kraftbridge/testenv"
	"kraftbridge/testenv/secure"
)

func init() { commands = append(commands, newRehearse) }

// kafkaChoice is a pair of flags that name a Kafka release: by version, or by its directory.
type kafkaChoice struct{ flag, version, dist string }

func (c *kafkaChoice) addFlags(command *cobra.Command, meaning string) {
	command.Flags().StringVar(&c.version, c.flag, c.version, "Kafka `release` to "+meaning+", fetched with Maven on first use")
	command.Flags().StringVar(&c.dist, c.flag+"-dist", "", "`directory` of an unpacked Kafka distribution to "+meaning)
	command.MarkFlagsMutuallyExclusive(c.flag, c.flag+"-dist")
}

// identify finds the version without fetching anything, so that a wrong route is refused at once.
func (c *kafkaChoice) identify() (*testenv.Release, error) {
	if c.dist != "" {
		return testenv.Distribution(c.dist)
	}
	if !slices.Contains(testenv.Versions(), c.version) {
		return nil, usagef("--%s %q: the known releases are %s; for another, unpack it and use --%[1]s-dist",
			c.flag, c.version, strings.Join(testenv.Versions(), ", "))
	}
	return &testenv.Release{Version: c.version}, nil
}

func (c *kafkaChoice) resolve(ctx context.Context, e *env) (*testenv.Release, error) {
	if c.dist != "" {
		return testenv.Distribution(c.dist)
	}
	return testenv.Resolve(ctx, c.version, e.stderr)
}

func newRehearse(e *env) *cobra.Command {
	from, to := &kafkaChoice{flag: "from", version: "3.9.2"}, &kafkaChoice{flag: "to", version: "4.2.2"}
	var old oldRoute
	var plan rehearsal.Plan
	var dump string
	var chaos chaosFlags
	command := &cobra.Command{
		Use:   "rehearse",
		Short: "Migrate a throwaway Kafka cluster under traffic, and judge the outcome",
		Long: "Start ZooKeeper and three brokers on loopback, migrate them under traffic with the commands that an\n" +
			"operator runs, and audit what the clients were told. It touches no other cluster.\n\n" +
			"It needs Java 17, and Maven unless all releases are unpacked distributions. --security kerberos\n" +
			"needs MIT Kerberos's KDC.\n" +
			"Exit codes: 0 passed, 1 a step failed, 3 every step ran but a check failed.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := chaos.check(command); err != nil {
				return err
			}
			return rehearse(command.Context(), e, plan, dump, from, to, &old, chaos)
		},
	}
	old.addFlags(command, &plan)
	from.addFlags(command, "start from")
	to.addFlags(command, "end on")
	(*cutoverFlag)(&plan.Cutover).add(command)
	command.Flags().StringVar(&plan.Parent, "dir", "", "`directory` in which to make the cluster's own (default: the temporary directory)")
	command.Flags().StringVar((*string)(&plan.Security), "security", "", "secure the cluster and ZooKeeper with this `set-up`: mtls, scram or kerberos")
	command.Flags().IntVar(&plan.Partitions, "partitions", 0, "add this `number` of partitions, with three replicas and a record each")
	command.Flags().BoolVar(&plan.Rollback, "rollback", false, "go back to ZooKeeper from dual-write, and then migrate again")
	command.Flags().StringVar(&dump, "dump", "", "start with the topics, ACLs, quotas and credentials in this dump `file`, scaled down")
	command.Flags().BoolVar(&plan.Keep, "keep", false, "keep logs and data after a pass too")
	chaos.add(command)
	return command
}

func rehearse(ctx context.Context, e *env, plan rehearsal.Plan, dump string, from, to *kafkaChoice, old *oldRoute, chaos chaosFlags) (err error) {
	first, errFrom := from.identify()
	last, errTo := to.identify()
	if err := errors.Join(errFrom, errTo); err != nil {
		return err
	}
	if err := checkRehearsal(plan, dump, first, last); err != nil {
		return usageError{err}
	}
	if err := chaos.checkRoute(first); err != nil {
		return err
	}
	if plan.Partitions < 0 || plan.Partitions > rehearsal.MaxPartitions {
		return usagef("--partitions %d: give 0 to %d; three brokers on one machine hold no more", plan.Partitions, rehearsal.MaxPartitions)
	}
	if err := plan.Security.Check(); err != nil {
		return usagef("--security: %v", err)
	}
	plan.From = first
	if err := old.check(plan.Options, dump); err != nil {
		return err
	}
	if plan.Security == rehearsal.Kerberos {
		if err := secure.FindKDC(); err != nil {
			return err
		}
	}
	if dump != "" {
		if plan.Model, err = rehearsal.LoadModel(ctx, dump); err != nil {
			return err
		}
	}
	if plan.From, err = from.resolve(ctx, e); err != nil {
		return err
	}
	if err := old.resolve(ctx, e, &plan); err != nil {
		return err
	}
	if plan.To, err = to.resolve(ctx, e); err != nil {
		return err
	}
	plan.Progress = e.narration()
	if chaos.on {
		return chaos.run(ctx, e, plan)
	}
	result, err := rehearsal.Run(ctx, plan)
	if result == nil {
		return err
	}
	if err := errors.Join(err, e.print(result)); err != nil {
		return err
	}
	if !result.Passed {
		return errFound
	}
	return nil
}

// checkRehearsal says why the chosen route cannot be rehearsed as asked, or nil.
func checkRehearsal(plan rehearsal.Plan, dump string, from, to *testenv.Release) error {
	switch {
	case !plan.Cutover:
		return rehearsal.CheckRoute(from, to)
	case plan.Rollback || plan.Protocol != "" || dump != "" || plan.Partitions > 0:
		return errors.New("--route cutover takes none of --rollback, --protocol, --dump and --partitions")
	}
	return rehearsal.CheckCutover(from, to)
}

package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/rehearsal"
	"kraftbridge/testenv"
	"kraftbridge/testenv/secure"
)

// kafkaChoice is a pair of flags that name a Kafka release: by version, or by its directory.
type kafkaChoice struct{ flag, version, dist string }

func (c *kafkaChoice) addFlags(command *cobra.Command, flag, version, meaning string) {
	c.flag = flag
	command.Flags().StringVar(&c.version, c.flag, version, "Kafka `release` to "+meaning+", fetched with Maven on first use")
	command.Flags().StringVar(&c.dist, c.flag+"-dist", "", "`directory` of an unpacked Kafka distribution to "+meaning)
	command.MarkFlagsMutuallyExclusive(c.flag, c.flag+"-dist")
}

// identify finds the version without fetching anything, so that a wrong route is refused at once.
func (c *kafkaChoice) identify() (*testenv.Release, error) {
	if c.dist != "" {
		return testenv.Distribution(c.dist)
	}
	// Confluent Platform's number stands for Apache's build of the same release.
	if r, err := release.ParseName(c.version); err == nil && !strings.HasPrefix(c.version, r.String()) {
		if i := slices.IndexFunc(testenv.Versions(), func(v string) bool { return strings.HasPrefix(v, r.String()+".") }); i >= 0 {
			c.version = testenv.Versions()[i]
		}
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

type rehearseFlags struct {
	plan          rehearsal.Plan
	from, via, to kafkaChoice
	dump          string
	chaos         chaosFlags
}

func newRehearse(e *env) *cobra.Command {
	var f rehearseFlags
	plan := &f.plan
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
			if err := cmp.Or(f.chaos.check(command), f.check()); err != nil {
				return err
			}
			return f.run(command.Context(), e)
		},
	}
	f.from.addFlags(command, "from", "3.9.2", "start from")
	f.via.addFlags(command, "via", rehearsal.LastZooKeeperRelease, "roll old brokers onto first, or run Apache's controller on")
	f.to.addFlags(command, "to", "4.2.2", "end on")
	command.Flags().StringVar(&plan.Protocol, "protocol", "", "start with inter.broker.protocol.version pinned to this `version`, such as 2.8")
	addRoute(command, &plan.Cutover)
	addApache(command, &plan.Apache)
	command.Flags().StringVar(&plan.Parent, "dir", "", "`directory` in which to make the cluster's own (default: the temporary directory)")
	command.Flags().StringVar((*string)(&plan.Security), "security", "", "secure the cluster and ZooKeeper with this `set-up`: mtls, scram or kerberos")
	command.Flags().IntVar(&plan.Partitions, "partitions", 0, "add this `number` of partitions, with three replicas and a record each")
	command.Flags().BoolVar(&plan.Rollback, "rollback", false, "go back to ZooKeeper from dual-write, and then migrate again")
	command.Flags().StringVar(&f.dump, "dump", "", "start with the topics, ACLs, quotas and credentials in this dump `file`, scaled down")
	command.Flags().BoolVar(&plan.Keep, "keep", false, "keep logs and data after a pass too")
	f.chaos.add(command)
	return command
}

// check refuses what cannot be rehearsed as asked, and fetches nothing.
func (f *rehearseFlags) check() error {
	plan := f.plan
	var errFrom, errVia, errTo error
	plan.From, errFrom = f.from.identify()
	plan.Via, errVia = f.via.identify()
	plan.To, errTo = f.to.identify()
	if err := errors.Join(errFrom, errVia, errTo); err != nil {
		return err
	}
	switch errRoute := rehearsal.CheckRoute(plan.From, plan.To, plan.Cutover); {
	case plan.Cutover && (plan.Apache || plan.Rollback || plan.Protocol != "" || f.dump != "" || plan.Partitions > 0):
		return usagef("--route cutover takes none of --controller, --rollback, --protocol, --dump and --partitions")
	case errRoute != nil:
		return usageError{errRoute}
	case f.chaos.on && !plan.From.AtLeast(3, 6):
		return usagef("--chaos starts its brokers with the migration flag, so it cannot start from Kafka %s: use --from 3.6.2 or later", plan.From.Version)
	case plan.Partitions < 0 || plan.Partitions > rehearsal.MaxPartitions:
		return usagef("--partitions %d: give 0 to %d; three brokers on one machine hold no more", plan.Partitions, rehearsal.MaxPartitions)
	case plan.Security.Check() != nil:
		return usagef("--security: %v", plan.Security.Check())
	}
	if err := plan.CheckOld(f.dump != ""); err != nil {
		return usageError{err}
	}
	if plan.Security == rehearsal.Kerberos {
		return secure.FindKDC()
	}
	return nil
}

// resolve reads the dump and fetches the releases.
func (f *rehearseFlags) resolve(ctx context.Context, e *env) (plan rehearsal.Plan, err error) {
	plan = f.plan
	plan.Progress = e.narration()
	if f.dump != "" {
		plan.Model, err = rehearsal.LoadModel(ctx, f.dump)
	}
	if err == nil {
		plan.From, err = f.from.resolve(ctx, e)
	}
	if err == nil && (plan.NeedsUpgrade() && !plan.Cutover || plan.Apache && !plan.From.AtLeast(3, 9)) {
		plan.Via, err = f.via.resolve(ctx, e)
	}
	if err == nil {
		plan.To, err = f.to.resolve(ctx, e)
	}
	return plan, err
}

func (f *rehearseFlags) run(ctx context.Context, e *env) error {
	plan, err := f.resolve(ctx, e)
	if err != nil {
		return err
	}
	if f.chaos.on {
		series, err := rehearsal.RunChaos(ctx, plan, uint64(f.chaos.seed), f.chaos.runs)
		if len(series.Runs) == 0 {
			return err
		}
		return verdictOf(errors.Join(err, e.print(series)), !series.Passed)
	}
	result, err := rehearsal.Run(ctx, plan)
	if result == nil {
		return err
	}
	return verdictOf(errors.Join(err, e.print(result)), !result.Passed)
}

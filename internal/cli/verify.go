package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"kraftbridge/internal/ops/compare"
)

type verifyFlags struct {
	connection
	secretFile secretFile
	watch      bool
	settle     time.Duration
}

func newVerify(e *env) *cobra.Command {
	var flags verifyFlags
	command := &cobra.Command{
		Use:   "verify VIEW VIEW",
		Short: "Compare two views of a cluster's metadata",
		Long: `Compare two views of a cluster's metadata, by resource and field. It only reads.

With --cluster and no views, it compares ZooKeeper and the controllers.
A view is one of:
  zk://HOST:PORT[,...][/CHROOT]  ZooKeeper
  dump:FILE                      a file from 'migrator dump'
  dir:PATH                       the metadata.log.dir of a KRaft controller or broker
  controller://HOST:PORT[,...]   the committed log of the bridge or of stock controllers
  broker://HOST:PORT[,...]       what brokers tell their clients

On views that change, a difference counts once neither side has changed the
resource for the settling time and the side that follows has caught up.

Exits 0 if the views agree, and 3 on differences or on znodes that cannot be
converted. --watch runs until interrupted, and exits 3 if it ever found any.`,
		Example: `  migrator verify zk://zk1:2181/kafka controller://c1:9093,c2:9093,c3:9093 --watch
  migrator verify dump:before.dump dir:/var/lib/kafka/metadata`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 2 && (len(args) > 0 || len(e.clusterPaths()) == 0) {
				return usagef("want two views, such as zk://zk1:2181/kafka controller://controller1:9093, and got %d", len(args))
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error { return flags.run(command.Context(), e, args) },
	}
	flags.addCommandConfig(command)
	flags.secretFile.add(command)
	command.Flags().BoolVar(&flags.watch, "watch", false, "keep comparing, and print the result whenever it changes")
	command.Flags().DurationVar(&flags.settle, "settle", compare.DefaultSettle, "how long a difference must stand still to count")
	return command
}

func (f *verifyFlags) run(ctx context.Context, e *env, args []string) error {
	if len(args) == 0 {
		args = []string{"zk://" + e.cluster.ZooKeeper, "controller://" + strings.Join(e.cluster.Controllers, ",")}
	}
	left, leftErr := compare.Parse(args[0])
	right, rightErr := compare.Parse(args[1])
	if err := errors.Join(leftErr, rightErr); err != nil {
		return usageError{err}
	}
	if f.settle < 0 {
		return usagef("--settle %s: want a duration of zero or more, such as 10s", f.settle)
	}
	p, err := f.props()
	if err != nil {
		return err
	}
	secrets, err := f.secretFile.secrets(p)
	if err != nil {
		return err
	}
	comparison, err := compare.Open(ctx, left, right, compare.Access{Props: p, Secrets: secrets, Log: e.log}, f.settle)
	if err != nil {
		return err
	}
	defer comparison.Close()
	return f.compare(ctx, e, comparison)
}

func (f *verifyFlags) compare(ctx context.Context, e *env, comparison *compare.Comparison) (err error) {
	found, printed := false, false
	emit := func(report *compare.Report) error {
		if printed && !e.json {
			fmt.Fprintln(e.stdout)
		}
		found, printed = found || report.Found(), true
		return e.print(report)
	}
	if f.watch {
		err = comparison.Watch(ctx, emit)
	} else if report, onceErr := comparison.Once(ctx); onceErr != nil {
		err = onceErr
	} else {
		err = emit(report)
	}
	return verdictOf(err, found)
}

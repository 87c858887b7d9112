package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/base/text"
	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/ops/apache"
	"kraftbridge/internal/ops/cluster"
	"kraftbridge/internal/ops/clusterfile"
	"kraftbridge/internal/ops/plan/survey"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/phases"
)

func newStatus(e *env) *cobra.Command {
	var c connection
	var watch bool
	var interval time.Duration
	command := &cobra.Command{
		Use:   "status (--bootstrap-controller HOST:PORT[,...] | CLUSTER_FILE...)",
		Short: "Show the phase, what is awaited, and the next command",
		Long: `Show the phase, what is awaited, and the next command.

Exits 3 if someone must act, as when the stores have diverged, there is no
controller, a node is down or a broker needs a restart. The lines "ACT" say why.

After the handover the answer comes from the stock controllers. Add --zookeeper
to tell handed-over from decommissioned, or to get the phase while no controller
is running.

--watch redraws a terminal, and elsewhere prints each change; with --output json,
one object to a line. It carries on while no controller answers.

Given several cluster files, it prints a line for each, and also exits 3 if one
cannot be asked.`,
		RunE: func(command *cobra.Command, _ []string) error {
			switch several := len(e.clusters) > 1; {
			case several && (watch || len(c.controllers) > 0 || c.zookeeper != "" || c.commandConfig != ""):
				return usagef("with several cluster files, give neither --watch nor any cluster's addresses")
			case several:
				return statusOfSeveral(command.Context(), e)
			case len(c.controllers) == 0:
				return usagef("give --bootstrap-controller HOST:PORT[,...], or a cluster file")
			}
			if command.Flags().Changed("interval") && (!watch || interval < leastWatchInterval) {
				return usagef("--interval %s: want --watch, and a duration of %s or more", interval, leastWatchInterval)
			}
			quorum, err := c.quorum()
			if err != nil {
				return err
			}
			read, done, err := c.statusReader(e, e.cluster, quorum)
			if err != nil {
				return err
			}
			defer done()
			if watch {
				return (&statusWatch{env: e, read: read, screen: e.screen}).run(command.Context(), interval)
			}
			status, err := read(command.Context())
			if err != nil {
				return err
			}
			return verdictOf(e.print(statusResult{status}), len(status.Alarms) > 0)
		},
	}
	c.addBootstrapController(command, false)
	c.addController(command)
	command.Flags().BoolVar(&watch, "watch", false, "keep showing the status until interrupted")
	command.Flags().DurationVar(&interval, "interval", defaultWatchInterval, "how long --watch waits between two looks")
	return command
}

// statusReader returns what reads the status again and again. file may be nil.
func (c *connection) statusReader(e *env, file *clusterfile.File, quorum *cluster.Quorum) (read func(context.Context) (*api.Status, error), done func(), err error) {
	if !c.apache {
		return func(ctx context.Context) (*api.Status, error) { return c.status(ctx, e, quorum) }, func() {}, nil
	}
	controller, err := c.observer(e, file, quorum)
	if err != nil {
		return nil, nil, err
	}
	return func(ctx context.Context) (*api.Status, error) {
		observed, err := controller.Observe(ctx)
		return observed.Status, err
	}, controller.Close, nil
}

// observer also asks the brokers, if the file says where they are.
func (c *connection) observer(e *env, file *clusterfile.File, quorum *cluster.Quorum) (*apache.Controller, error) {
	controller, err := c.apacheController(e, file, quorum)
	if err != nil || file == nil {
		return controller, err
	}
	logins, err := file.Logins()
	controller.Brokers = &survey.Sources{Servers: file.Servers, Security: logins.Brokers, Terms: clusterfile.Terms}
	return controller, err
}

// zooKeeperPatience is how long a status that the bridge has given waits to be checked against ZooKeeper, which may be away.
const zooKeeperPatience = 2 * time.Second

func (c *connection) status(ctx context.Context, e *env, quorum *cluster.Quorum) (*api.Status, error) {
	status, err := quorum.Status(ctx, nil)
	bridged := err == nil && status.NodeID >= 0
	if c.zookeeper == "" || bridged && quorum.ClusterID != "" {
		return status, err
	}
	if bridged {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, zooKeeperPatience)
		defer cancel()
	}
	conn, connErr := c.connectZooKeeper(ctx, e.log)
	if connErr != nil {
		e.log.Warn().Err(connErr).Msg("ZooKeeper cannot be read")
		return status, err
	}
	defer conn.Close()
	checked, err := quorum.Status(ctx, conn)
	if bridged && err != nil && !errors.As(err, new(cluster.OtherCluster)) && !errors.Is(err, znode.ErrNoCluster) {
		e.log.Warn().Err(err).Msg("ZooKeeper cannot be read")
		return status, nil
	}
	return checked, err
}

type statusResult struct{ *api.Status }

func (s statusResult) WriteText(w io.Writer) { s.write(w, s.brokerLines()) }

func (s statusResult) write(w io.Writer, brokers []string) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	row := func(label string, lines ...string) {
		for _, line := range lines {
			if line != "" {
				fmt.Fprintf(table, "%s\t%s\n", label, text.Line(line))
				label = ""
			}
		}
	}
	row("Cluster", s.ClusterID)
	row("Phase", s.phaseLine())
	if s.Target != "" {
		row("Target", "Kafka "+s.Target)
	}
	row("Quorum", s.quorumLine())
	if s.MetadataVersion != "" {
		row("Log", fmt.Sprintf("offset %d, metadata version %s", s.EndOffset, s.MetadataVersion))
	}
	row("Stores", s.storeLines()...)
	row("Brokers", brokers...)
	row("Rollback", s.rollbackLine())
	row("Given up", s.Failure)
	alarms := problem.Sentences(s.Alarms)
	row("ACT", alarms...)
	row("Warnings", unshown(problem.Sentences(s.Warnings), slices.Concat(alarms, s.Waiting))...)
	row("Waiting", unshown(s.Waiting, alarms)...)
	if s.NextCommand != "" && len(s.Waiting) > 0 && s.Transition == phases.None {
		row("Then", s.NextCommand)
	} else {
		row("Next", s.NextCommand)
	}
	table.Flush()
}

func unshown(lines, shown []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(shown, line) })
}

func (s statusResult) phaseLine() string {
	switch {
	case s.Transition != phases.None:
		return fmt.Sprintf("%s, %s under way", s.Phase, s.Transition)
	case s.ZooKeeperController >= 0:
		return fmt.Sprintf("%s; broker %d is the controller", s.Phase, s.ZooKeeperController)
	}
	return string(s.Phase)
}

func (s statusResult) quorumLine() string {
	switch {
	case s.LeaderID < 0:
		return "no leader"
	case s.NodeID < 0:
		return fmt.Sprintf("stock controllers, led by %d", s.LeaderID)
	}
	line := fmt.Sprintf("led by node %d", s.LeaderID)
	if s.Controller == api.Apache {
		line = "Apache's migration controllers, " + line
	}
	for _, voter := range s.Voters {
		if !voter.Up && s.NodeID == s.LeaderID {
			line += fmt.Sprintf("; node %d is DOWN", voter.ID)
		}
	}
	return line
}

func (s statusResult) storeLines() []string {
	v := s.Verifier
	switch {
	case s.NodeID < 0 || s.NodeID != s.LeaderID || s.Phase == phases.Starting:
		return nil
	case s.Controller == api.Apache && s.Phase != phases.DualWrite:
		return nil
	case v.Divergent > 0:
		lines := []string{fmt.Sprintf("DIVERGED; differences: %d, lag %d", v.Divergent, s.Lag)}
		for _, difference := range v.Differences {
			lines = append(lines, difference.Path+": "+difference.String())
		}
		return lines
	case !v.Compared:
		return []string{fmt.Sprintf("not yet compared, lag %d", s.Lag)}
	}
	return []string{fmt.Sprintf("ZooKeeper and the log agree, lag %d", s.Lag)}
}

var modeNames = map[phases.Mode]string{
	phases.Absent:    "not running",
	phases.Unflagged: "ZooKeeper mode, without the migration flag",
	phases.ZooKeeper: "ZooKeeper mode, with the migration flag",
	phases.KRaft:     "KRaft mode",
}

func (s statusResult) brokerLines() []string {
	var lines []string
	for _, broker := range s.Brokers {
		line := fmt.Sprintf("%d: %s", broker.ID, modeNames[broker.Mode])
		if broker.Fenced && broker.Epoch >= 0 {
			line += ", fenced"
		}
		lines = append(lines, line)
	}
	return lines
}

func (s statusResult) rollbackLine() string {
	state := "closed"
	if s.Rollback.Open {
		state = "open"
	}
	return strings.TrimSuffix(state+": "+s.Rollback.Reason, ": ")
}

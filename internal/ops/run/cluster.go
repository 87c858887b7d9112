package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"kraftbridge/internal/base/text"
	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/kafka/transport"
	"kraftbridge/internal/ops/plan"
	"kraftbridge/internal/ops/roll"
	"kraftbridge/internal/ops/transition"
	zkclient "kraftbridge/internal/zk/client"
	"kraftbridge/phases"
)

// cluster is how to reach a cluster, and what was last seen of it.
type cluster struct {
	file *File
	log  zerolog.Logger
	// keys reach the brokers and ZooKeeper; quorumKeys the controllers and ZooKeeper.
	keys, quorumKeys *props.Props
	brokers          *transport.Dialer
	quorum           *transition.Quorum
	waivers          []plan.Waiver

	clusterID    string
	facts        Facts
	rolledBackAt time.Time
}

// reach reads every file that the run file names, so that a mistake in one shows before anything is done.
func reach(file *File, log zerolog.Logger) (_ *cluster, err error) {
	c := &cluster{file: file, log: log, quorum: &transition.Quorum{Addresses: file.Controllers}}
	if c.keys, err = loadKeys("command.config", file.CommandConfig); err != nil {
		return nil, err
	}
	own, err := loadKeys("controller.command.config", file.ControllerCommandConfig)
	if err != nil {
		return nil, err
	}
	c.quorumKeys = withZooKeeperKeys(own, c.keys)
	if c.brokers, err = transport.CommandDialer(c.keys); err != nil {
		return nil, err
	}
	if c.quorum.Dialer, err = transport.CommandDialer(own); err != nil || file.Waivers == "" {
		return c, err
	}
	data, err := props.ReadBounded(file.Waivers)
	if err != nil {
		return nil, fmt.Errorf("plan.waivers: %w", err)
	}
	c.waivers, err = plan.ParseWaivers(file.Waivers, string(data))
	return c, err
}

func loadKeys(key, path string) (*props.Props, error) {
	if path == "" {
		return props.FromMap(key, nil), nil
	}
	p, err := props.Load(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", key, err)
	}
	return p, nil
}

// withZooKeeperKeys adds to own what from has for ZooKeeper.
func withZooKeeperKeys(own, from *props.Props) *props.Props {
	values := map[string]string{}
	for _, key := range own.Keys() {
		values[key] = own.String(key, "")
	}
	for _, key := range from.Keys() {
		if strings.HasPrefix(key, "zookeeper.") || strings.HasPrefix(key, "bridge.") || strings.HasPrefix(key, "password.encoder.") {
			values[key] = from.String(key, "")
		}
	}
	return props.FromMap(own.Source(), values)
}

// observe renews the facts, and returns what the controllers are waiting for, which is never empty.
func (c *cluster) observe(ctx context.Context) (awaited string, err error) {
	c.facts.Led = false
	status, err := c.quorum.Status(ctx, nil)
	if errors.As(err, new(transition.OtherCluster)) {
		return "", err
	}
	if err != nil && c.facts.Phase == phases.HandedOver {
		return "no stock controller answers yet; start them, unless `serve` was given their command", nil
	}
	if err != nil {
		return inFileTerms.Replace(text.Line(err.Error())), nil
	}
	if status.NodeID < 0 && status.LeaderID >= 0 {
		// Only the marker tells handed-over from decommissioned.
		err = c.withZooKeeper(ctx, func(conn *zkclient.Conn) (err error) {
			status, err = c.quorum.Status(ctx, conn)
			return err
		})
		if errors.As(err, new(transition.OtherCluster)) {
			return "", err
		} else if err != nil {
			return "", fmt.Errorf("stock controllers run this cluster, and only ZooKeeper can tell whether it is decommissioned: %w; "+
				"if it has been retired, the report is in %s", err, filepath.Join(c.file.StateDir, reportName+".txt"))
		}
	}
	c.clusterID, c.rolledBackAt = cmp.Or(status.ClusterID, c.clusterID), status.RolledBackAt
	c.facts.note(status)
	c.facts.InHand = roll.InHand(c.file.StateDir, c.clusterID)
	return cmp.Or(strings.Join(status.Waiting, "; "), "the controllers have no leader"), nil
}

// note takes in all that a status says.
func (f *Facts) note(s *api.Status) {
	f.Phase, f.Underway, f.Modes, f.Trouble = s.Phase, s.Transition, nil, ""
	f.Target, _ = release.Parse(s.Target)
	stock := s.NodeID < 0
	f.Led = s.Led()
	for _, broker := range s.Brokers {
		if broker.Fenced {
			broker.Mode = phases.Absent
		}
		f.Modes = append(f.Modes, broker.Mode)
	}
	switch {
	case stock && s.Phase == phases.DualWrite:
		f.Trouble = "stock controllers answer, but ZooKeeper bears no mark of a handover; check zookeeper.connect and bootstrap.controllers"
	case s.ClaimLost():
		f.Trouble = "the bridge has lost its claim on ZooKeeper; `migrator status` says how to go back"
	case s.Verifier.Divergent > 0:
		f.Trouble = fmt.Sprintf("ZooKeeper and the log have diverged; `migrator status` names the differences (%d)", s.Verifier.Divergent)
	}
}

// withZooKeeper keeps no session between steps: the decommission would take it for another program's.
func (c *cluster) withZooKeeper(ctx context.Context, use func(*zkclient.Conn) error) error {
	conn, err := zkclient.Connect(ctx, c.file.ZooKeeper, c.keys, c.log)
	if err != nil {
		return err
	}
	defer conn.Close()
	return use(conn)
}

func (c *cluster) sameCluster(id string) error {
	if id != c.clusterID {
		return errors.New("zookeeper.connect leads to cluster " + text.Line(id) + " and bootstrap.controllers to " + c.clusterID + ": give both for the same cluster")
	}
	return nil
}

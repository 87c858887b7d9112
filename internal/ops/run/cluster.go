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
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/transport"
	"kraftbridge/internal/ops/cluster"
	"kraftbridge/internal/ops/plan"
	"kraftbridge/internal/ops/roll"
	"kraftbridge/internal/ops/route"
	zkclient "kraftbridge/internal/zk/client"
	"kraftbridge/phases"
)

var fileTerms = cluster.Terms{
	Servers: "bootstrap.servers", Controllers: "bootstrap.controllers", Keys: "command.config", ControllerFile: "plan.controller.config",
	BrokerFiles: "plan.broker.configs", Exempt: "roll.exempt.topics", IgnoreClients: "set decommission.ignore.clients=true",
}

// reached is how to reach a cluster, and what was last seen of it.
type reached struct {
	file *File
	log  zerolog.Logger
	// keys reach the brokers and ZooKeeper; quorumKeys the controllers and ZooKeeper.
	keys, quorumKeys *props.Props
	brokers          *transport.Dialer
	quorum           *cluster.Quorum
	zooKeeper        cluster.ZooKeeper
	waivers          []plan.Waiver

	clusterID    string
	facts        route.Facts
	rolledBackAt time.Time
}

// reach reads every file that the run file names, so that a mistake in one shows before anything is done.
func reach(file *File, log zerolog.Logger) (_ *reached, err error) {
	c := &reached{file: file, log: log, quorum: &cluster.Quorum{Addresses: file.Controllers, Terms: fileTerms}, facts: route.Facts{To: file.To}}
	if c.keys, err = loadKeys("command.config", file.CommandConfig); err != nil {
		return nil, err
	}
	own, err := loadKeys("controller.command.config", file.ControllerCommandConfig)
	if err != nil {
		return nil, err
	}
	c.zooKeeper = cluster.ZooKeeper{Connect: file.ZooKeeper, Keys: c.keys, Log: log}
	c.quorumKeys = own.With(c.keys, "zookeeper.", "bridge.", "password.encoder.")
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

// observe renews the facts, and returns what the controllers are waiting for, which is never empty.
func (c *reached) observe(ctx context.Context) (awaited string, err error) {
	c.facts.Led = false
	status, err := c.quorum.Status(ctx, nil)
	if errors.As(err, new(cluster.OtherCluster)) {
		return "", err
	}
	if err != nil && c.facts.Phase == phases.HandedOver {
		return "no stock controller answers yet; start them, unless `serve` was given their command", nil
	}
	if err != nil {
		return text.Line(err.Error()), nil
	}
	if status.NodeID < 0 && status.LeaderID >= 0 {
		// Only the marker tells handed-over from decommissioned.
		err = c.zooKeeper.With(ctx, func(conn *zkclient.Conn) (err error) {
			status, err = c.quorum.Status(ctx, conn)
			return err
		})
		if errors.As(err, new(cluster.OtherCluster)) {
			return "", err
		} else if err != nil {
			return "", fmt.Errorf("stock controllers run this cluster, and only ZooKeeper can tell whether it is decommissioned: %w; "+
				"if it has been retired, the report is in %s", err, filepath.Join(c.file.StateDir, reportName+".txt"))
		}
	}
	c.clusterID, c.rolledBackAt = cmp.Or(status.ClusterID, c.clusterID), status.RolledBackAt
	c.facts.Note(status)
	c.facts.InHand = roll.InHand(c.file.StateDir, c.clusterID)
	return cmp.Or(strings.Join(status.Waiting, "; "), "the controllers have no leader"), nil
}

func (c *reached) sameCluster(id string) error {
	if id != c.clusterID {
		return errors.New("zookeeper.connect leads to cluster " + text.Line(id) + " and bootstrap.controllers to " + c.clusterID + ": give both for the same cluster")
	}
	return nil
}

package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"kraftbridge/internal/base/text"
	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/transport"
	"kraftbridge/internal/ops/apache"
	"kraftbridge/internal/ops/cluster"
	"kraftbridge/internal/ops/clusterfile"
	"kraftbridge/internal/ops/driver"
	"kraftbridge/internal/ops/plan"
	"kraftbridge/internal/ops/plan/survey"
	"kraftbridge/internal/ops/roll"
	"kraftbridge/internal/ops/route"
	"kraftbridge/internal/ops/transition"
	zkclient "kraftbridge/internal/zk/client"
	"kraftbridge/phases"
)

// reached is how to reach a cluster, and what was last seen of it.
type reached struct {
	file *clusterfile.File
	log  zerolog.Logger
	// keys reach the brokers and ZooKeeper; quorumKeys the controllers and ZooKeeper.
	keys, quorumKeys *props.Props
	brokers          *transport.Dialer
	quorum           *cluster.Quorum
	controller       transition.Controller
	apache           *apache.Controller // nil unless that is the controller
	zooKeeper        cluster.ZooKeeper
	waivers          []plan.Waiver
	hook             []string
	// back means that the brokers are asked even while the nodes answer.
	back bool

	clusterID    string
	facts        route.Facts
	rolledBackAt time.Time
}

// reach reads every file that the cluster file names, so that a mistake in one shows before anything is done.
func reach(file *clusterfile.File, log zerolog.Logger) (*reached, error) {
	logins, err := file.Logins()
	if err != nil {
		return nil, err
	}
	c := &reached{
		file: file, log: log, keys: logins.Brokers, quorumKeys: logins.Controllers, clusterID: file.ClusterID,
		quorum:    &cluster.Quorum{Addresses: slices.Clone(file.Controllers), ClusterID: file.ClusterID, Terms: clusterfile.Terms},
		zooKeeper: cluster.ZooKeeper{Connect: file.ZooKeeper, Keys: logins.Brokers, Log: log},
		facts:     route.Facts{To: file.To, Driven: file.Driven(), Apache: file.Apache, Stays: file.DualWrite > 0},
	}
	if file.ClusterID != "" {
		c.quorum.Of = "cluster.id"
	}
	var errs [4]error
	c.hook, errs[0] = driver.Hook(file)
	c.brokers, errs[1] = transport.CommandDialer(c.keys)
	c.quorum.Dialer, errs[2] = transport.CommandDialer(c.quorumKeys)
	c.waivers, errs[3] = file.ReadWaivers()
	if c.controller = (transition.Bridge{Quorum: c.quorum}); file.Apache {
		c.apache = apache.Of(file, c.quorum, logins, driver.Act(file, func(string) {}), log)
		c.controller, c.apache.Leased = c.apache, true
	}
	return c, cmp.Or(errs[:]...)
}

// errUnseen means that the facts are old ones, and what observe returns says why.
var errUnseen = errors.New("the cluster cannot be read")

// observe renews the facts, and returns what the controllers are waiting for, which is never empty.
func (c *reached) observe(ctx context.Context) (awaited string, err error) {
	c.facts.Untouched = false
	if awaited, err = c.askControllers(ctx); err != nil || !c.asksBrokers() {
		return awaited, err
	}
	touched, err := c.touched(ctx)
	switch c.facts.Untouched = touched == "" && err == nil; {
	case c.facts.Apache && c.facts.Phase == phases.Starting && !c.facts.Untouched && !c.back:
		return touched + ", and no controller answers: start them on their own directories, or go back first with `migrator run --back`", err
	case c.facts.Apache:
		c.facts.Untouched = c.facts.Untouched && (c.back || c.facts.Phase == phases.Starting || c.facts.Phase == phases.Mirror)
		return cmp.Or(touched, awaited), err
	case c.facts.Untouched && !c.facts.Led:
		c.facts.Phase, c.facts.Underway, c.facts.Modes = phases.Starting, phases.None, nil
		return "the nodes are starting: " + awaited, nil
	case c.facts.Led && c.facts.Underway == phases.None && !c.facts.Untouched:
		return touched, err
	case c.facts.Phase == "":
		return awaited + "; and " + touched, err
	}
	return awaited, err
}

// asksBrokers reports whether the nodes alone cannot tell what comes next.
func (c *reached) asksBrokers() bool {
	if c.facts.Led {
		return c.back
	}
	return c.facts.Driven || c.facts.Apache
}

// touched says why some broker may need the nodes. It is empty if none does.
func (c *reached) touched(ctx context.Context) (why string, _ error) {
	asked, err := survey.Sources{Servers: c.file.Servers, Security: c.keys, Terms: clusterfile.Terms}.Ask(ctx)
	if err != nil {
		return text.Line(err.Error()), nil // brokers that are away are waited for
	}
	if len(asked.Brokers) > 0 && asked.ClusterID != c.clusterID {
		return "", fmt.Errorf("bootstrap.servers leads to cluster %.40q, and cluster.id is %s: correct one of them", asked.ClusterID, c.clusterID)
	}
	for _, id := range slices.Concat(c.file.Brokers(), slices.Collect(maps.Keys(asked.Addresses))) {
		switch i := slices.IndexFunc(asked.Brokers, func(b plan.BrokerSettings) bool { return b.ID == id }); {
		case i < 0:
			return fmt.Sprintf("broker %d does not answer", id), nil
		case asked.Brokers[i].String("process.roles", "") != "" || asked.Brokers[i].Flagged():
			return fmt.Sprintf("broker %d has joined the migration", id), nil
		}
	}
	return "", nil
}

func (c *reached) askControllers(ctx context.Context) (awaited string, err error) {
	c.facts.Led, c.facts.Whole = false, false
	status, err := c.status(ctx)
	switch {
	case err == nil:
	case errors.As(err, new(cluster.OtherCluster)), c.facts.Apache && c.facts.Phase == "":
		return "", err
	case c.facts.Apache:
		return text.Line(err.Error()), errUnseen
	case c.facts.Phase == phases.HandedOver && c.facts.Driven:
		return "the stock controllers are starting", nil
	case c.facts.Phase == phases.HandedOver:
		return "no stock controller answers yet; start them, unless `serve` was given their command", nil
	default:
		return text.Line(err.Error()), nil
	}
	if status.NodeID < 0 && status.LeaderID >= 0 && !c.facts.Apache {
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
	c.facts.InHand = roll.InHand(c.file.StateDir, c.clusterID) > 0
	return cmp.Or(strings.Join(status.Waiting, "; "), "the controllers have no leader"), nil
}

func (c *reached) sameCluster(id string) error {
	if id != c.clusterID {
		return errors.New("zookeeper.connect leads to cluster " + text.Line(id) + " and the rest of the file to " + c.clusterID + ": give both for the same cluster")
	}
	return nil
}

// status has a verdict on the stores, which under Apache this process must first come to.
func (c *reached) status(ctx context.Context) (*api.Status, error) {
	if c.apache == nil {
		return c.controller.Status(ctx)
	}
	observed, err := c.apache.Observe(ctx)
	return observed.Status, err
}

package cli

import (
	"github.com/spf13/cobra"

	"kraftbridge/internal/ops/apache"
	"kraftbridge/internal/ops/cluster"
	"kraftbridge/internal/ops/clusterfile"
	"kraftbridge/internal/ops/driver"
	"kraftbridge/internal/ops/transition"
)

// addController also adds --zookeeper, which Apache's needs.
func (c *connection) addController(command *cobra.Command) {
	if addApache(command, &c.apache); command.Flags().Lookup("zookeeper") == nil {
		c.addZooKeeper(command, false)
	}
}

// controller returns the one that the flags choose. The caller closes it.
func (c *connection) controller(e *env, quorum *cluster.Quorum) (transition.Controller, error) {
	if !c.apache {
		return transition.Bridge{Quorum: quorum}, nil
	}
	return c.apacheController(e, e.cluster, quorum)
}

// apacheController takes from the file, which may be nil, what no flag can say.
func (c *connection) apacheController(e *env, file *clusterfile.File, quorum *cluster.Quorum) (*apache.Controller, error) {
	if c.zookeeper == "" {
		return nil, usagef("--controller apache needs --zookeeper: its phase is read from there too")
	}
	keys, err := c.props()
	if err != nil {
		return nil, err
	}
	controller := &apache.Controller{Quorum: quorum}
	if file != nil {
		controller = apache.Of(file, quorum, clusterfile.Logins{}, driver.Act(file, e.say), e.log)
	}
	controller.ZooKeeper = cluster.ZooKeeper{Connect: c.zookeeper, Keys: keys, Log: e.log}
	return controller, nil
}

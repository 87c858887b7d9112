package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/ops/apache"
	"kraftbridge/internal/ops/cluster"
	"kraftbridge/internal/ops/clusterfile"
	"kraftbridge/internal/ops/driver"
	"kraftbridge/internal/ops/transition"
	"kraftbridge/metadata"
)

// apacheFlag is --controller, which is true for Apache's.
type apacheFlag bool

func (f *apacheFlag) add(command *cobra.Command) {
	command.Flags().Var(f, "controller", "the `CONTROLLER` that migrates: bridge, or apache for Kafka's own")
}

func (f *apacheFlag) Type() string { return "controller" }

func (f *apacheFlag) String() string {
	if *f {
		return api.Apache
	}
	return "bridge"
}

func (f *apacheFlag) Set(text string) error {
	if text = strings.ToLower(strings.TrimSpace(text)); text != "bridge" && text != api.Apache {
		return errors.New("want bridge or apache")
	}
	*f = text == api.Apache
	return nil
}

// addController also adds --zookeeper, which Apache's needs.
func (c *connection) addController(command *cobra.Command) {
	if c.apache.add(command); command.Flags().Lookup("zookeeper") == nil {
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
		controller = apache.Of(file, quorum, clusterfile.Logins{}, driver.Act(file, func(line string) { fmt.Fprintln(e.narration(), line) }), e.log)
	}
	controller.ZooKeeper = cluster.ZooKeeper{Connect: c.zookeeper, Keys: keys, Log: e.log}
	return controller, nil
}

// levelFlag is --metadata-version. It is zero unless given.
type levelFlag struct{ level *metadata.Level }

func (f levelFlag) add(command *cobra.Command, usage string) {
	command.Flags().Var(f, "metadata-version", usage)
}

func (f levelFlag) Type() string { return "version" }

func (f levelFlag) String() string {
	if *f.level == 0 {
		return ""
	}
	return f.level.String()
}

func (f levelFlag) Set(text string) (err error) {
	*f.level, err = metadata.ParseLevel(text)
	return err
}

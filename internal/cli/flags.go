package cli

import (
	"context"
	"strconv"
	"strings"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/transport"
	"kraftbridge/internal/ops/cluster"
	zkclient "kraftbridge/internal/zk/client"
)

// connection holds the flags that say where a cluster is and how to log in to
// it. A command adds those it takes; each brings --command-config with it.
type connection struct {
	zookeeper     string
	servers       addressList
	controllers   addressList
	commandConfig string
	apache        bool

	loaded *props.Props
	// clusterID is that of the cluster file, if it has one.
	clusterID string
}

func (c *connection) addZooKeeper(command *cobra.Command, required bool) {
	command.Flags().StringVar(&c.zookeeper, "zookeeper", "", "the brokers' zookeeper.connect: `HOST:PORT[,...][/CHROOT]`")
	c.added(command, "zookeeper", required)
}

func (c *connection) addBootstrapServer(command *cobra.Command, required bool) {
	command.Flags().Var(&c.servers, "bootstrap-server", "brokers to connect to: `HOST:PORT[,...]`")
	c.added(command, "bootstrap-server", required)
}

func (c *connection) addBootstrapController(command *cobra.Command, required bool) {
	command.Flags().Var(&c.controllers, "bootstrap-controller", "controllers to connect to: `HOST:PORT[,...]`")
	c.added(command, "bootstrap-controller", required)
}

func (c *connection) added(command *cobra.Command, flag string, required bool) {
	if required {
		_ = command.MarkFlagRequired(flag) // fails only for a flag that does not exist
	}
	c.addCommandConfig(command)
}

func (c *connection) addCommandConfig(command *cobra.Command) {
	if command.Flags().Lookup("command-config") == nil {
		command.Flags().Var(keysFlag{c}, "command-config", "properties `FILE` with Kafka's security keys")
	}
}

// props returns the --command-config file, or an empty set if there is none.
func (c *connection) props() (*props.Props, error) {
	var err error
	switch {
	case c.loaded != nil:
	case c.commandConfig == "":
		c.loaded = props.FromMap("--command-config", nil)
	default:
		c.loaded, err = props.Load(c.commandConfig)
	}
	return c.loaded, err
}

// dialer returns what connects to brokers and controllers.
func (c *connection) dialer() (*transport.Dialer, error) {
	p, err := c.props()
	if err != nil {
		return nil, err
	}
	return transport.CommandDialer(p)
}

func (c *connection) quorum() (*cluster.Quorum, error) {
	dialer, err := c.dialer()
	return c.quorumOver(dialer), err
}

func (c *connection) quorumOver(dialer *transport.Dialer) *cluster.Quorum {
	q := &cluster.Quorum{Dialer: dialer, Addresses: c.controllers, ClusterID: c.clusterID}
	if c.clusterID != "" {
		q.Of = "cluster.id"
	}
	return q
}

// connectZooKeeper opens a session with --zookeeper, which the caller closes.
func (c *connection) connectZooKeeper(ctx context.Context, log zerolog.Logger) (*zkclient.Conn, error) {
	if strings.TrimSpace(c.zookeeper) == "" {
		return nil, usagef("--zookeeper: want HOST:PORT[,...][/CHROOT]")
	}
	p, err := c.props()
	if err != nil {
		return nil, err
	}
	return zkclient.Connect(ctx, c.zookeeper, p, log)
}

// addressList is a flag of comma-separated HOST:PORT.
type addressList []string

func (l *addressList) String() string { return strings.Join(*l, ",") }
func (l *addressList) Type() string   { return "addresses" }

func (l *addressList) Set(text string) error {
	before := len(*l)
	for entry := range strings.SplitSeq(text, ",") {
		if entry = strings.TrimSpace(entry); entry == "" {
			continue
		}
		address, ok := config.BootstrapAddress(entry)
		if !ok {
			return usagef("%q is not HOST:PORT", entry)
		}
		*l = append(*l, address)
	}
	if len(*l) == before {
		return usagef("want HOST:PORT[,...]")
	}
	return nil
}

// parseBroker reads the argument BROKER.
func parseBroker(text string) (int32, error) {
	id, err := strconv.ParseUint(strings.TrimSpace(text), 10, 31)
	if err != nil {
		return 0, usagef("BROKER %.40q: want a broker's id, such as 4", text)
	}
	return int32(id), nil
}

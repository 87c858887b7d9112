package node

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	nodeconfig "kraftbridge/internal/bridge/config"
	"kraftbridge/internal/bridge/core"
	"kraftbridge/internal/kafka/admin"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/metadata"
	"kraftbridge/zkreader"
)

const brokerTimeout = 5 * time.Second

// brokerVersion is what a ZooKeeper-mode broker says of itself.
type brokerVersion struct {
	protocol string
	binaries release.Release // zero if it does not tell
	flagged  bool
}

// findLevel returns the metadata version of the log to come. A ZooKeeper-mode
// broker registers only with a log of exactly its protocol version.
func (n *node) findLevel(ctx context.Context, brokers map[int32]zkreader.Broker) core.LevelFound {
	versions := map[int32]brokerVersion{}
	for _, id := range slices.Sorted(maps.Keys(brokers)) {
		version, err := n.askVersion(ctx, id, brokers[id].Endpoints)
		if err != nil {
			return core.LevelFound{Err: fmt.Errorf("broker %d cannot be asked for it: %w; or set %s", id, err, nodeconfig.LevelKey)}
		}
		versions[id] = version
	}
	level, err := agreedLevel(versions)
	return core.LevelFound{Level: level, Err: err}
}

// agreedLevel is the version that all brokers have. Those below 3.6 are raised
// in the roll that sets the flag, so the first flagged broker decides for them:
// it can then register, and show that the rest will, before the next one stops.
func agreedLevel(versions map[int32]brokerVersion) (metadata.Level, error) {
	if len(versions) == 0 {
		return 0, errors.New("no broker is running; start them, or set " + nodeconfig.LevelKey)
	}
	var levels []metadata.Level
	var claims []string
	var old []int32
	flagged := false
	for _, id := range slices.Sorted(maps.Keys(versions)) {
		v := versions[id]
		claims = append(claims, fmt.Sprintf("broker %d has %s", id, v.protocol))
		if level, _ := metadata.ParseLevel(v.protocol); level >= metadata.LevelTokens { // 0 for a protocol before 3.0
			levels, flagged = append(levels, level), flagged || v.flagged
		} else {
			old = append(old, id)
		}
	}
	switch {
	case len(levels) > 0 && slices.Min(levels) != slices.Max(levels):
		return 0, fmt.Errorf("every broker needs the same %s, 3.6 or later, but %s", config.ProtocolVersion, strings.Join(claims, ", "))
	case len(old) > 0 && !flagged:
		return 0, awaitedRoll(versions, old)
	}
	return levels[0], nil
}

// awaitedRoll names the next roll of the brokers whose protocol is too old.
func awaitedRoll(versions map[int32]brokerVersion, old []int32) error {
	behind := slices.DeleteFunc(slices.Clone(old), func(id int32) bool {
		return versions[id].binaries == 0 || versions[id].binaries >= release.Kafka39
	})
	if len(behind) > 0 {
		return fmt.Errorf("%s runs Kafka %s at protocol %s; first move the brokers to Kafka 3.9 with `migrator roll upgrade`, which can be undone",
			firstOf(behind), versions[behind[0]].binaries, versions[behind[0]].protocol)
	}
	return fmt.Errorf("%s is at protocol %s; the copy starts once `migrator roll mirror` has raised the first broker, which ends the way back to older binaries",
		firstOf(old), versions[old[0]].protocol)
}

func firstOf(brokers []int32) string {
	if len(brokers) == 1 {
		return fmt.Sprintf("broker %d", brokers[0])
	}
	return fmt.Sprintf("broker %d (and %d more)", brokers[0], len(brokers)-1)
}

func (n *node) askVersion(ctx context.Context, id int32, endpoints []metadata.Endpoint) (brokerVersion, error) {
	address, err := n.brokerAddress(endpoints)
	if err != nil {
		return brokerVersion{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, brokerTimeout)
	defer cancel()
	client, hangUp, err := admin.Dial(ctx, n.brokers, address, brokerTimeout)
	if err != nil {
		return brokerVersion{}, err
	}
	defer hangUp()
	return readVersion(ctx, client, id)
}

func readVersion(ctx context.Context, client admin.Client, id int32) (brokerVersion, error) {
	self, err := client.DescribeOne(ctx, admin.BrokerResource(id), config.ProtocolVersion, config.MigrationFlag)
	v := brokerVersion{protocol: self.Config(config.ProtocolVersion).Value, flagged: self.Flagged()}
	v.binaries, _ = self.Binaries()
	switch {
	case admin.Denied(err):
		err = errors.New("it denies this node DescribeConfigs on the cluster; allow that to the nodes' principal, or add it to the brokers' super.users")
	case err == nil && v.protocol == "":
		err = errors.New("it does not tell its " + config.ProtocolVersion)
	}
	return v, err
}

func (n *node) brokerAddress(endpoints []metadata.Endpoint) (string, error) {
	for _, endpoint := range endpoints {
		if strings.EqualFold(endpoint.Name, n.cfg.BrokerListener) {
			return admin.Address(endpoint.Host, int32(endpoint.Port)), nil
		}
	}
	return "", fmt.Errorf("it has no listener named %s; give %s the brokers' inter.broker.listener.name", n.cfg.BrokerListener, n.cfg.Path)
}

package node

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	nodeconfig "kraftbridge/internal/bridge/config"
	"kraftbridge/internal/bridge/core"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/kafka/wire"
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
	ctx, cancel := context.WithTimeout(ctx, brokerTimeout)
	defer cancel()
	conn, err := n.dialBroker(ctx, endpoints)
	if err != nil {
		return brokerVersion{}, err
	}
	defer conn.Close()
	reply, err := conn.Negotiate(ctx, &kmsg.DescribeConfigsRequest{IncludeSynonyms: true, Resources: []kmsg.DescribeConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: strconv.Itoa(int(id)),
		ConfigNames: []string{config.ProtocolVersion, config.MigrationFlag},
	}}})
	if err != nil {
		return brokerVersion{}, err
	}
	return readVersion(reply.(*kmsg.DescribeConfigsResponse))
}

func readVersion(reply *kmsg.DescribeConfigsResponse) (v brokerVersion, err error) {
	for _, resource := range reply.Resources {
		if resource.ErrorCode == kerr.ClusterAuthorizationFailed.Code {
			return v, errors.New("it denies this node DescribeConfigs on the cluster; allow that to the nodes' principal, or add it to the brokers' super.users")
		}
		if err := kerr.ErrorForCode(resource.ErrorCode); err != nil {
			return v, fmt.Errorf("DescribeConfigs: %w", err)
		}
		for _, setting := range resource.Configs {
			switch {
			case setting.Value == nil:
			case setting.Name == config.MigrationFlag:
				v.flagged = strings.EqualFold(*setting.Value, "true")
			case setting.Name == config.ProtocolVersion:
				v.protocol, v.binaries = *setting.Value, newestProtocol(setting.ConfigSynonyms)
			}
		}
	}
	if v.protocol == "" {
		return v, errors.New("it does not tell its " + config.ProtocolVersion)
	}
	return v, nil
}

// newestProtocol reads the key's default, which is the release of the binaries.
func newestProtocol(synonyms []kmsg.DescribeConfigsResponseResourceConfigConfigSynonym) (newest release.Release) {
	for _, synonym := range synonyms {
		if synonym.Source == kmsg.ConfigSourceDefaultConfig && synonym.Value != nil {
			newest, _ = release.Parse(*synonym.Value)
		}
	}
	return newest
}

func (n *node) dialBroker(ctx context.Context, endpoints []metadata.Endpoint) (*wire.Client, error) {
	for _, endpoint := range endpoints {
		if strings.EqualFold(endpoint.Name, n.cfg.BrokerListener) {
			return n.brokers.Dial(ctx, net.JoinHostPort(endpoint.Host, strconv.Itoa(int(endpoint.Port))))
		}
	}
	return nil, fmt.Errorf("it has no listener named %s; give %s the brokers' inter.broker.listener.name", n.cfg.BrokerListener, n.cfg.Path)
}

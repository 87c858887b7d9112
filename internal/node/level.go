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

	"kraftbridge/internal/core"
	"kraftbridge/internal/nodeconfig"
	"kraftbridge/internal/wire"
	"kraftbridge/metadata"
	"kraftbridge/zkreader"
)

const (
	brokerTimeout = 5 * time.Second
	protocolKey   = "inter.broker.protocol.version"
)

// findLevel returns the brokers' protocol version once all agree. A
// ZooKeeper-mode broker registers only with a log of exactly that version.
func (n *node) findLevel(ctx context.Context, brokers map[int32]zkreader.Broker) core.LevelFound {
	versions := map[int32]string{}
	for _, id := range slices.Sorted(maps.Keys(brokers)) {
		version, err := n.protocolVersion(ctx, id, brokers[id].Endpoints)
		if err != nil {
			return core.LevelFound{Err: fmt.Errorf("broker %d cannot be asked for it: %w; or set %s", id, err, nodeconfig.LevelKey)}
		}
		versions[id] = version
	}
	level, err := agreedLevel(versions)
	return core.LevelFound{Level: level, Err: err}
}

func agreedLevel(versions map[int32]string) (metadata.Level, error) {
	if len(versions) == 0 {
		return 0, errors.New("no broker is running; start them, or set " + nodeconfig.LevelKey)
	}
	var levels []metadata.Level
	var claims []string
	for _, id := range slices.Sorted(maps.Keys(versions)) {
		level, _ := metadata.ParseLevel(versions[id]) // 0 for a protocol before 3.0
		levels, claims = append(levels, level), append(claims, fmt.Sprintf("broker %d has %s", id, versions[id]))
	}
	if slices.Min(levels) != slices.Max(levels) || levels[0] < metadata.LevelTokens {
		return 0, fmt.Errorf("every broker needs the same %s, 3.6 or later, but %s", protocolKey, strings.Join(claims, ", "))
	}
	return levels[0], nil
}

func (n *node) protocolVersion(ctx context.Context, id int32, endpoints []metadata.Endpoint) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, brokerTimeout)
	defer cancel()
	conn, err := n.dialBroker(ctx, endpoints)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	reply, err := conn.Negotiate(ctx, &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: strconv.Itoa(int(id)), ConfigNames: []string{protocolKey},
	}}})
	if err != nil {
		return "", err
	}
	for _, resource := range reply.(*kmsg.DescribeConfigsResponse).Resources {
		if err := kerr.ErrorForCode(resource.ErrorCode); err != nil {
			return "", fmt.Errorf("DescribeConfigs: %w", err)
		}
		for _, config := range resource.Configs {
			if config.Name == protocolKey && config.Value != nil {
				return *config.Value, nil
			}
		}
	}
	return "", errors.New("it does not tell its " + protocolKey)
}

func (n *node) dialBroker(ctx context.Context, endpoints []metadata.Endpoint) (*wire.Client, error) {
	for _, endpoint := range endpoints {
		if strings.EqualFold(endpoint.Name, n.cfg.BrokerListener) {
			return n.brokers.Dial(ctx, net.JoinHostPort(endpoint.Host, strconv.Itoa(int(endpoint.Port))))
		}
	}
	return nil, fmt.Errorf("it has no listener named %s; give %s the brokers' inter.broker.listener.name", n.cfg.BrokerListener, n.cfg.Path)
}

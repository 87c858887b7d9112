package roll

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"kraftbridge/internal/kafka/admin"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/phases"
)

const (
	// answerTimeout is how long a broker may take to state its mode before it counts as silent.
	answerTimeout = 10 * time.Second
	// requestTimeout bounds the requests that grow with the cluster.
	requestTimeout = 20 * time.Second

	rolesKey  = "process.roles"
	minISRKey = "min.insync.replicas"
)

// errDenied marks a refusal that no wait will end.
var errDenied = errors.New("this command's principal needs Describe, DescribeConfigs and Alter on the cluster, and Describe and DescribeConfigs on every topic")

// explained adds the remedy to a denial.
func explained(err error) error {
	if admin.Denied(err) {
		return fmt.Errorf("%w: %w", err, errDenied)
	}
	return err
}

func (g *gates) at(address string) admin.Client { return g.kafka.At(address, requestTimeout) }

func (g *gates) view(ctx context.Context, address string) (*view, error) {
	m, err := g.at(address).Metadata(ctx, nil)
	if err != nil {
		return nil, err
	}
	return &view{m, address}, nil
}

// describe fills in a broker's mode and release.
func (g *gates) describe(ctx context.Context, b *Broker) error {
	keys := append([]string{rolesKey, config.MigrationFlag, tieringKey, sizeLimitKey}, admin.ReleaseKeys...)
	self, err := g.kafka.At(b.address, answerTimeout).DescribeOne(ctx, admin.BrokerResource(b.ID), keys...)
	if err == nil {
		b.release, err = g.at(b.address).Release(ctx, self)
	}
	if err != nil {
		return explained(err)
	}
	values := map[string]string{}
	for _, c := range self.Configs {
		values[c.Name] = c.Value
	}
	b.settings = props.FromMap(fmt.Sprintf("broker %d", b.ID), values)
	b.protocol, _ = release.Parse(values[config.ProtocolVersion])
	switch {
	case values[rolesKey] != "":
		b.Mode = phases.KRaft
	case self.Flagged():
		b.Mode = phases.ZooKeeper
	default:
		b.Mode = phases.Unflagged
	}
	return nil
}

// topicsOf is sorted.
func topicsOf(partitions []admin.Partition) (topics []string) {
	for _, p := range partitions {
		topics = append(topics, p.Topic)
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

// minISRs takes the highest value among the views' brokers, since the default is each broker's own.
func (g *gates) minISRs(ctx context.Context, s *sight, brokers []int32) (minISRs, error) {
	found, topics := minISRs{}, admin.Resources(topicsOf(s.held(brokers...)), admin.TopicResource)
	for _, v := range s.views() {
		err := g.at(v.source).Describe(ctx, topics, []string{minISRKey}, func(d admin.Described) error {
			least, _ := strconv.Atoi(d.Config(minISRKey).Value)
			found[d.Name] = max(found[d.Name], least, 1)
			return d.Err
		})
		if err != nil {
			return nil, explained(err)
		}
	}
	return found, nil
}

// endOffsets asks each partition's leader for its high watermark. A partition that its leader does not know is left out.
func (g *gates) endOffsets(ctx context.Context, v *view, partitions []admin.Partition) (map[admin.TopicPartition]int64, error) {
	led := map[int32][]admin.TopicPartition{}
	for _, p := range partitions {
		if v.Addresses[p.Leader] == "" {
			return nil, fmt.Errorf("partition %s has no leader", p)
		}
		led[p.Leader] = append(led[p.Leader], p.TopicPartition)
	}
	ends := map[admin.TopicPartition]int64{}
	for leader, partitions := range led {
		offsets, err := g.at(v.Addresses[leader]).LatestOffsets(ctx, admin.AsConsumer, partitions...)
		if err != nil {
			return nil, err
		}
		for p, latest := range offsets {
			if latest.Err == nil {
				ends[p] = latest.Offset
			} else if !errors.Is(latest.Err, kerr.UnknownTopicOrPartition) {
				return nil, fmt.Errorf("read the end of %s: %w", p, explained(latest.Err))
			}
		}
	}
	return ends, nil
}

// unseenTopics lists the topics of which a broker has logs, and which the view lacks.
func (g *gates) unseenTopics(ctx context.Context, v *view, address string) ([]string, error) {
	topics, err := g.at(address).TopicsOnDisk(ctx)
	if topics = v.lacks(topics); err != nil || len(topics) == 0 {
		return nil, explained(err)
	}
	if v, err = g.view(ctx, address); err != nil { // some may be newer than the view
		return nil, err
	}
	return v.lacks(topics), nil
}

func (v *view) lacks(topics []string) []string {
	seen := topicsOf(v.Partitions)
	return slices.DeleteFunc(topics, func(topic string) bool { _, has := slices.BinarySearch(seen, topic); return has })
}

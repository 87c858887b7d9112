package roll

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/effective"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/phases"
)

const (
	// answerTimeout is how long a broker may take to state its mode before it counts as silent.
	answerTimeout = 10 * time.Second
	// requestTimeout bounds the requests that grow with the cluster.
	requestTimeout = 20 * time.Second
	// batchSize bounds the topics or partitions in one request.
	batchSize = 1000

	rolesKey  = "process.roles"
	minISRKey = "min.insync.replicas"
)

// errDenied marks a refusal that no wait will end.
var errDenied = errors.New("the principal in --command-config needs Describe, DescribeConfigs and Alter on the cluster, and Describe and DescribeConfigs on every topic")

// kafka sends a request to the broker at an address. Its methods work on Kafka 2.5 and later.
type kafka func(ctx context.Context, address string, request kmsg.Request) (kmsg.Response, error)

func call[R kmsg.Response](ctx context.Context, k kafka, address string, timeout time.Duration, request kmsg.Request) (R, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	response, err := k(ctx, address, request)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("%s was silent for %s", address, timeout)
	}
	typed, _ := response.(R)
	return typed, err
}

func refusal(what string, code int16) error {
	switch err := kerr.TypedErrorForCode(code); err {
	case nil:
		return nil
	case kerr.ClusterAuthorizationFailed, kerr.TopicAuthorizationFailed:
		return fmt.Errorf("%s: %s: %w", what, err.Message, errDenied)
	default:
		return fmt.Errorf("%s: %w", what, err)
	}
}

func text(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}

func (k kafka) metadata(ctx context.Context, address string) (*view, error) {
	response, err := call[*kmsg.MetadataResponse](ctx, k, address, requestTimeout, &kmsg.MetadataRequest{Version: 12})
	if err != nil {
		return nil, err
	}
	v := &view{source: address, clusterID: text(response.ClusterID), controller: response.ControllerID, addresses: map[int32]string{}}
	for _, b := range response.Brokers {
		v.addresses[b.NodeID] = joinAddress(b.Host, b.Port)
	}
	for _, t := range response.Topics {
		for _, p := range t.Partitions {
			v.partitions = append(v.partitions, partition{text(t.Topic), t.TopicID, p.Partition, p.Leader, p.Replicas, p.ISR})
		}
	}
	return v, nil
}

// describe fills in a broker's mode and release.
func (k kafka) describe(ctx context.Context, b *Broker) error {
	request := &kmsg.DescribeConfigsRequest{Version: 4, IncludeSynonyms: true, Resources: []kmsg.DescribeConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: strconv.Itoa(int(b.ID)),
		ConfigNames: append([]string{rolesKey, config.MigrationFlag, tieringKey, sizeLimitKey}, effective.ReleaseKeys...),
	}}}
	response, err := call[*kmsg.DescribeConfigsResponse](ctx, k, b.address, answerTimeout, request)
	if err != nil {
		return err
	}
	if len(response.Resources) != 1 {
		return fmt.Errorf("%s describes %d brokers for one", b.address, len(response.Resources))
	}
	if err := refusal(fmt.Sprintf("describe broker %d", b.ID), response.Resources[0].ErrorCode); err != nil {
		return err
	}
	values := map[string]string{}
	for _, config := range response.Resources[0].Configs {
		values[config.Name] = text(config.Value)
	}
	if b.release, err = effective.Release(ctx, k.at(b.address), response.Resources[0].Configs); err != nil {
		return err
	}
	b.settings = props.FromMap(fmt.Sprintf("broker %d", b.ID), values)
	b.protocol, _ = release.Parse(values[config.ProtocolVersion])
	switch {
	case values[rolesKey] != "":
		b.Mode = phases.KRaft
	case strings.EqualFold(values[config.MigrationFlag], "true"):
		b.Mode = phases.ZooKeeper
	default:
		b.Mode = phases.Unflagged
	}
	return nil
}

func byTopic(partitions []partition) map[string][]int32 {
	topics := map[string][]int32{}
	for _, p := range partitions {
		topics[p.topic] = append(topics[p.topic], p.index)
	}
	return topics
}

// minISRs takes the highest value among the views' brokers, since the default is each broker's own.
func (k kafka) minISRs(ctx context.Context, s *sight, brokers []int32) (minISRs, error) {
	found := minISRs{}
	for batch := range slices.Chunk(slices.Sorted(maps.Keys(byTopic(s.held(brokers...)))), batchSize) {
		for _, v := range s.views() {
			if err := k.addMinISRs(ctx, v.source, batch, found); err != nil {
				return nil, err
			}
		}
	}
	return found, nil
}

func (k kafka) addMinISRs(ctx context.Context, address string, topics []string, found minISRs) error {
	return k.describeTopics(ctx, address, topics, []string{minISRKey}, func(r kmsg.DescribeConfigsResponseResource) {
		least := 1
		for _, config := range r.Configs {
			if value, err := strconv.Atoi(text(config.Value)); err == nil && config.Name == minISRKey {
				least = value
			}
		}
		found[r.ResourceName] = max(found[r.ResourceName], least, 1)
	})
}

// describeTopics skips a topic that has just been deleted.
func (k kafka) describeTopics(ctx context.Context, address string, topics, keys []string, each func(kmsg.DescribeConfigsResponseResource)) error {
	request := &kmsg.DescribeConfigsRequest{Version: 4}
	for _, topic := range topics {
		request.Resources = append(request.Resources,
			kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic, ConfigNames: keys})
	}
	response, err := call[*kmsg.DescribeConfigsResponse](ctx, k, address, requestTimeout, request)
	if err != nil {
		return err
	}
	for _, r := range response.Resources {
		if r.ErrorCode == kerr.UnknownTopicOrPartition.Code {
			continue
		}
		if err := refusal("describe topic "+r.ResourceName, r.ErrorCode); err != nil {
			return err
		}
		each(r)
	}
	return nil
}

// elect asks for the partitions' preferred leaders. Only the metadata says whether that worked.
func (k kafka) elect(ctx context.Context, address string, partitions []partition) error {
	for batch := range slices.Chunk(partitions, batchSize) {
		request := &kmsg.ElectLeadersRequest{Version: 2, TimeoutMillis: int32(answerTimeout.Milliseconds())}
		for topic, indexes := range byTopic(batch) {
			request.Topics = append(request.Topics, kmsg.ElectLeadersRequestTopic{Topic: topic, Partitions: indexes})
		}
		response, err := call[*kmsg.ElectLeadersResponse](ctx, k, address, requestTimeout, request)
		if err != nil {
			return err
		}
		if err := refusal("elect leaders", response.ErrorCode); err != nil {
			return err
		}
		for _, t := range response.Topics {
			for _, p := range t.Partitions {
				if err := refusal("elect leaders", p.ErrorCode); errors.Is(err, errDenied) {
					return err
				}
			}
		}
	}
	return nil
}

// endOffsets asks each partition's leader for its high watermark. A new leader refuses until that is no lower than
// the last one's. A partition that its leader does not know is left out.
func (k kafka) endOffsets(ctx context.Context, v *view, partitions []partition) (map[place]int64, error) {
	led := map[int32][]partition{}
	for _, p := range partitions {
		if v.addresses[p.leader] == "" {
			return nil, fmt.Errorf("partition %s has no leader", p)
		}
		led[p.leader] = append(led[p.leader], p)
	}
	ends := map[place]int64{}
	for leader, partitions := range led {
		response, err := call[*kmsg.ListOffsetsResponse](ctx, k, v.addresses[leader], requestTimeout, latestOffsets(partitions))
		if err != nil {
			return nil, err
		}
		for _, t := range response.Topics {
			for _, p := range t.Partitions {
				switch at := (place{t.Topic, p.Partition}); p.ErrorCode {
				case 0:
					ends[at] = p.Offset
				case kerr.UnknownTopicOrPartition.Code:
				default:
					return nil, refusal("read the end of "+at.String(), p.ErrorCode)
				}
			}
		}
	}
	return ends, nil
}

func latestOffsets(partitions []partition) *kmsg.ListOffsetsRequest {
	request := &kmsg.ListOffsetsRequest{Version: 7, ReplicaID: -1}
	for topic, indexes := range byTopic(partitions) {
		t := kmsg.ListOffsetsRequestTopic{Topic: topic}
		for _, index := range indexes {
			t.Partitions = append(t.Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: index, CurrentLeaderEpoch: -1, Timestamp: -1})
		}
		request.Topics = append(request.Topics, t)
	}
	return request
}

// unseenTopics lists the topics of which a broker has logs, and which the view lacks. Kafka hides a topic from a
// principal that may not describe it, but not its logs.
func (k kafka) unseenTopics(ctx context.Context, v *view, address string) ([]string, error) {
	response, err := call[*kmsg.DescribeLogDirsResponse](ctx, k, address, requestTimeout, &kmsg.DescribeLogDirsRequest{Version: 4})
	if err != nil {
		return nil, err
	}
	seen, unseen := byTopic(v.partitions), map[string]bool{}
	for _, dir := range response.Dirs {
		for _, t := range dir.Topics {
			if len(t.Partitions) > 0 && seen[t.Topic] == nil {
				unseen[t.Topic] = true
			}
		}
	}
	if err := refusal("list logs", response.ErrorCode); err != nil || len(unseen) == 0 {
		return nil, err
	}
	if v, err = k.metadata(ctx, address); err != nil { // some may be newer than the view
		return nil, err
	}
	for _, p := range v.partitions {
		delete(unseen, p.topic)
	}
	return slices.Sorted(maps.Keys(unseen)), nil
}

package drain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// describeBatch bounds the resources in one DescribeConfigs.
const describeBatch = 1000

// Admin is the part of Kafka's admin API that a drain uses.
type Admin interface {
	// Read returns the brokers, and the partitions of the given topics and of those being reassigned. Nil means all.
	Read(ctx context.Context, topics []string) (*Cluster, error)
	// Reassign starts moves. One without a To is cancelled.
	Reassign(ctx context.Context, moves []Move) error
	// Throttles leaves out resources that are gone, or that the caller may not describe.
	Throttles(ctx context.Context, resources []Resource) (Throttles, error)
	Alter(ctx context.Context, edits []Edit) error
	// TopicsOnDisk lists what a running broker has logs of, whatever the topics' ACLs.
	TopicsOnDisk(ctx context.Context, broker int32) ([]string, error)
}

// Kafka is the Admin of a real cluster.
type Kafka struct{ Client *kgo.Client }

// Read takes reassignments from the controller, whose word counts over a broker's.
func (k Kafka) Read(ctx context.Context, topics []string) (*Cluster, error) {
	moving, err := k.reassignments(ctx)
	if err != nil {
		return nil, fmt.Errorf("list reassignments: %w", err)
	}
	request := kmsg.NewPtrMetadataRequest()
	if topics != nil {
		topics = slices.Clone(topics)
		for id := range moving {
			topics = append(topics, id.Topic)
		}
		slices.Sort(topics)
		request.Topics = []kmsg.MetadataRequestTopic{}
		for _, name := range slices.Compact(topics) {
			request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
		}
	}
	response, err := request.RequestWith(ctx, k.Client)
	if err != nil {
		return nil, fmt.Errorf("read the cluster's metadata: %w", err)
	}
	return clusterOf(response, moving)
}

func (k Kafka) reassignments(ctx context.Context) (map[ID]Partition, error) {
	response, err := kmsg.NewPtrListPartitionReassignmentsRequest().RequestWith(ctx, k.Client)
	if err != nil {
		return nil, err
	}
	moving := map[ID]Partition{}
	for _, t := range response.Topics {
		for _, p := range t.Partitions {
			id := ID{t.Topic, p.Partition}
			moving[id] = Partition{ID: id, Replicas: p.Replicas, Adding: p.AddingReplicas, Removing: p.RemovingReplicas}
		}
	}
	return moving, refusal(response.ErrorCode, response.ErrorMessage)
}

func clusterOf(response *kmsg.MetadataResponse, moving map[ID]Partition) (*Cluster, error) {
	c := &Cluster{Racks: map[int32]string{}}
	for _, b := range response.Brokers {
		c.Racks[b.NodeID] = text(b.Rack)
	}
	if len(c.Racks) == 0 {
		return nil, errors.New("the broker that answered has yet to hear from a controller")
	}
	for _, t := range response.Topics {
		if err := refusal(t.ErrorCode, nil); err != nil && !unseen(err) {
			return nil, fmt.Errorf("read topic %s: %w", text(t.Topic), err)
		}
		for _, listed := range t.Partitions {
			id := ID{text(t.Topic), listed.Partition}
			p, ok := moving[id]
			if !ok {
				p = Partition{ID: id, Replicas: listed.Replicas}
			}
			p.Leader = listed.Leader
			c.Partitions = append(c.Partitions, p)
		}
	}
	slices.SortFunc(c.Partitions, func(a, b Partition) int { return a.compare(b.ID) })
	return c, nil
}

// Reassign asks a controller that can, from Kafka 4.1, to refuse a change of replication factor.
func (k Kafka) Reassign(ctx context.Context, moves []Move) error {
	var request kadm.AlterPartitionAssignmentsReq
	for _, m := range moves {
		request.Assign(m.Topic, m.Partition, m.To)
	}
	results, err := kadm.NewClient(k.Client).AlterPartitionAssignments(kadm.ForbidAlterRf(ctx), request)
	if err != nil {
		return fmt.Errorf("reassign partitions: %w", err)
	}
	for _, r := range results.Sorted() {
		if r.Err != nil && !errors.Is(r.Err, kerr.NoReassignmentInProgress) {
			return fmt.Errorf("reassign %s: %w", ID{r.Topic, r.Partition}, explained(r.Err, r.ErrMessage))
		}
	}
	return nil
}

// Throttles reads the synonyms, since only they keep a number as it was written.
func (k Kafka) Throttles(ctx context.Context, resources []Resource) (Throttles, error) {
	found := Throttles{}
	for batch := range slices.Chunk(resources, describeBatch) {
		request := kmsg.NewPtrDescribeConfigsRequest()
		request.IncludeSynonyms = true
		for _, r := range batch {
			request.Resources = append(request.Resources,
				kmsg.DescribeConfigsRequestResource{ResourceType: r.Type, ResourceName: r.Name, ConfigNames: slices.Concat(rateKeys, listKeys)})
		}
		response, err := request.RequestWith(ctx, k.Client)
		if err != nil {
			return nil, fmt.Errorf("read throttles: %w", err)
		}
		for _, r := range response.Resources {
			resource := Resource{r.ResourceType, r.ResourceName}
			if err := refusal(r.ErrorCode, r.ErrorMessage); err != nil && !unseen(err) {
				return nil, fmt.Errorf("read the throttles of %s: %w", resource, err)
			}
			for _, config := range r.Configs {
				for _, s := range config.ConfigSynonyms {
					if s.Source == kmsg.ConfigSourceDynamicBrokerConfig || s.Source == kmsg.ConfigSourceDynamicTopicConfig {
						found[Setting{resource, config.Name}] = text(s.Value)
					}
				}
			}
		}
	}
	return found, nil
}

// Alter takes the edits of one resource next to each other.
func (k Kafka) Alter(ctx context.Context, edits []Edit) error {
	if len(edits) == 0 {
		return nil
	}
	request := kmsg.NewPtrIncrementalAlterConfigsRequest()
	for i, e := range edits {
		if i == 0 || e.Resource != edits[i-1].Resource {
			request.Resources = append(request.Resources, kmsg.IncrementalAlterConfigsRequestResource{ResourceType: e.Type, ResourceName: e.Name})
		}
		r := &request.Resources[len(request.Resources)-1]
		r.Configs = append(r.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: e.Key, Op: e.Op, Value: &e.Value})
	}
	response, err := request.RequestWith(ctx, k.Client)
	if err != nil {
		return fmt.Errorf("change throttles: %w", err)
	}
	return alterError(response)
}

func alterError(response *kmsg.IncrementalAlterConfigsResponse) error {
	for _, r := range response.Resources {
		resource, err := Resource{r.ResourceType, r.ResourceName}, refusal(r.ErrorCode, r.ErrorMessage)
		switch {
		case err == nil, errors.Is(err, kerr.UnknownTopicOrPartition):
		case strings.Contains(text(r.ErrorMessage), "Unexpected broker id"):
			return fmt.Errorf("change the throttle of %s: %w: Kafka 3.6 cannot change a broker's config between getting the migration "+
				"flag and the takeover; drain without --throttle, or before the flag, or after the takeover", resource, kerr.InvalidRequest)
		default:
			return fmt.Errorf("change the throttle of %s: %w", resource, err)
		}
	}
	return nil
}

// TopicsOnDisk asks the broker itself.
func (k Kafka) TopicsOnDisk(ctx context.Context, broker int32) (topics []string, err error) {
	response, err := kmsg.NewPtrDescribeLogDirsRequest().RequestWith(ctx, k.Client.Broker(int(broker)))
	if err == nil {
		err = refusal(response.ErrorCode, nil)
	}
	if err != nil {
		return nil, fmt.Errorf("list the logs of broker %d: %w", broker, err)
	}
	for _, dir := range response.Dirs {
		for _, t := range dir.Topics {
			if len(t.Partitions) > 0 {
				topics = append(topics, t.Topic)
			}
		}
	}
	slices.Sort(topics)
	return slices.Compact(topics), nil
}

func refusal(code int16, message *string) error {
	return explained(kerr.ErrorForCode(code), text(message))
}

func explained(err error, message string) error {
	if err == nil || message == "" {
		return err
	}
	return fmt.Errorf("%w (%s)", err, message)
}

func unseen(err error) bool {
	return errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, kerr.TopicAuthorizationFailed) || errors.Is(err, kerr.ClusterAuthorizationFailed)
}

func text(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}

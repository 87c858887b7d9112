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

	"kraftbridge/internal/kafka/admin"
)

// Admin is the part of Kafka's admin API that a drain uses.
type Admin interface {
	// Read returns the brokers, and the partitions of the given topics and of those being reassigned. Nil means all.
	Read(ctx context.Context, topics []string) (*Cluster, error)
	// Reassign starts moves. One without a To is cancelled.
	Reassign(ctx context.Context, moves []Move) error
	// Throttles leaves out resources that are gone, or that the caller may not describe.
	Throttles(ctx context.Context, resources []admin.Resource) (Throttles, error)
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
	if topics != nil {
		topics = slices.Clone(topics)
		for id := range moving {
			topics = append(topics, id.Topic)
		}
		slices.Sort(topics)
	}
	m, err := admin.Client(k.Client.Request).Metadata(ctx, slices.Compact(topics))
	if err != nil {
		return nil, fmt.Errorf("read the cluster's metadata: %w", err)
	}
	return clusterOf(m, moving)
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
	return moving, admin.Refusal(response.ErrorCode, response.ErrorMessage)
}

func clusterOf(m *admin.Metadata, moving map[ID]Partition) (*Cluster, error) {
	if len(m.Racks) == 0 {
		return nil, errors.New("the broker that answered has yet to hear from a controller")
	}
	for _, t := range m.Topics {
		if t.Err != nil && !errors.Is(t.Err, kerr.UnknownTopicOrPartition) && !admin.Denied(t.Err) {
			return nil, fmt.Errorf("read topic %s: %w", t.Name, t.Err)
		}
	}
	c := &Cluster{Racks: m.Racks}
	for _, listed := range m.Partitions {
		id := ID{listed.Topic, listed.Index}
		p, ok := moving[id]
		if !ok {
			p = Partition{ID: id, Replicas: listed.Replicas}
		}
		p.Leader = listed.Leader
		c.Partitions = append(c.Partitions, p)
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
		if code, refused := errors.AsType[*kerr.Error](r.Err); refused && code != kerr.NoReassignmentInProgress {
			return fmt.Errorf("reassign %s: %w", ID{r.Topic, r.Partition}, admin.Refusal(code.Code, &r.ErrMessage))
		}
	}
	return nil
}

// Throttles reads the synonyms, since only they keep a number as it was written.
func (k Kafka) Throttles(ctx context.Context, resources []admin.Resource) (Throttles, error) {
	found := Throttles{}
	err := admin.Client(k.Client.Request).Describe(ctx, resources, slices.Concat(rateKeys, listKeys), func(d admin.Described) error {
		for _, config := range d.Configs {
			for _, s := range config.Synonyms {
				if s.Source == kmsg.ConfigSourceDynamicBrokerConfig || s.Source == kmsg.ConfigSourceDynamicTopicConfig {
					found[Setting{d.Resource, config.Name}] = s.Value
				}
			}
		}
		if admin.Denied(d.Err) {
			return nil
		}
		return d.Err
	})
	if err != nil {
		return nil, fmt.Errorf("read throttles: %w", err)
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
		resource, err := admin.Resource{Type: r.ResourceType, Name: r.ResourceName}, admin.Refusal(r.ErrorCode, r.ErrorMessage)
		switch {
		case err == nil, errors.Is(err, kerr.UnknownTopicOrPartition):
		case strings.Contains(err.Error(), "Unexpected broker id"): // Kafka has no code for it
			return fmt.Errorf("change the throttle of %s: %w: Kafka 3.6 cannot change a broker's config between getting the migration "+
				"flag and the takeover; drain without --throttle, or before the flag, or after the takeover", resource, kerr.InvalidRequest)
		default:
			return fmt.Errorf("change the throttle of %s: %w", resource, err)
		}
	}
	return nil
}

// TopicsOnDisk asks the broker itself.
func (k Kafka) TopicsOnDisk(ctx context.Context, broker int32) ([]string, error) {
	topics, err := admin.Client(k.Client.Broker(int(broker)).Request).TopicsOnDisk(ctx)
	if err != nil {
		return nil, fmt.Errorf("list the logs of broker %d: %w", broker, err)
	}
	return topics, nil
}

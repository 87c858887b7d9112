//go:build kafka && long

package scenarios

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/rehearsal"
)

// createAssigned creates a topic with one list of replicas for each partition, and waits until every broker shows it.
func (c *cluster) createAssigned(ctx context.Context, t *testing.T, topic string, configs map[string]string, assignment ...[]int32) {
	t.Helper()
	create := kmsg.CreateTopicsRequestTopic{Topic: topic, NumPartitions: -1, ReplicationFactor: -1}
	for i, replicas := range assignment {
		create.ReplicaAssignment = append(create.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(i), Replicas: replicas})
	}
	for name, value := range configs {
		create.Configs = append(create.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = append(request.Topics, create)
	response, err := request.RequestWith(ctx, c.client)
	require.NoError(t, err)
	require.NoError(t, kerr.ErrorForCode(response.Topics[0].ErrorCode), topic)
	c.awaitReplicas(ctx, t, topic, assignment...)
}

// describe returns what one broker says of a topic's partitions, in order.
func (c *cluster) describe(ctx context.Context, broker int, topic string) (kmsg.MetadataResponseTopic, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	response, err := request.RequestWith(ctx, c.client.Broker(broker))
	if err != nil {
		return kmsg.MetadataResponseTopic{}, err
	}
	found := response.Topics[0]
	slices.SortFunc(found.Partitions, func(a, b kmsg.MetadataResponseTopicPartition) int { return int(a.Partition - b.Partition) })
	return found, kerr.ErrorForCode(found.ErrorCode)
}

func (c *cluster) awaitReplicas(ctx context.Context, t *testing.T, topic string, want ...[]int32) {
	t.Helper()
	c.onEveryBroker(ctx, t, "the assignment of "+topic, func(b *rehearsal.Broker) error {
		found, err := c.describe(ctx, b.ID, topic)
		var got [][]int32
		for _, p := range found.Partitions {
			got = append(got, p.Replicas)
		}
		return errors.Join(err, unless(slices.EqualFunc(got, want, slices.Equal), "it is %v, not %v", got, want))
	})
}

func (c *cluster) deleteTopic(ctx context.Context, t *testing.T, topic string) {
	t.Helper()
	_, err := c.admin.DeleteTopic(ctx, topic)
	require.NoError(t, err)
	c.awaitUnknown(ctx, t, topic)
}

func (c *cluster) awaitUnknown(ctx context.Context, t *testing.T, topic string) {
	t.Helper()
	c.onEveryBroker(ctx, t, "the end of "+topic, func(b *rehearsal.Broker) error {
		_, err := c.describe(ctx, b.ID, topic)
		return unless(errors.Is(err, kerr.UnknownTopicOrPartition), "the answer is %v", err)
	})
}

// ownConfigs returns the configs that one broker says are set on a topic, or on itself.
func (c *cluster) ownConfigs(ctx context.Context, broker int, kind kmsg.ConfigResourceType, name string) (map[string]string, error) {
	request := kmsg.NewPtrDescribeConfigsRequest()
	request.Resources = []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: name}}
	response, err := request.RequestWith(ctx, c.client.Broker(broker))
	if err != nil {
		return nil, err
	}
	own := map[string]string{}
	for _, config := range response.Resources[0].Configs {
		if config.Value != nil && (config.Source == kmsg.ConfigSourceDynamicTopicConfig || config.Source == kmsg.ConfigSourceDynamicBrokerConfig) {
			own[config.Name] = *config.Value
		}
	}
	return own, kerr.ErrorForCode(response.Resources[0].ErrorCode)
}

func (c *cluster) awaitTopicConfig(ctx context.Context, t *testing.T, topic, key, want string) {
	t.Helper()
	c.onEveryBroker(ctx, t, key+" of "+topic, func(b *rehearsal.Broker) error {
		own, err := c.ownConfigs(ctx, b.ID, kmsg.ConfigResourceTypeTopic, topic)
		return errors.Join(err, unless(own[key] == want, "it is %q, not %q", own[key], want))
	})
}

func (c *cluster) awaitBrokerConfig(ctx context.Context, t *testing.T, broker int, key, want string) {
	t.Helper()
	c.soon(ctx, t, fmt.Sprintf("%s of broker %d", key, broker), func() error {
		own, err := c.ownConfigs(ctx, broker, kmsg.ConfigResourceTypeBroker, fmt.Sprint(broker))
		return errors.Join(err, unless(own[key] == want, "it is %q, not %q", own[key], want))
	})
}

// alterConfigs sets configs, or deletes those whose value is empty.
func (c *cluster) alterConfigs(ctx context.Context, kind kmsg.ConfigResourceType, name string, values map[string]string) error {
	resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kind, ResourceName: name}
	for key, value := range values {
		config := kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: key, Value: &value}
		if value == "" {
			config.Op = kmsg.IncrementalAlterConfigOpDelete
		}
		resource.Configs = append(resource.Configs, config)
	}
	response, err := (&kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{resource}}).RequestWith(ctx, c.client)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.Resources[0].ErrorCode)
}

func (c *cluster) setTopicConfigs(ctx context.Context, t *testing.T, topic string, values map[string]string) {
	t.Helper()
	require.NoError(t, c.alterConfigs(ctx, kmsg.ConfigResourceTypeTopic, topic, values))
	for key, value := range values {
		c.awaitTopicConfig(ctx, t, topic, key, value)
	}
}

// reassignments lists the partitions of a topic that are being reassigned.
func (c *cluster) reassignments(ctx context.Context, topic string) ([]kmsg.ListPartitionReassignmentsResponseTopicPartition, error) {
	response, err := kmsg.NewPtrListPartitionReassignmentsRequest().RequestWith(ctx, c.client)
	if err != nil {
		return nil, err
	}
	for _, listed := range response.Topics {
		if listed.Topic == topic {
			return listed.Partitions, nil
		}
	}
	return nil, kerr.ErrorForCode(response.ErrorCode)
}

func (c *cluster) reassign(ctx context.Context, t *testing.T, topic string, replicas ...int32) {
	t.Helper()
	results, err := c.admin.AlterPartitionAssignments(ctx, kadm.AlterPartitionAssignmentsReq{topic: {0: replicas}})
	require.NoError(t, errors.Join(err, results.Error()))
}

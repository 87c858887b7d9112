package traffic

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	churnInterval = time.Second
	// slowCreation is less than a client waits for a frozen broker before it turns to another.
	slowCreation = 2 * time.Second
	keepEvery    = 4    // these topics are never deleted, so that the audit finds some from every phase
	adminTimeout = 5000 // milliseconds that a broker may take before it answers "timed out"
)

// churn creates a topic and deletes the one before it, over and over. No name is used twice.
func (t *Traffic) churn(ctx context.Context) error {
	cl, err := t.newClient()
	if err != nil {
		return err
	}
	defer cl.Close()
	admin := kadm.NewClient(cl)
	admin.SetTimeoutMillis(adminTimeout)
	name := func(n int) string { return fmt.Sprintf("%s-churn-%d", t.cfg.Prefix, n) }
	set := func(topic string, s topicState) { t.record(func(h *history) { h.topics[topic] = s }) }

	// An attempt with no clear answer may have worked, so "exists" and "does not exist" settle a request too.
	for n, keep := 0, true; t.pace(ctx, churnInterval); n++ {
		t.creating.Lock()
		begun := time.Now()
		err := t.admin.retry(ctx, "the creation of "+name(n), func() error {
			return unless(createTopic(ctx, admin, name(n), 1), kerr.TopicAlreadyExists)
		})
		t.creating.Unlock()
		if err != nil {
			return err
		}
		set(name(n), topicCreated)
		keepOld := keep
		if keep = kept(n, time.Since(begun)); keepOld {
			continue
		}
		old := name(n - 1)
		set(old, topicDeleting)
		err = t.admin.retry(ctx, "the deletion of "+old, func() error {
			_, err := admin.DeleteTopic(ctx, old)
			if t.cfg.NoStockController != nil && t.cfg.NoStockController() {
				return unless(err, kerr.UnknownTopicOrPartition)
			}
			return settleDeletion(err, func() (bool, error) { return listed(ctx, cl, old) })
		})
		if err != nil {
			return err
		}
		set(old, topicDeleted)
	}
	return nil
}

// kept reports whether the nth topic is never deleted. A creation that took long may have
// left an attempt in a frozen broker, which would create the topic again when that wakes.
func kept(n int, creation time.Duration) bool {
	return n%keepEvery == 0 || creation >= slowCreation
}

// settleDeletion believes "does not exist" only if a broker agrees. A stock
// controller says so of every topic until it has replayed its log.
func settleDeletion(answer error, stillListed func() (bool, error)) error {
	if !errors.Is(answer, kerr.UnknownTopicOrPartition) {
		return answer
	}
	exists, err := stillListed()
	if exists {
		return answer
	}
	return err
}

// listed asks a broker, where kadm would answer from its cache.
func listed(ctx context.Context, cl *kgo.Client, topic string) (bool, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	response, err := request.RequestWith(ctx, cl)
	if err != nil {
		return false, err
	}
	return len(response.Topics) != 1 || response.Topics[0].ErrorCode != kerr.UnknownTopicOrPartition.Code, nil
}

// HoldCreations returns once no topic is being created. None is until release is called.
func (t *Traffic) HoldCreations() (release func()) {
	t.creating.Lock()
	return sync.OnceFunc(t.creating.Unlock)
}

func createTopic(ctx context.Context, admin *kadm.Client, topic string, partitions int32) error {
	_, err := admin.CreateTopic(ctx, partitions, replicas, map[string]*string{"min.insync.replicas": new("2")}, topic)
	return err
}

func unless(err, expected error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}

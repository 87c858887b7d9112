package rehearsal

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"

	"kraftbridge/testenv/each"
)

// altered joins the errors of an answer to AlterConfigs.
func altered(results kadm.AlterConfigsResponses, err error) error {
	return errors.Join(err, each.Try(results, func(r kadm.AlterConfigsResponse) error { return r.Err }))
}

// setOnBrokers sets a dynamic config of some brokers, or with none the default of all.
func (l *Lab) setOnBrokers(ctx context.Context, key, value string, brokers ...int32) error {
	return l.WithAdmin(func(admin *kadm.Client) error {
		return doing("set "+key, altered(admin.AlterBrokerConfigs(ctx, []kadm.AlterConfig{{Name: key, Value: &value}}, brokers...)))
	})
}

func (l *Lab) setOnTopic(ctx context.Context, key, value, topic string) error {
	return l.WithAdmin(func(admin *kadm.Client) error {
		return doing("set "+key+" of "+topic, altered(admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: key, Value: &value}}, topic)))
	})
}

// shows fails unless describe gives a resource's config that value.
func shows[R any](ctx context.Context, describe func(context.Context, ...R) (kadm.ResourceConfigs, error), resource R, key, value string) error {
	described, err := describe(ctx, resource)
	if err != nil {
		return err
	}
	has := len(described) > 0 && slices.ContainsFunc(described[0].Configs, func(c kadm.Config) bool { return c.Key == key && c.MaybeValue() == value })
	return unless(has, "%v does not have %s=%s", resource, key, value)
}

// SetDefault sets a dynamic default of the cluster, and waits until every broker that runs applies it.
func (l *Lab) SetDefault(ctx context.Context, key, value string) error {
	if err := l.setOnBrokers(ctx, key, value); err != nil {
		return err
	}
	return l.WithAdmin(func(admin *kadm.Client) error {
		applied := l.onEachBroker(func(ctx context.Context, b *Broker) error {
			return shows(ctx, admin.DescribeBrokerConfigs, int32(b.ID), key, value)
		})
		return l.Await(ctx, key+"="+value, func() error { return applied(ctx) })
	})
}

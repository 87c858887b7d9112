//go:build kafka && long

package testenv_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"kraftbridge/internal/test/realtest"
	"kraftbridge/testenv"
)

// This is KAFKA-20734 on stock servers alone, and the ground for plan's transaction-defect.
func TestACommitWhileItsPartitionHasNoLeader(t *testing.T) {
	for version, want := range map[string][]string{"4.2.2": {"committed", "last"}, "4.4.0": {"last"}} {
		t.Run(version, func(t *testing.T) {
			ctx, env, kafka := testContext(t), realtest.Env(t), realtest.Release(t, version)
			controller, err := realtest.NewController(env, kafka, 3000, nil)
			require.NoError(t, err)
			coordinator, err := env.NewBroker(kafka, 1, realtest.KRaftBroker(1, realtest.Voters(controller)))
			require.NoError(t, err)
			holder, err := env.NewBroker(kafka, 2, realtest.KRaftBroker(2, realtest.Voters(controller)))
			require.NoError(t, err)
			id := realtest.NewClusterID()
			for _, s := range []*testenv.Server{controller, coordinator, holder} {
				require.NoError(t, s.Format(ctx, id, "--release-version", "3.9")) // as a migration leaves it
			}
			client := func(opts ...kgo.Opt) *kgo.Client {
				cl, err := kgo.NewClient(append(opts, kgo.SeedBrokers(coordinator.Addr), kgo.DefaultProduceTopic("orders"))...)
				require.NoError(t, err)
				t.Cleanup(cl.Close)
				return cl
			}

			// The transaction log is made while there is one broker, and the topic on the other.
			require.NoError(t, testenv.StartServers(ctx, controller, coordinator))
			producer, plain := client(kgo.TransactionalID("a")), client(kgo.ConsumeTopics("orders"), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
			require.NoError(t, testenv.Await(ctx, "a producer id", func() error {
				_, _, err := producer.ProducerID(ctx)
				return err
			}))
			require.NoError(t, testenv.StartServers(ctx, holder))
			_, err = env.Tool(ctx, kafka, "topics", "--bootstrap-server", coordinator.Addr, "--create", "--topic", "orders", "--replica-assignment", "2")
			require.NoError(t, err)

			require.NoError(t, producer.BeginTransaction())
			require.NoError(t, producer.ProduceSync(ctx, kgo.StringRecord("committed")).FirstErr())
			require.NoError(t, holder.Stop(ctx))
			require.NoError(t, testenv.Await(ctx, "the partition to lose its leader", func() error {
				m, err := kadm.NewClient(client()).Metadata(ctx, "orders")
				if err == nil && m.Topics["orders"].Partitions[0].Leader != -1 {
					return errors.New("it has one")
				}
				return err
			}))
			require.NoError(t, producer.EndTransaction(ctx, kgo.TryCommit))
			require.NoError(t, testenv.StartServers(ctx, holder))

			require.NoError(t, producer.BeginTransaction())
			require.NoError(t, producer.ProduceSync(ctx, kgo.StringRecord("aborted")).FirstErr())
			require.NoError(t, producer.EndTransaction(ctx, kgo.TryAbort))
			require.NoError(t, plain.ProduceSync(ctx, kgo.StringRecord("last")).FirstErr())
			var read []string
			for !slices.Contains(read, "last") {
				plain.PollFetches(ctx).EachRecord(func(r *kgo.Record) { read = append(read, string(r.Value)) })
				require.NoError(t, ctx.Err())
			}
			require.Equal(t, want, read)
		})
	}
}

//go:build kafka

package compare_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
)

// churnPause leaves each worker some twenty changes a second.
const churnPause = 50 * time.Millisecond

// change makes the nth change of its kind.
type change func(ctx context.Context, admin *kadm.Client, n int) error

var changes = map[string]change{
	"topics": churnTopics, "reassignments": churnReplicas, "configs": churnConfigs, "quotas": churnQuotas, "ACLs": churnACLs, "credentials": churnCredentials,
}

// churn changes every kind of metadata without a break, from one goroutine each.
type churn struct {
	done    map[string]*atomic.Int64
	stop    context.CancelFunc
	workers sync.WaitGroup
}

func startChurn(ctx context.Context, t *testing.T, c *cluster) *churn {
	_, err := c.admin.CreateTopic(ctx, 4, 1, nil, "busy")
	require.NoError(t, err)
	ch := &churn{done: map[string]*atomic.Int64{}}
	ctx, ch.stop = context.WithCancel(ctx)
	t.Cleanup(func() { ch.stop(); ch.workers.Wait() })
	for kind, apply := range changes {
		done := new(atomic.Int64)
		ch.done[kind] = done
		ch.workers.Go(func() {
			for n, ticks := 0, time.Tick(churnPause); ctx.Err() == nil; n++ {
				if apply(ctx, c.admin, n) == nil {
					done.Add(1)
				}
				<-ticks
			}
		})
	}
	return ch
}

// require fails a run whose load was too light to prove anything.
func (ch *churn) require(t *testing.T, each int64) {
	for kind, done := range ch.done {
		t.Logf("%d changes of %s", done.Load(), kind)
		require.GreaterOrEqual(t, done.Load(), each, kind)
	}
}

func churnTopics(ctx context.Context, admin *kadm.Client, n int) (err error) {
	const kept = 5
	switch name := fmt.Sprint("churn-", n/3); n % 3 {
	case 0:
		_, err = admin.CreateTopic(ctx, 1, 2, map[string]*string{"retention.ms": new("60000")}, name)
	case 1:
		responses, err := admin.UpdatePartitions(ctx, 2, name)
		if err != nil {
			return err
		}
		return responses.Error()
	default:
		_, err = admin.DeleteTopic(ctx, fmt.Sprint("churn-", n/3-kept))
	}
	return err
}

func churnReplicas(ctx context.Context, admin *kadm.Client, n int) error {
	var request kadm.AlterPartitionAssignmentsReq
	request.Assign("busy", int32(n%4), [][]int32{{1}, {2, 1}, {2}}[n/4%3])
	responses, err := admin.AlterPartitionAssignments(ctx, request)
	if err != nil {
		return err
	}
	return responses.Error()
}

// churnConfigs flips between two values, so that a sample of each side can miss the change in between.
func churnConfigs(ctx context.Context, admin *kadm.Client, n int) error {
	responses, err := admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: "retention.ms", Value: new(fmt.Sprint(60000 + n%2))}}, "busy")
	if err != nil {
		return err
	}
	return responses[0].Err
}

func churnQuotas(ctx context.Context, admin *kadm.Client, n int) error {
	results, err := admin.AlterClientQuotas(ctx, []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: "client-id", Name: new(fmt.Sprint("client ", n%7))}},
		Ops:    []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: float64(1000 + n)}},
	}})
	if err != nil {
		return err
	}
	return results[0].Err
}

func churnACLs(ctx context.Context, admin *kadm.Client, n int) error {
	acl := kadm.NewACLs().Allow(fmt.Sprint("User:u", n%3)).AllowHosts("*").Groups("group").ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpRead)
	if n%6 < 3 {
		results, err := admin.CreateACLs(ctx, acl)
		if err != nil {
			return err
		}
		return results[0].Err
	}
	results, err := admin.DeleteACLs(ctx, acl)
	if err != nil {
		return err
	}
	return results[0].Err
}

func churnCredentials(ctx context.Context, admin *kadm.Client, n int) error {
	upsert := kadm.UpsertSCRAM{User: fmt.Sprint("user", n%5), Mechanism: kadm.ScramSha256, Iterations: 4096, Password: fmt.Sprint("password", n)}
	results, err := admin.AlterUserSCRAMs(ctx, nil, []kadm.UpsertSCRAM{upsert})
	if err != nil {
		return err
	}
	return results.Error()
}

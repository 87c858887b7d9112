//go:build kafka && long

package scenarios

import (
	"context"
	"fmt"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/rehearsal"
	"kraftbridge/testenv"
)

// silence outlasts a heartbeat's wait on a dead socket, which is 30 s.
const silence = 35 * time.Second

func TestTheLeadersHostFails(t *testing.T) {
	c := failing{open(t, rehearsal.Options{ControllerProperties: testenv.Properties{"broker.session.timeout.ms": "9000"}})}
	c.must(t, "dual-write", func(ctx context.Context, t *testing.T) {
		c.mirror(ctx, t)
		require.NoError(t, c.Takeover(ctx))
	})
	c.must(t, "a broker enters KRaft mode, and nothing that would harm it is taken", c.refuseUnfitSettings)
	c.must(t, "traffic", func(ctx context.Context, t *testing.T) { require.NoError(t, c.StartTraffic(ctx)) })
	c.step(t, "its disk hangs", c.hangDisk)
	c.step(t, "it falls silent, and a broker dies", c.silenceLeader)
	c.must(t, "audit", c.audit)
}

type failing struct{ *cluster }

func (c failing) refuseUnfitSettings(ctx context.Context, t *testing.T) {
	_, err := c.admin.CreateTopic(ctx, 1, 3, map[string]*string{"segment.bytes": new("100000")}, "small")
	require.ErrorIs(t, err, kerr.InvalidConfig)
	refusal := func(key, value string) string {
		request := &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeBroker, Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: key, Value: &value}},
		}}}
		response, err := request.RequestWith(ctx, c.client.Broker(2))
		require.NoError(t, err)
		require.Equal(t, kerr.InvalidConfig.Code, response.Resources[0].ErrorCode)
		return *response.Resources[0].ErrorMessage
	}
	require.Contains(t, refusal("log.segment.bytes", "100000"), "moving to Kafka 4.2")
	require.NoError(t, c.Brokers[0].Stop(ctx))
	require.Contains(t, refusal("num.replica.fetchers", "2"), "cannot change for broker 1 while it is down")
	require.NoError(t, c.Configure(ctx, c.Brokers[0], rehearsal.StepKRaft))
	require.NoError(t, c.StartBroker(ctx, c.Brokers[0]))
}

func (c failing) awaitSuccessor(ctx context.Context, t *testing.T, old *rehearsal.Node) {
	start := time.Now()
	_, err := c.AwaitStatus(ctx, rehearsal.HasLeader, func(s rehearsal.Status) error {
		return unless(s.LeaderID != old.ID, "node %d still leads", old.ID)
	})
	require.NoError(t, err)
	t.Logf("another node leads after %v", time.Since(start))
}

// hangDisk needs strace, which holds up each of the leader's syncs.
func (c failing) hangDisk(ctx context.Context, t *testing.T) {
	old, err := c.Leader(ctx)
	require.NoError(t, err)
	tracer, err := c.Env.Start("strace", "strace", "-f", "-p", strconv.Itoa(old.Pid()), "-e", "trace=fdatasync", "-e", "signal=none", "-e", "inject=fdatasync:delay_enter=600s")
	require.NoError(t, err)
	defer tracer.Kill()
	require.NoError(t, tracer.AwaitLog(ctx, "fdatasync("))
	c.awaitSuccessor(ctx, t, old)
	require.NoError(t, old.AwaitLog(ctx, "giving up the lead"))
	out, err := c.Operate(ctx, "status")
	require.NoError(t, err)
	require.Contains(t, out, fmt.Sprintf("node %d: its disk", old.ID))
	require.NoError(t, c.CreateTopic(ctx, "without-that-disk"))
	tracer.Kill()
	require.NoError(t, c.Verify(ctx))
}

func (c failing) silenceLeader(ctx context.Context, t *testing.T) {
	old, err := c.Leader(ctx)
	require.NoError(t, err)
	dead := c.Brokers[2]
	require.NoError(t, old.Signal(syscall.SIGSTOP))
	start, fencedAfter := time.Now(), time.Duration(0)
	dead.Kill()
	c.awaitSuccessor(ctx, t, old)
	for ; time.Since(start) < silence; time.Sleep(250 * time.Millisecond) {
		status, err := c.Status(ctx)
		require.NoError(t, err)
		for _, b := range status.Brokers {
			require.False(t, b.Fenced && b.ID != dead.ID, "broker %d is fenced after %v", b.ID, time.Since(start))
			if b.Fenced && fencedAfter == 0 {
				fencedAfter = time.Since(start)
			}
		}
	}
	require.NotZero(t, fencedAfter, "the dead broker is not fenced")
	t.Logf("the dead broker is fenced after %v", fencedAfter)
	require.NoError(t, old.Signal(syscall.SIGCONT))
	require.NoError(t, c.StartBroker(ctx, dead))
	require.NoError(t, c.AwaitTraffic(ctx))
}

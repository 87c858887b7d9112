//go:build kafka && long

package scenarios

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/rehearsal"
	"kraftbridge/testenv"
)

const (
	// outage outlasts two of a heartbeat's waits on a dead socket.
	outage = 70 * time.Second
	// longestAck is what producers and consumers may notice of it.
	longestAck = 3 * time.Second
)

func TestTheLeadersHostFails(t *testing.T) {
	session := testenv.Properties{"broker.session.timeout.ms": "9000"}
	c := failing{open(t, rehearsal.Options{BrokerProperties: session, ControllerProperties: session})}
	c.must(t, "dual-write", func(ctx context.Context, t *testing.T) {
		c.mirror(ctx, t)
		require.NoError(t, c.Takeover(ctx))
	})
	c.must(t, "a broker enters KRaft mode, and nothing that would harm it is taken", c.refuseUnfitSettings)
	c.must(t, "traffic", func(ctx context.Context, t *testing.T) { require.NoError(t, c.StartTraffic(ctx)) })
	fencings, err := c.Fencings()
	require.NoError(t, err)
	c.step(t, "its disk hangs", c.hangDisk)
	c.step(t, "it falls silent", c.silenceLeader)
	c.must(t, "no broker was fenced, and no client but the admin one waited", func(ctx context.Context, t *testing.T) {
		now, err := c.Fencings()
		require.NoError(t, err)
		require.Equal(t, fencings, now)
		report, err := c.Traffic.Audit(ctx)
		require.NoError(t, err)
		require.NoError(t, report.Err())
		for _, pause := range report.Pauses {
			t.Logf("the longest wait of %s: %v", pause.Client, pause.Duration)
			require.True(t, pause.Duration <= longestAck || pause.Client == "topic admin", pause.Client)
		}
	})
	c.step(t, "it falls silent, and a broker dies", c.fenceTheDead)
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
	_, err := c.AwaitStatus(ctx, rehearsal.LedByOther(old))
	require.NoError(t, err)
	t.Logf("another node leads after %v", time.Since(start))
}

func (c failing) hangDisk(ctx context.Context, t *testing.T) {
	old, err := c.Leader(ctx)
	require.NoError(t, err)
	tracer, err := c.HangDisk(ctx, old)
	require.NoError(t, err)
	defer tracer.Kill()
	end := time.After(outage)
	c.awaitSuccessor(ctx, t, old)
	require.NoError(t, old.AwaitLog(ctx, "giving up the lead"))
	// The successor learns of the disk from the answer to its first heartbeat.
	_, err = c.AwaitStatus(ctx, rehearsal.Alarmed(fmt.Sprint("node ", old.ID), "its disk"))
	require.NoError(t, err)
	out, err := c.Operate(ctx, "status")
	require.Equal(t, 3, exitCode(err))
	require.Contains(t, out, fmt.Sprintf("node %d: its disk", old.ID))
	<-end
	tracer.Kill()
	_, err = c.AwaitStatus(ctx, rehearsal.Calm)
	require.NoError(t, err)
}

func (c failing) silenceLeader(ctx context.Context, t *testing.T) {
	old, err := c.Leader(ctx)
	require.NoError(t, err)
	require.NoError(t, old.Signal(syscall.SIGSTOP))
	end := time.After(outage)
	c.awaitSuccessor(ctx, t, old)
	<-end
	require.NoError(t, old.Signal(syscall.SIGCONT))
	_, err = c.AwaitStatus(ctx, rehearsal.Calm)
	require.NoError(t, err)
}

func (c failing) fenceTheDead(ctx context.Context, t *testing.T) {
	old, err := c.Leader(ctx)
	require.NoError(t, err)
	dead := c.Brokers[2]
	require.NoError(t, old.Signal(syscall.SIGSTOP))
	start := time.Now()
	dead.Kill()
	c.soon(ctx, t, "the dead broker to be fenced", func() error {
		status, err := c.Status(ctx)
		for _, b := range status.Brokers {
			require.False(t, b.Fenced && b.ID != dead.ID, "broker %d is fenced", b.ID)
			if b.Fenced {
				return nil
			}
		}
		return errors.Join(err, errors.New("it is not"))
	})
	t.Logf("the dead broker is fenced after %v", time.Since(start))
	require.NoError(t, old.Signal(syscall.SIGCONT))
	require.NoError(t, c.Verify(ctx))
}

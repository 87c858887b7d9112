//go:build kafka && long

package rehearsal

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/test/realtest"
	zkclient "kraftbridge/internal/zk/client"
	"kraftbridge/testenv"
)

// switching is a lab in mirror whose links can be held up.
type switching struct {
	*Lab
	net    *network
	client *kgo.Client
	// mute is a broker whose AlterPartitions never arrive, until ended is closed.
	mute  atomic.Int32
	ended chan struct{}
}

func TestTheChangeOfControllerHarmsNoBrokerOrNamesIt(t *testing.T) {
	ctx, s := t.Context(), &switching{ended: make(chan struct{})}
	env := realtest.Env(t)
	s.net = newNetwork(env, func(l link, data []byte, reply bool) {
		if !reply && l.to.isNode() && l.from == party(s.mute.Load()) && len(data) > 6 && kmsg.Key(binary.BigEndian.Uint16(data[4:])) == kmsg.AlterPartition {
			<-s.ended
		}
	})
	defer s.net.close()
	defer close(s.ended)
	o := testOptions(t, "3.9.2", "4.2.2")
	o.BrokerProperties = testenv.Properties{"zookeeper.session.timeout.ms": "180000", "broker.session.timeout.ms": "9000"}
	o.ControllerProperties = testenv.Properties{"broker.session.timeout.ms": "9000", "zookeeper.session.timeout.ms": "18000"}
	o.ZooKeeper.Settings, o.prepare = testenv.Properties{"maxSessionTimeout": "180000"}, s.net.wire
	var err error
	s.Lab, err = Open(ctx, env, o)
	require.NoError(t, err)
	require.NoError(t, s.startNodes(ctx))
	s.client, err = s.Client()
	require.NoError(t, err)
	defer s.client.Close()

	_ = t.Run("a busy controller finishes its change", s.busy) &&
		t.Run("one that does not resign is named, and so is a broker that lost a request", s.hung) &&
		t.Run("a broker that proposes no ISR change is named", s.muted)
}

func (s *switching) busy(t *testing.T) {
	for round := range 3 {
		ctx, stop := context.WithCancel(t.Context())
		var load sync.WaitGroup
		for worker := range 2 {
			load.Go(func() {
				admin := kadm.NewClient(s.client)
				for i := 0; ctx.Err() == nil; i++ {
					name := fmt.Sprintf("load-%d-%d-%d", round, worker, i)
					_, _ = admin.CreateTopic(ctx, 20, 3, nil, name) // the takeover may refuse either
					_, _ = admin.DeleteTopic(ctx, name)
				}
			})
		}
		_, err := s.Operate(t.Context(), "takeover", "--wait", transitionWait)
		stop()
		load.Wait()
		require.NoError(t, err)
		require.NoError(t, s.Uninterrupted())
		require.NoError(t, s.Settle(t.Context(), PhaseDualWrite))
		require.NoError(t, s.Rollback(t.Context()))
	}
	require.NoError(t, s.CreateTopic(t.Context(), "afterwards"))
}

func (s *switching) controller(t *testing.T) *Broker {
	var claim struct{ BrokerID int }
	require.NoError(t, withZooKeeper(t.Context(), s.Connect(), nil, func(conn *zkclient.Conn) error {
		nodes, err := conn.Get(t.Context(), "/controller")
		if err != nil {
			return err
		}
		return json.Unmarshal(nodes[0].Data, &claim)
	}))
	return s.Brokers[claim.BrokerID-1]
}

func (s *switching) hung(t *testing.T) {
	ctx, old := t.Context(), s.controller(t)
	other := s.Brokers[old.ID%len(s.Brokers)]
	leader, err := s.Leader(ctx)
	require.NoError(t, err)
	deaf := s.net.cut(func(l link) bool { return l == link{party(old.ID), theZooKeeper} })
	takeover, err := s.Env.Start("takeover", s.migrator(nil, "takeover", "--bootstrap-controller", s.Controllers(), "--wait", transitionWait)...)
	require.NoError(t, err)
	require.NoError(t, takeover.AwaitLog(ctx, fmt.Sprintf("broker %d has yet to resign", old.ID)))

	// The old controller takes the request for more ids, and never answers. A broker gives one up after 30 s, so it is
	// sent late enough to be in flight at the switch.
	require.NoError(t, leader.AwaitLog(ctx, "has not resigned"))
	held := s.net.cut(func(l link) bool { return l.from.isNode() && l.to == party(other.ID) })
	for code := int16(0); code != kerr.CoordinatorLoadInProgress.Code; {
		response, err := kmsg.NewPtrInitProducerIDRequest().RequestWith(ctx, s.client.Broker(other.ID))
		require.NoError(t, err)
		code = response.ErrorCode
	}
	s.net.mend(held)
	require.NoError(t, takeover.Wait(ctx))
	// Forwarding wakes the broker's channel, which then closes its old connection.
	create := &kmsg.CreateTopicsRequest{TimeoutMillis: 10_000, Topics: []kmsg.CreateTopicsRequestTopic{{Topic: "forwarded", NumPartitions: 1, ReplicationFactor: 1}}, ValidateOnly: true}
	_, err = create.RequestWith(ctx, s.client.Broker(other.ID))
	require.NoError(t, err)
	s.net.mend(deaf)

	_, err = s.AwaitStatus(ctx, Alarmed(fmt.Sprint("broker ", old.ID), "had not resigned"), Alarmed(fmt.Sprint("broker ", other.ID), "run out of producer ids"))
	require.NoError(t, err)
	out, err := s.Operate(ctx, "status")
	t.Log(out)
	require.ErrorContains(t, err, "exit status 3")
	out, err = s.Operate(ctx, "rollback")
	require.ErrorContains(t, err, "exit status 3")
	require.Contains(t, out, fmt.Sprintf("broker %d: had not resigned", old.ID))

	require.NoError(t, s.RestartBroker(ctx, old))
	require.NoError(t, s.RestartBroker(ctx, other))
	_, err = s.AwaitStatus(ctx, Calm)
	require.NoError(t, err)
	require.NoError(t, s.Rollback(ctx))
}

func (s *switching) muted(t *testing.T) {
	ctx := t.Context()
	require.NoError(t, s.Transition(ctx, PhaseDualWrite, "takeover"))
	_, err := kadm.NewClient(s.client).CreateTopic(ctx, 3, 3, nil, "led-by-each")
	require.NoError(t, err)
	require.NoError(t, s.AwaitHealthy(ctx))
	s.mute.Store(1)
	follower := s.Brokers[1]
	require.NoError(t, follower.Stop(ctx))
	require.NoError(t, testenv.StartServers(ctx, follower.Server))
	_, err = s.AwaitStatus(ctx, Alarmed("broker 1", "although broker 2 has caught up"))
	require.NoError(t, err)
	require.NoError(t, s.RestartBroker(ctx, s.Brokers[0]))
	_, err = s.AwaitStatus(ctx, Calm)
	require.NoError(t, err)
}

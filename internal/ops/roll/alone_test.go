package roll

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/ops/cluster"
	"kraftbridge/internal/ops/roll/lease"
	"kraftbridge/phases"
)

// grantor is the simulated lease of a quorum of one, which never lapses by itself. The cluster's lock guards it.
type grantor struct {
	holder, who string
	restarted   bool
	err         error
	grants      int
}

func (c *simulated) withLease() *grantor {
	n := &grantor{}
	ask := func(_ context.Context, request api.LeaseRequest) ([]api.Lease, error) {
		c.Lock()
		defer c.Unlock()
		switch mine := n.holder == request.Holder; {
		case n.err != nil:
			return nil, n.err
		case request.Release && mine:
			n.holder, n.who = "", ""
		case !request.Release && !n.restarted && (mine || n.holder == ""):
			n.holder, n.who = request.Holder, request.Who
			n.grants++
			return []api.Lease{{Voters: 1, Granted: true}}, nil
		}
		return []api.Lease{{Voters: 1, Who: n.who, RemainingMs: 7000}}, nil
	}
	c.adjust = func(g *gates) { g.nodes = func() lease.Ask { return ask } }
	return n
}

func TestARollHoldsTheLeaseAndGivesItBack(t *testing.T) {
	t.Parallel()
	c := simulate(t, phases.DualWrite, phases.KRaft)
	n := c.withLease()
	c.onEvent = func(Event) { require.Contains(t, n.who, "roll rollback by ") }
	require.Len(t, c.ends(t, c.options(Rollback), Done, "").Restarts, 3)
	require.Empty(t, n.holder)
}

func TestARollIsRefusedWhileAnotherRenewsTheLease(t *testing.T) {
	t.Parallel()
	c := simulate(t, phases.DualWrite, phases.KRaft)
	n := c.withLease()
	n.holder, n.who = "run", "ann@elsewhere"
	connect := c.adjust
	c.adjust = func(g *gates) { connect(g); g.leaseWait = brief }
	result := c.ends(t, c.options(Rollback), Refused, "(ann@elsewhere)")
	require.Equal(t, "another run or roll of this cluster is running", result.Reason)
	c.ends(t, c.options(ZooKeeper), Refused, "the phase is dual-write")

	n.err = api.Errorf(kerr.ClusterAuthorizationFailed, "denied")
	c.ends(t, c.options(Rollback), Refused, "has Alter there")
	require.Empty(t, c.acts())
}

func TestAnOldLeaseIsWaitedOutAloud(t *testing.T) {
	t.Parallel()
	for says, before := range map[string]grantor{"its lease ends in 7s": {holder: "dead", who: "ann"}, "nodes have restarted": {restarted: true}} {
		t.Run(says, func(t *testing.T) {
			t.Parallel()
			c := simulate(t, phases.DualWrite, phases.ZooKeeper)
			n := c.withLease()
			*n = before
			c.onEvent = func(e Event) {
				if strings.HasPrefix(e.Message, "waiting for the cluster's lease") && strings.Contains(e.Message, says) {
					require.Empty(t, c.acts())
					*n = grantor{}
				}
			}
			c.ends(t, c.options(KRaft), Done, "")
		})
	}
}

func TestTheLeaseIsRenewedInAHookAndOutlastsAnInterruptedRoll(t *testing.T) {
	t.Parallel()
	c := simulate(t, phases.DualWrite, phases.ZooKeeper)
	n, o := c.withLease(), c.options(KRaft)
	o.Hook[2] = `echo "stop $2" >>"$0/acts"; while test -e "$0/hold"; do sleep 0.05; done`
	require.NoError(t, os.WriteFile(filepath.Join(c.dir, "hold"), nil, 0o600))
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	ended := make(chan error, 1)
	go func() {
		_, err := c.run(ctx, t, o)
		ended <- err
	}()
	require.Eventually(t, func() bool {
		c.Lock()
		defer c.Unlock()
		return len(c.acts()) > 0 && n.grants > 1
	}, o.Timeout, 10*time.Millisecond)
	interrupt()
	require.ErrorContains(t, <-ended, "the hook goes on")
	require.NotEmpty(t, n.holder)
}

func TestNoHookBeginsOnALeaseThatIsNotTrusted(t *testing.T) {
	require.ErrorContains(t, (&roller{lease: lease.New(nil, "me", "me")}).mayAct(t.Context()), "lost the cluster's lease")
}

func TestNoLeaseIsTakenWhereNoNodeRuns(t *testing.T) {
	t.Parallel()
	c := simulate(t, phases.HandedOver, phases.ZooKeeper)
	c.withLease().err = errors.New("a stock controller answers")
	c.ends(t, c.options(KRaft), Done, "")

	c = simulate(t, phases.Starting, phases.Unflagged)
	c.brokers[1].release = "2.5-IV0"
	n, warned := c.withLease(), false
	connect := c.adjust
	c.adjust = func(g *gates) {
		connect(g)
		g.status = func(context.Context) (*api.Status, error) { return nil, errors.New("no controller answers") }
	}
	c.onEvent = func(e Event) { warned = warned || strings.Contains(e.Message, "without the lease") }
	require.Len(t, c.ends(t, c.options(Upgrade), Done, "").Restarts, 1)
	require.True(t, warned)
	require.Zero(t, n.grants)
}

func TestOnlyARollWithAQuorumOfItsOwnAsksForTheLease(t *testing.T) {
	quorum := &cluster.Quorum{}
	for cluster, asks := range map[*Cluster]bool{{}: false, {Quorum: quorum}: true, {Quorum: quorum, Leased: true}: false} {
		g, disconnect, err := cluster.connect(Options{Step: Upgrade}, nil)
		require.NoError(t, err)
		require.Equal(t, asks, g.nodes != nil)
		disconnect()
	}
}

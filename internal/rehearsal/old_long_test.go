//go:build kafka && long

package rehearsal

import (
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/test/realtest"
)

func TestRehearsalFromOldClusters(t *testing.T) {
	for name, c := range map[string]struct{ from, protocol string }{
		"2.5.1": {"2.5.1", ""}, "2.8.2": {"2.8.2", ""}, "3.4.1": {"3.4.1", ""}, "3.7.2": {"3.7.2", ""}, "3.9.2 pinned to 2.8": {"3.9.2", "2.8"},
	} {
		t.Run(name, func(t *testing.T) {
			opts := testOptions(t, c.from, "4.2.2")
			opts.Protocol, opts.Via = c.protocol, realtest.Release(t, LastZooKeeperRelease)
			rehearse(t, Plan{Options: opts})
		})
	}
}

// config upgrade promises this until the protocol is raised.
func TestAnUpgradedBrokerReturnsToItsOldBinaries(t *testing.T) {
	opts := testOptions(t, "2.5.1", LastZooKeeperRelease)
	opts.Via = opts.To
	ctx, lab := openLab(t, opts)
	seeds, err := lab.Seed(ctx)
	require.NoError(t, err)
	require.NoError(t, lab.StartTraffic(ctx))
	b := lab.Brokers[0]
	require.NoError(t, lab.Configure(ctx, b, StepUpgrade))
	require.NoError(t, lab.RestartBroker(ctx, b))
	require.Equal(t, opts.Via, b.Release)

	b.Release = opts.From
	require.NoError(t, lab.RestartBroker(ctx, b))
	for _, g := range seeds.Guarantees() {
		require.NoError(t, lab.Await(ctx, g.Name, func() error { return g.Holds(ctx) }))
	}
	report, err := lab.Traffic.Audit(ctx)
	require.NoError(t, err)
	require.NoError(t, report.Err())
}

package node

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/bridge/api"
)

func TestALeaseHasOneHolderUntilItLapsesOrIsReleased(t *testing.T) {
	var l lease
	t0 := time.Now()
	a, b := api.LeaseRequest{Holder: "a", Who: "ann"}, api.LeaseRequest{Holder: "b", Who: "bob", Renew: true}
	require.True(t, l.ask(a, t0).Granted)
	require.Equal(t, api.Lease{Who: "ann", RemainingMs: 1000}, l.ask(b, t0.Add(api.LeaseTerm-time.Second)))
	require.True(t, l.ask(a, t0.Add(time.Second)).Granted)
	require.False(t, l.ask(b, t0.Add(api.LeaseTerm)).Granted, "it was renewed")

	later := t0.Add(2 * api.LeaseTerm)
	require.True(t, l.ask(b, later).Granted)
	l.ask(api.LeaseRequest{Holder: "a", Release: true}, later)
	require.False(t, l.ask(a, later).Granted, "only the holder releases it")
	l.ask(api.LeaseRequest{Holder: "b", Release: true}, later)
	require.True(t, l.ask(a, later).Granted)
}

func TestARestartedNodeGrantsOnlyRenewalsForATerm(t *testing.T) {
	t0, fresh := time.Now(), api.LeaseRequest{Holder: "a", Who: "ann"}
	var l, idle lease
	l.restarted(t0)
	require.False(t, l.ask(fresh, t0).Granted)
	require.True(t, l.ask(api.LeaseRequest{Holder: "b", Who: "bob", Renew: true}, t0).Granted)
	idle.restarted(t0)
	require.True(t, idle.ask(fresh, t0.Add(api.LeaseTerm)).Granted)
}

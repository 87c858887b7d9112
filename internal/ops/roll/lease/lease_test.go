package lease

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/bridge/api"
)

func TestALeaseTakesAMajorityOfDistinctNodes(t *testing.T) {
	yes := func(id int32) api.Lease { return api.Lease{NodeID: id, Voters: 3, Granted: true} }
	held, restarted := api.Lease{Voters: 3, Who: "ann", RemainingMs: 1200}, api.Lease{Voters: 3}
	require.NoError(t, tally([]api.Lease{held, yes(1), yes(2)}, errors.New("one is down")))
	require.ErrorContains(t, tally([]api.Lease{yes(1), yes(1)}, errors.New("two are down")), "two are down")
	require.ErrorContains(t, tally([]api.Lease{restarted, held, yes(1)}, nil), "(ann); let it finish, or interrupt it. If it has died, its lease ends in 2s")
	require.ErrorIs(t, tally([]api.Lease{held, restarted}, nil), ErrHeld)
	require.NotErrorIs(t, tally([]api.Lease{restarted, restarted, yes(1)}, nil), ErrHeld, "that is worth waiting for")
}

func TestALeaseThatIsNotRenewedEndsTheWork(t *testing.T) {
	var renewals []bool
	l := &Lease{}
	l.ask = func(_ context.Context, request api.LeaseRequest) ([]api.Lease, error) {
		switch renewals = append(renewals, request.Renew); len(renewals) {
		case 1:
			return []api.Lease{{Voters: 1, Granted: true}}, nil
		case 3:
			l.renewed = l.renewed.Add(-trust)
		}
		return nil, errors.New("no answer")
	}
	require.NoError(t, l.Take(t.Context()))
	require.ErrorContains(t, l.Keep(t.Context(), time.Millisecond), "lost its lease")
	require.Equal(t, []bool{false, true, true}, renewals, "one miss is forgiven")
}

func TestTheHolderIsNamedAsWrittenAndHarmlessly(t *testing.T) {
	t.Setenv("SUDO_USER", "CORP\\ann\n")
	require.ErrorContains(t, tally([]api.Lease{{Voters: 1, Who: WhoAmI()}}, nil), `(CORP\ann\n@`)
	require.ErrorContains(t, tally([]api.Lease{{Voters: 1, Who: "\x1b[2J"}}, nil), `(\x1b[2J)`)
}

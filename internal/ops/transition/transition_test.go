package transition

import (
	"context"
	"encoding/json"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/transport"
	"kraftbridge/internal/kafka/wire"
	"kraftbridge/internal/ops/cluster"
	"kraftbridge/internal/test/wiretest"
	"kraftbridge/phases"
)

type script func(api.Request) api.Response

// simulated returns the address of a node that follows a script.
func simulated(t *testing.T, answer script) string {
	return serve(t, func(conn net.Conn) { converse(conn, answer) })
}

// serve returns the address of a listener.
func serve(t *testing.T, handle func(net.Conn)) string {
	return wiretest.Listen(t, handle).Addr().String()
}

// converse answers as a node that follows a script, or with none, as a stock controller.
func converse(conn net.Conn, answer script) { converseAs(conn, answer, false) }

// converseAs can also be another cluster's stock controller.
func converseAs(conn net.Conn, answer script, foreign bool) {
	served := wire.KeyOperator
	if answer == nil {
		served = int16(kmsg.FetchSnapshot)
	}
	wiretest.Converse(conn, func(header wire.Header, body []byte) kmsg.Response {
		var response kmsg.Response = &kmsg.ApiVersionsResponse{Version: header.Version, ApiKeys: []kmsg.ApiVersionsResponseApiKey{{ApiKey: served}}}
		if header.Key == kmsg.Fetch.Int16() && foreign {
			response = &kmsg.FetchResponse{Version: header.Version, ErrorCode: kerr.InconsistentClusterID.Code}
		}
		if request := (api.Request{}); header.Key == wire.KeyOperator && json.Unmarshal(body, &request) == nil {
			body, _ = json.Marshal(answer(request))
			response = &wire.RawResponse{APIKey: header.Key, Body: body}
		}
		return response
	})
}

// leaderSays is a leader's answer, with a plan that passes unless there are problems.
func leaderSays(phase phases.Phase, problems ...problem.Problem) api.Response {
	status, plan := api.NewStatus(phase, "cluster"), &phases.Plan{}
	status.NodeID, status.LeaderID = 1, 1
	if len(problems) > 0 {
		plan.Checks = []phases.Check{{Result: phases.Failed, Problems: problems}}
	}
	return api.Response{Status: status, Plan: plan}
}

func run(t *testing.T, transition phases.Transition, addresses ...string) (*Outcome, error) {
	dialer, err := transport.CommandDialer(props.FromMap("none", nil))
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	quorum := &cluster.Quorum{Dialer: dialer, Addresses: addresses}
	return Bridge{quorum}.Run(ctx, transition, Options{Checked: func(*Outcome) error { return nil }, Progress: func(string) {}})
}

// untilBegun answers with before up to and including the first begin, and with after from then on.
func untilBegun(before, after api.Response) script {
	var begun atomic.Bool
	return func(request api.Request) api.Response {
		if begun.Load() {
			return after
		}
		begun.Store(request.Op == api.OpBegin)
		return before
	}
}

func TestATakeoverThatLosesItsClaimWhileAdoptingFails(t *testing.T) {
	after := leaderSays(phases.DualWrite)
	after.Status.Failure = "takeover: a broker has become the controller"
	_, err := run(t, phases.Takeover, simulated(t, untilBegun(leaderSays(phases.Mirror), after)))
	require.ErrorContains(t, err, "a broker has become the controller")
}

func TestAHandoverThatALaterLeaderRefusesFails(t *testing.T) {
	after := leaderSays(phases.DualWrite, problem.Problem{Message: "a broker is the controller"})
	_, err := run(t, phases.Handover, simulated(t, untilBegun(leaderSays(phases.DualWrite), after)))
	require.ErrorContains(t, err, "the handover was given up")
}

func TestARerunOfTheHandoverWaitsOutTheGapBeforeStockStarts(t *testing.T) {
	var started atomic.Bool
	address := serve(t, func(conn net.Conn) {
		if started.Load() {
			converse(conn, nil)
		} else {
			conn.Close()
		}
	})
	_, err := run(t, phases.Handover, address)
	require.ErrorContains(t, err, "start the stock controllers or wait for them", "without --wait")

	dialer, err := transport.CommandDialer(nil)
	require.NoError(t, err)
	outcome, err := Bridge{&cluster.Quorum{Dialer: dialer, Addresses: []string{address}}}.Run(t.Context(), phases.Handover, Options{
		Wait: time.Minute, Checked: func(*Outcome) error { return nil }, Progress: func(string) { started.Store(true) },
	})
	require.NoError(t, err)
	require.True(t, outcome.Done)
}

func TestARerunOfTheHandoverOutlastsNodesThatLeaveWhileItAsks(t *testing.T) {
	const silentCalls = 3
	dialer, err := transport.CommandDialer(nil)
	require.NoError(t, err)
	for name, first := range map[string]script{
		"a node": func(api.Request) api.Response { return leaderSays(phases.HandedOver) },
		"stock":  nil,
	} {
		t.Run(name, func(t *testing.T) {
			var calls atomic.Int32
			address := serve(t, func(conn net.Conn) {
				switch call := calls.Add(1); {
				case call == 1:
					converse(conn, first)
				case call <= 1+silentCalls:
					conn.Close()
				default:
					converse(conn, nil)
				}
			})
			outcome, err := Bridge{&cluster.Quorum{Dialer: dialer, Addresses: []string{address}}}.Run(t.Context(), phases.Handover, Options{
				Wait: time.Minute, Checked: func(*Outcome) error { return nil }, Progress: func(string) {},
			})
			require.NoError(t, err)
			require.True(t, outcome.Done)
			require.Greater(t, calls.Load(), int32(1+silentCalls))
		})
	}
}

func TestARollbackEndsWithWhatTheOperatorMustStillDo(t *testing.T) {
	after := leaderSays(phases.Mirror)
	after.Status.ZooKeeperController = 1
	after.Status.Alarm(problem.Problem{Subject: "broker 2", Message: "was interrupted", Remedy: "restart it"})
	before := leaderSays(phases.DualWrite)
	before.Plan.Transition = phases.Rollback
	outcome, err := run(t, phases.Rollback, simulated(t, untilBegun(before, after)))
	require.NoError(t, err)
	require.Equal(t, []string{"broker 2: was interrupted; restart it"}, outcome.Notes)
}

func TestAddressesOfTwoClustersAreRefusedWhicheverAnswersFirst(t *testing.T) {
	node := func(clusterID string, delay time.Duration) string {
		return simulated(t, func(api.Request) api.Response {
			time.Sleep(delay)
			response := leaderSays(phases.Mirror)
			response.Status.ClusterID = clusterID
			return response
		})
	}
	dialer, err := transport.CommandDialer(nil)
	require.NoError(t, err)
	ours, stock := node("ours", 0), serve(t, func(conn net.Conn) { converseAs(conn, nil, true) })
	for name, q := range map[string]*cluster.Quorum{
		"a slower quorum":   {Addresses: []string{ours, node("theirs", 100*time.Millisecond)}},
		"stock controllers": {Addresses: []string{ours, stock}},
		"ZooKeeper":         {Addresses: []string{ours}, ClusterID: "theirs", Of: "ZooKeeper"},
	} {
		q.Dialer = dialer
		_, err := q.Status(t.Context(), nil)
		require.ErrorAs(t, err, new(cluster.OtherCluster), name)
		_, err = Bridge{q}.Run(t.Context(), phases.Takeover, Options{})
		require.ErrorAs(t, err, new(cluster.OtherCluster), name)
	}
}

package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/bridge/api/apiclient"
	"kraftbridge/internal/kafka/transport"
	"kraftbridge/phases"
	"kraftbridge/testenv"
)

func (r *run) bridgeStages() []stage {
	only := func(extra Extra, do func(context.Context) error) []stage {
		if !slices.Contains(r.Extras, extra) {
			return nil
		}
		return []stage{{string(extra), do}}
	}
	return slices.Concat(
		[]stage{{"plan", r.measurePlan}}, only(Latency, r.measureLatency),
		[]stage{{"copy", r.measureCopy}, {"takeover", r.bridgeTakeover}, {"small changes", r.measureSmallChange}},
		only(Verifier, r.measureVerifier), only(Endurance, r.measureEndurance),
		[]stage{{"failover", r.measureFailover}, {"shutdown", r.measureShutdown}, {"count", r.checkBridge}},
		only(Handover, r.measureHandover), only(Stock, r.measureStockStart))
}

// command times one run of migrator.
func (r *run) command(ctx context.Context, args ...string) (time.Duration, error) {
	start := time.Now()
	_, err := r.env.Run(ctx, "migrator "+args[0], append([]string{r.Migrator}, args...)...)
	return time.Since(start), err
}

func (r *run) transition(ctx context.Context, args ...string) (time.Duration, error) {
	return r.command(ctx, append(args, "--bootstrap-controller", strings.Join(r.addresses(), ","), "--wait", "1m")...)
}

func (r *run) plan(ctx context.Context, measure Measure, zooKeeper string) error {
	took, err := r.command(ctx, "plan", "--zookeeper", zooKeeper)
	r.record(measure, took.Seconds())
	return err
}

func (r *run) measurePlan(ctx context.Context) error {
	return r.plan(ctx, planTime, r.zooKeeper.server.Addr)
}

func (r *run) serve(n *testenv.Server) error {
	n.Properties["bridge.metadata.version"] = "3.9"
	n.Properties["bridge.trial.timeout.ms"] = "0" // the trial precedes the gap
	file, err := n.WriteConfig()
	if err == nil {
		n.Process, err = r.env.Start(fmt.Sprint("node-", n.ID), r.Migrator, "serve", "--config", file)
	}
	return err
}

// awaitStatus waits until the leader's status is as wanted.
func (r *run) awaitStatus(ctx context.Context, what string, wanted func(*api.Status) bool) (status *api.Status, err error) {
	dialer, err := transport.CommandDialer(nil)
	if err != nil {
		return nil, err
	}
	err = r.await(ctx, what, func() error {
		for _, n := range r.running() {
			response, err := apiclient.Call(ctx, dialer, n.Addr, api.Request{Op: api.OpStatus})
			if status = response.Status; err != nil || status.NodeID != status.LeaderID {
				continue
			}
			if wanted(status) {
				return nil
			}
			return fmt.Errorf("the phase is %s, the lag %d, and it waits for %q", status.Phase, status.Lag, status.Waiting)
		}
		return errors.New("no leader answers")
	})
	return status, err
}

// measureCopy includes the processes' start and their election.
func (r *run) measureCopy(ctx context.Context) error {
	start := time.Now()
	for _, n := range r.nodes {
		if err := r.serve(n); err != nil {
			return err
		}
	}
	_, err := r.awaitStatus(ctx, "the first copy", func(s *api.Status) bool { return s.Phase == phases.Mirror })
	r.record(copyTime, time.Since(start).Seconds())
	return err
}

func (r *run) bridgeTakeover(ctx context.Context) error {
	churned := r.startChurn(ctx)
	r.startBrokers(ctx, true)
	if err := r.awaitBrokers(ctx, "the registrations", r.brokers, func(b *broker) bool { return b.active }); err != nil {
		return err
	}
	took, err := r.transition(ctx, "takeover")
	if err != nil {
		return err
	}
	r.record(takeoverCommand, took.Seconds())
	return r.measureTakeover(ctx, churned)
}

// checkBridge fails a run whose figures came at the price of an invariant.
func (r *run) checkBridge(ctx context.Context) error {
	if early := r.measures[shutdownTold] - r.measures[shutdownGranted]; early > 0 {
		return fmt.Errorf("the shutdown was granted %.3f s before the new leaders were told", early)
	}
	status, err := r.awaitStatus(ctx, "a comparison", func(s *api.Status) bool { return s.Verifier.Compared && s.Lag == 0 })
	if err != nil {
		return err
	}
	if status.Verifier.Divergent > 0 {
		return fmt.Errorf("the stores have diverged: %s", status.Verifier.Differences[0])
	}
	return r.countUpsets(ctx)
}

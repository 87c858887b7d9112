package migration

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"kraftbridge/internal/bridgeapi"
	"kraftbridge/internal/bridgeclient"
	"kraftbridge/internal/sleep"
	"kraftbridge/internal/transport"
)

const (
	leaseRenewal = 2 * time.Second
	leaseTimeout = 3 * time.Second
	// leaseTrust is how long after a renewal the lease is acted on. The rest of its term is for what was begun to show.
	leaseTrust = bridgeapi.LeaseTerm / 2
)

// errLeased is wrapped by the error that names another run.
var errLeased = errors.New("another run is driving this cluster")

// lease keeps out a run from another state directory or host, for as long as the bridge runs.
type lease struct {
	// ask sends a request to every node, and returns their answers.
	ask         func(context.Context, bridgeapi.LeaseRequest) ([]bridgeapi.Lease, error)
	holder, who string

	mu      sync.Mutex
	renewed time.Time // when a majority was last asked with success
}

func askNodes(dialer *transport.Dialer, addresses []string, clusterID string) func(context.Context, bridgeapi.LeaseRequest) ([]bridgeapi.Lease, error) {
	return func(ctx context.Context, request bridgeapi.LeaseRequest) (answers []bridgeapi.Lease, _ error) {
		ctx, cancel := context.WithTimeout(ctx, leaseTimeout)
		defer cancel()
		responses, errs := make([]bridgeapi.Response, len(addresses)), make([]error, len(addresses))
		var calls sync.WaitGroup
		for i, address := range addresses {
			calls.Go(func() {
				responses[i], errs[i] = bridgeclient.Call(ctx, dialer, address, bridgeapi.Request{Op: bridgeapi.OpLease, ClusterID: clusterID, Lease: &request})
			})
		}
		calls.Wait()
		for _, response := range responses {
			if response.Lease != nil {
				answers = append(answers, *response.Lease)
			}
		}
		return answers, errors.Join(errs...)
	}
}

// tally says why the answers are not a majority's grant, or nil. A node that has two addresses counts once.
func tally(answers []bridgeapi.Lease, silence error) error {
	granted := map[int32]bool{}
	var refusal *bridgeapi.Lease
	for _, answer := range answers {
		if answer.Granted {
			granted[answer.NodeID] = true
		} else if refusal == nil || refusal.Who == "" {
			refusal = &answer
		}
		if len(granted) > answer.Voters/2 {
			return nil
		}
	}
	if refusal == nil {
		return errors.Join(errors.New("too few nodes grant the lease"), silence)
	}
	remaining := (time.Duration(refusal.RemainingMs)*time.Millisecond + time.Second - 1).Truncate(time.Second)
	if refusal.Who == "" {
		return fmt.Errorf("nodes have restarted, and grant no new lease for their first %s", bridgeapi.LeaseTerm)
	}
	return fmt.Errorf("%w (%s); let it finish, or interrupt it. If it has died, its lease ends in %s", errLeased, printable(refusal.Who), remaining)
}

// take asks for the lease or renews it.
func (l *lease) take(ctx context.Context) error {
	asked := time.Now()
	if err := tally(l.ask(ctx, bridgeapi.LeaseRequest{Holder: l.holder, Who: l.who, Renew: l.trusted()})); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.renewed = asked
	return nil
}

// trusted also asks the wall clock, since the monotonic one stands still while a laptop sleeps.
func (l *lease) trusted() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return max(time.Since(l.renewed), time.Since(l.renewed.Round(0))) < leaseTrust
}

// keep renews the lease until ctx ends, or until it can be trusted no longer, which it returns.
func (l *lease) keep(ctx context.Context, every time.Duration) error {
	for sleep.For(ctx, every) == nil {
		lapsed := !l.trusted()
		if err := l.take(ctx); lapsed || err != nil && !l.trusted() {
			return errors.Join(errors.New("this run has lost its lease, and stops so that two cannot act at once"), err)
		}
	}
	return nil
}

// release also gives back the votes of a minority. A node that misses it lets the lease lapse.
func (l *lease) release(ctx context.Context) {
	_, _ = l.ask(context.WithoutCancel(ctx), bridgeapi.LeaseRequest{Holder: l.holder, Who: l.who, Release: true})
}

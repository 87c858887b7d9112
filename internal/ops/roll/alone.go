package roll

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/base/statefile"
	"kraftbridge/internal/ops/roll/lease"
	"kraftbridge/phases"
)

// leaseSlack is for a renewal that was under way when its sender died.
const leaseSlack = 5 * time.Second

// alone does the work once no other roll or run of this cluster acts, and no hook that a dead one left behind.
func (r *roller) alone(ctx context.Context, work func(context.Context) error) error {
	lock, err := statefile.Lock(r.state.rollLock())
	if errors.Is(err, statefile.ErrLocked) {
		return &Trouble{"another roll of this cluster is running", heldLock(r.state.rollLock(), "let that roll end, or stop it")}
	} else if err != nil {
		return err
	}
	defer statefile.Unlock(lock) //nolint:errcheck // the process's end unlocks too
	if err := r.takeLease(ctx); err != nil {
		return err
	}
	if r.lease != nil {
		var letGo func()
		ctx, letGo = r.keepLease(ctx)
		defer letGo()
	}
	err = r.await(ctx, -1, "the hook of an earlier roll to end", r.options.Timeout, func() (_ []problem.Problem, err error) {
		if r.hook.lock, err = statefile.Lock(r.state.hookLock()); errors.Is(err, statefile.ErrLocked) {
			return heldLock(r.state.hookLock(), "see "+r.state.hookLogs()), nil
		}
		return nil, err
	})
	if err != nil {
		return err
	}
	defer r.hook.lock.Close() // never unlocked: a hook that still runs keeps it
	return work(ctx)
}

func heldLock(path, remedy string) []problem.Problem {
	return []problem.Problem{problem.Of("the lock "+path, "is held", remedy)}
}

// keepLease renews it until letGo. The context ends if it is lost.
func (r *roller) keepLease(ctx context.Context) (_ context.Context, letGo func()) {
	ctx, lose := context.WithCancelCause(ctx)
	var keeping sync.WaitGroup
	keeping.Go(func() {
		if err := r.lease.Keep(ctx, lease.Renewal); err != nil {
			lose(leaseLost(err.Error()))
		}
	})
	return ctx, func() {
		lose(nil)
		keeping.Wait()
		// With a broker in hand a hook may still be at work, and a roll from elsewhere could not know.
		if !r.state.hasJournal() {
			r.lease.Release(ctx)
		}
	}
}

// takeLease waits out the lease of a process that has died, and refuses one that is being renewed.
func (r *roller) takeLease(ctx context.Context) error {
	if r.nodes == nil {
		return nil
	}
	if _, _, err := r.survey(ctx); err != nil { // a wrong step need not wait to be refused
		return err
	}
	ask := r.nodes()
	holder, who := rand.Text(), fmt.Sprintf("roll %s by %s", r.step, lease.WhoAmI())
	var heldSince time.Time
	return r.await(ctx, -1, "the cluster's lease", max(r.options.Timeout, r.leaseWait), func() ([]problem.Problem, error) {
		if granting, err := r.granting(ctx); !granting {
			return nil, err
		}
		l := lease.New(ask, holder, who)
		err := l.Take(ctx)
		if err == nil {
			r.lease = l
			return nil, nil
		}
		l.Release(ctx) // a minority's votes could keep every rival from a majority
		switch held := errors.Is(err, lease.ErrHeld); {
		case errors.Is(err, kerr.ClusterAuthorizationFailed), errors.Is(err, kerr.InconsistentClusterID):
			return nil, &Trouble{"the nodes refuse this roll the lease", clusterProblem(err.Error(), "give this cluster's controllers, and a principal that has Alter there")}
		case held && heldSince.IsZero():
			heldSince = time.Now()
		case held && time.Since(heldSince) >= r.leaseWait:
			return nil, &Trouble{"another run or roll of this cluster is running", clusterProblem(err.Error(), "")}
		}
		return nil, err
	})
}

// granting reports whether there are nodes to grant a lease. An upgrade may come before their first start.
func (r *roller) granting(ctx context.Context) (bool, error) {
	switch status, err := r.status(ctx); {
	case err == nil:
		return status.Phase != phases.HandedOver && status.Phase != phases.Decommissioned, nil
	case r.step.NeedsQuorum() || ctx.Err() != nil:
		return false, err
	default:
		r.sayf(Warning, -1, "going on without the lease, so nothing keeps out a roll from another host: %v", err)
		return false, nil
	}
}

// mayAct is the last check before a hook, which nothing calls back. A process that was suspended may get here
// before its next renewal has failed.
func (r *roller) mayAct(ctx context.Context) error {
	if ctx.Err() == nil && r.lease != nil && !r.lease.Trusted() {
		return leaseLost("the lease was not renewed in time")
	}
	return context.Cause(ctx)
}

func leaseLost(why string) *Trouble {
	return &Trouble{"it has lost the cluster's lease", clusterProblem(why, "see that a majority of the nodes runs; a hook that has begun goes on, and the next roll waits for it")}
}

// Package lease is the right to restart a cluster's brokers, which a majority of the bridge's nodes grants to one
// process at a time.
package lease

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"sync"
	"time"
	"unicode"

	"kraftbridge/internal/base/text"
	"kraftbridge/internal/base/wait"
	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/bridge/api/apiclient"
	"kraftbridge/internal/kafka/transport"
)

const (
	// Renewal is the time between two renewals.
	Renewal    = 2 * time.Second
	askTimeout = 3 * time.Second
	// trust is how long after a renewal the lease is acted on. The rest of its term is for what was begun to show.
	trust = api.LeaseTerm / 2

	maxWhoBytes = 200
)

// ErrHeld is wrapped by the error that names another holder.
var ErrHeld = errors.New("another run is driving this cluster")

// Ask sends a request to every node, and returns their answers.
type Ask func(context.Context, api.LeaseRequest) ([]api.Lease, error)

// Lease keeps out a run or a roll from another state directory or host, for as long as the bridge runs.
type Lease struct {
	ask         Ask
	holder, who string

	mu      sync.Mutex
	renewed time.Time // when a majority was last asked with success
}

// New returns a lease that is yet to be taken. holder tells its owner from any other, and who describes it to people.
func New(ask Ask, holder, who string) *Lease { return &Lease{ask: ask, holder: holder, who: who} }

// Nodes asks the nodes at the addresses.
func Nodes(dialer *transport.Dialer, addresses []string, clusterID string) Ask {
	return func(ctx context.Context, request api.LeaseRequest) (answers []api.Lease, _ error) {
		ctx, cancel := context.WithTimeout(ctx, askTimeout)
		defer cancel()
		responses, errs := make([]api.Response, len(addresses)), make([]error, len(addresses))
		var calls sync.WaitGroup
		for i, address := range addresses {
			calls.Go(func() {
				responses[i], errs[i] = apiclient.Call(ctx, dialer, address, api.Request{Op: api.OpLease, ClusterID: clusterID, Lease: &request})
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
func tally(answers []api.Lease, silence error) error {
	granted := map[int32]bool{}
	var refusal *api.Lease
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
		return fmt.Errorf("nodes have restarted, and grant no new lease for their first %s", api.LeaseTerm)
	}
	return fmt.Errorf("%w (%s); let it finish, or interrupt it. If it has died, its lease ends in %s", ErrHeld, text.Escape(refusal.Who, unicode.IsPrint), remaining)
}

// Take asks for the lease or renews it.
func (l *Lease) Take(ctx context.Context) error {
	asked := time.Now()
	if err := tally(l.ask(ctx, api.LeaseRequest{Holder: l.holder, Who: l.who, Renew: l.Trusted()})); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.renewed = asked
	return nil
}

// Trusted reports whether the lease may be acted on. It also asks the wall clock, since the monotonic one stands
// still while a laptop sleeps.
func (l *Lease) Trusted() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return max(time.Since(l.renewed), time.Since(l.renewed.Round(0))) < trust
}

// Keep renews the lease until ctx ends, or until it can be trusted no longer, which it returns. It sees each renewal
// through, since one that was left under way could undo a release.
func (l *Lease) Keep(ctx context.Context, every time.Duration) error {
	for wait.For(ctx, every) == nil {
		lapsed := !l.Trusted()
		if err := l.Take(context.WithoutCancel(ctx)); lapsed || err != nil && !l.Trusted() {
			return errors.Join(errors.New("this command has lost its lease, and stops so that two cannot act at once"), err)
		}
	}
	return nil
}

// Release also gives back the votes of a minority. A node that misses it lets the lease lapse.
func (l *Lease) Release(ctx context.Context) {
	_, _ = l.ask(context.WithoutCancel(ctx), api.LeaseRequest{Holder: l.holder, Who: l.who, Release: true})
}

// WhoAmI names this process, and the person behind sudo, if there is one.
func WhoAmI() string {
	name := "uid " + strconv.Itoa(os.Getuid())
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	host, _ := os.Hostname()
	who := text.Escape(cmp.Or(os.Getenv("SUDO_USER"), name)+"@"+host, unicode.IsPrint)
	return fmt.Sprintf("%s, pid %d", who[:min(len(who), maxWhoBytes)], os.Getpid())
}

// Hold does the work under a lease of its own. It waits out that of a process that has died.
func Hold(ctx context.Context, ask Ask, what string, progress func(string), work func(context.Context) error) error {
	l := New(ask, rand.Text(), what+" by "+WhoAmI())
	defer l.Release(ctx)
	waiting := wait.Options{Patience: api.LeaseTerm + 2*Renewal, Every: Renewal / 4, Progress: func(string) { progress("waiting: another command has the lease") }}
	if err := wait.Retry(ctx, waiting, func() (bool, error) { err := l.Take(ctx); return err != nil, err }); err != nil {
		return err
	}
	ctx, lose := context.WithCancelCause(ctx)
	var keeping sync.WaitGroup
	keeping.Go(func() { lose(l.Keep(ctx, Renewal)) })
	defer keeping.Wait()
	defer lose(nil)
	return work(ctx)
}

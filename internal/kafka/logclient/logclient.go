// Package logclient reads the committed metadata log of a quorum, the bridge's
// or stock Kafka's, with the Fetch requests that a broker would send. It never
// names itself as a replica, so the leader does not count on it.
package logclient

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/base/wait"
	"kraftbridge/internal/kafka/admin"
	"kraftbridge/internal/kafka/transport"
	"kraftbridge/internal/kafka/wire"
	"kraftbridge/kraftwriter"
	"kraftbridge/metadata"
)

const (
	requestTimeout = 30 * time.Second
	// leaderWait is how long a quorum that answers may go without a leader.
	leaderWait = 15 * time.Second
	retryPause = 200 * time.Millisecond
)

// ErrOtherCluster marks a quorum whose cluster id is not the one given to [Follower.Expect].
var ErrOtherCluster = errors.New("the controllers belong to another cluster")

// errNoLeader marks an answer from a node that cannot serve the log just now.
var errNoLeader = errors.New("not the leader")

// Read returns the log up to the high watermark. Its ClusterID is empty if the
// controllers do not tell it, as stock ones do not below metadata version 3.7;
// [Follower.Expect] can still check one.
func Read(ctx context.Context, dialer *transport.Dialer, addresses []string) (*kraftwriter.Log, error) {
	follower := Follow(dialer, addresses)
	defer follower.Close()
	log, _, err := follower.CatchUp(ctx)
	return log, err
}

// Follower keeps up with a log. One goroutine uses it.
type Follower struct {
	dialer    *transport.Dialer
	addresses []string // those given, then the leaders that they named
	clusterID string

	client      admin.Client // to the node that last served the log, or nil
	hangUp      func()
	leaderEpoch int32
	replayer    *kraftwriter.Replayer
	image       *metadata.Image // what CatchUp last returned
	restarted   bool            // replayer does not descend from image
}

// Follow returns a Follower that has not connected yet.
func Follow(dialer *transport.Dialer, addresses []string) *Follower {
	f := &Follower{dialer: dialer, addresses: slices.Clone(addresses), image: metadata.Empty()}
	f.restart(metadata.Empty(), kraftwriter.SnapshotID{})
	return f
}

// Expect makes later calls fail with ErrOtherCluster unless the quorum has that cluster id.
func (f *Follower) Expect(clusterID string) { f.clusterID = clusterID }

// Close hangs up. A later CatchUp connects again.
func (f *Follower) Close() {
	if f.client != nil {
		f.hangUp()
		f.client = nil
	}
}

// CatchUp reads at least all that the leader had committed before the call. It returns the
// log and the keys that may have changed since the last call that succeeded. A leader that
// was deposed and does not know it yet gives a log that is committed, but stale.
func (f *Follower) CatchUp(ctx context.Context) (*kraftwriter.Log, metadata.Keys, error) {
	if err := f.awaitLeader(ctx); err != nil {
		return nil, nil, fmt.Errorf("read the metadata log: %w", err)
	}
	delta := f.replayer.Delta()
	if f.restarted {
		delta = metadata.Between(f.image, delta.After)
	}
	f.image, f.restarted = delta.After, false
	log := &kraftwriter.Log{ClusterID: f.clusterID, Image: f.image}
	log.EndOffset, log.Epoch = f.replayer.End()
	return log, delta.Keys, nil
}

// awaitLeader starts its clock after the first try, which a long log makes long.
func (f *Follower) awaitLeader(ctx context.Context) error {
	err := f.tryEach(ctx)
	if !errors.Is(err, errNoLeader) {
		return err
	}
	ended := wait.Until(ctx, wait.Options{Patience: leaderWait, Every: retryPause}, func() (string, error) {
		if err = f.tryEach(ctx); errors.Is(err, errNoLeader) {
			return "no leader", nil
		}
		return "", nil
	})
	if ended != nil && ctx.Err() != nil {
		return fmt.Errorf("%w: %w", ctx.Err(), err)
	}
	return err
}

// tryEach reads from the node that last served the log, or else from the first that does.
func (f *Follower) tryEach(ctx context.Context) error {
	if f.client != nil && f.fetchAll(ctx) == nil {
		return nil
	}
	problems := []error{errors.New("no controller serves it")}
	for i := 0; i < len(f.addresses); i++ { // the list may grow meanwhile
		err := f.connect(ctx, f.addresses[i])
		if err == nil {
			err = f.fetchAll(ctx)
		}
		if err == nil {
			return nil
		}
		f.Close()
		if err = fmt.Errorf("%s: %w", f.addresses[i], err); errors.Is(err, ErrOtherCluster) || errors.Is(err, metadata.ErrUnknownRecord) || ctx.Err() != nil {
			return err
		}
		problems = append(problems, err)
	}
	return errors.Join(problems...)
}

func (f *Follower) connect(ctx context.Context, address string) (err error) {
	f.Close()
	if f.client, f.hangUp, err = admin.Dial(ctx, f.dialer, address, requestTimeout); err != nil {
		return err
	}
	const controllerEndpoints = 2
	request := kmsg.NewPtrDescribeClusterRequest()
	request.EndpointType = controllerEndpoints
	cluster, err := admin.Ask[*kmsg.DescribeClusterResponse](ctx, f.client, request)
	if errors.Is(err, wire.ErrUnsupported) {
		return nil
	} else if err != nil {
		return err
	}
	if cluster.ErrorCode == kerr.MismatchedEndpointType.Code || cluster.ErrorCode == 0 && request.Version == 0 {
		return errors.New("this is a broker's listener, not a controller's")
	}
	if cluster.ErrorCode == 0 && f.clusterID == "" {
		f.clusterID = cluster.ClusterID
	}
	for _, controller := range cluster.Brokers {
		if controller.NodeID == cluster.ControllerID {
			f.learnLeader(controller.Host, controller.Port)
		}
	}
	return nil
}

func (f *Follower) restart(image *metadata.Image, id kraftwriter.SnapshotID) {
	f.replayer, f.restarted = kraftwriter.NewReplayer(image, id), true
}

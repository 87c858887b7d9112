package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/kafka/logclient"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/kraftwriter"
	"kraftbridge/metadata"
	"kraftbridge/phases"
	"kraftbridge/zktree"
)

// Status says where the migration stands. With no bridge running it goes by the
// stock controllers and by the marker in tree, which may be nil.
func (q *Quorum) Status(ctx context.Context, tree zktree.Reader) (status *api.Status, err error) {
	var marker *znode.Marker
	if tree != nil {
		if marker, err = q.ExpectClusterOf(ctx, tree); err != nil {
			return nil, err
		}
	}
	switch s, err := q.Ask(ctx); {
	case err != nil:
		return nil, err
	case s.Status != nil && len(s.Stock) == 0:
		status = s.Status
	case len(s.Stock) == 0 && marker == nil:
		return nil, s.Silence()
	default:
		if status, err = q.withoutBridge(ctx, s, marker); err != nil {
			return nil, err
		}
	}
	status.Judge()
	return status, nil
}

// ExpectClusterOf refuses from now on any controller of another cluster than ZooKeeper's. It returns the marker, if any.
func (q *Quorum) ExpectClusterOf(ctx context.Context, tree zktree.Reader) (*znode.Marker, error) {
	marker, _, err := znode.ReadMarker(ctx, tree)
	if q.Of = "ZooKeeper"; marker != nil {
		q.ClusterID = marker.ClusterID
	} else if err == nil {
		q.ClusterID, err = znode.ClusterID(ctx, tree)
	}
	return marker, err
}

func (q *Quorum) withoutBridge(ctx context.Context, s Answers, marker *znode.Marker) (*api.Status, error) {
	status, image := api.NewStatus(phases.HandedOver, q.ClusterID), metadata.Empty()
	if marker != nil {
		status.Phase = phases.Phase(marker.Phase)
	}
	if len(s.Stock) == 0 {
		status.Waiting = append(status.Waiting, "no controller answers; start them")
	} else if log, err := q.describeStock(ctx, s.Stock, status); err != nil {
		return nil, err
	} else if log != nil {
		image = log.Image
	}
	if status.ClusterID != "" && len(s.Stock) > 1 {
		ctx, cancel := context.WithTimeout(ctx, statusTimeout)
		defer cancel()
		if _, err := q.stockOf(ctx, s.Stock, status.ClusterID, cmp.Or(q.Of, "the first leader"), true); err != nil {
			return nil, err
		}
	}
	status.Describe(phases.Facts{Phase: status.Phase, Brokers: api.BrokerFacts(image, nil)}, image)
	if status.Phase == phases.HandedOver {
		status.NextCommand = "migrator decommission"
	}
	return status, nil
}

// describeStock puts in status what stock controllers say. The log is nil if status says why.
func (q *Quorum) describeStock(ctx context.Context, stock []string, status *api.Status) (*kraftwriter.Log, error) {
	log, leader, err := q.ReadStock(ctx)
	warn := func(message, remedy string) {
		status.Warnings = append(status.Warnings, problem.Of("controllers", message, remedy))
	}
	switch {
	case errors.As(err, new(OtherCluster)):
		return nil, err
	case errors.Is(err, kerr.ClusterAuthorizationFailed):
		return nil, fmt.Errorf("reading the stock controllers' log needs ClusterAction on the cluster: %w", err)
	case errors.Is(err, metadata.ErrUnknownRecord):
		status.LeaderID = leader
		warn("they serve, but their log has records of a newer Kafka, so brokers and topics are not shown", "ask Kafka's own tools for those")
		return nil, nil
	case err != nil:
		if status.Waiting = append(status.Waiting, "the stock controllers are not serving yet: "+err.Error()); leader >= 0 {
			status.Alarm(problem.Of("controllers", fmt.Sprintf("are led by %d, but their log cannot be read: %v", leader, err), ""))
		}
		return nil, nil
	case migrating(log):
		return nil, fmt.Errorf("%s is Apache's own migration controller: give --controller apache and --zookeeper, or set controller=apache", stock[0])
	}
	status.LeaderID, status.EndOffset, status.ClusterID = leader, log.EndOffset, cmp.Or(status.ClusterID, log.ClusterID)
	if status.ClusterID == "" {
		warn("do not tell their cluster id below metadata version 3.7, and Kafka's tools cannot use --bootstrap-controller",
			"add --zookeeper to see it, and give Kafka's tools --bootstrap-server")
	}
	return log, nil
}

func migrating(log *kraftwriter.Log) bool {
	state := log.Image.MigrationState()
	return state == metadata.MigrationPre || state == metadata.MigrationDualWrite
}

// ReadStock reads the log of the stock controllers, which must belong to the expected cluster. Unlike DescribeCluster,
// a fetch checks that at any metadata version.
func (q *Quorum) ReadStock(ctx context.Context) (log *kraftwriter.Log, leader int32, err error) {
	ctx, cancel := context.WithTimeout(ctx, 6*statusTimeout)
	defer cancel()
	leader, err = -1, fmt.Errorf("none of %v has a leader", q.Addresses)
	for _, address := range q.Addresses {
		attempt, cancel := context.WithTimeout(ctx, statusTimeout)
		id, _, failure := logclient.QuorumOf(attempt, q.Dialer, address, q.ClusterID)
		cancel()
		if errors.Is(failure, logclient.ErrOtherCluster) {
			return nil, -1, Mismatch("the controller at "+address, "another", q.Of, q.ClusterID)
		} else if failure != nil {
			err = failure
		} else if leader = id; leader >= 0 {
			log, err = logclient.Read(ctx, q.Dialer, q.Addresses)
			break
		}
	}
	return log, leader, err
}

// Finished says why there may still be a way back to ZooKeeper, or gives nil. Unless broker is -1, it must be running.
func (q *Quorum) Finished(ctx context.Context, clusterID string, broker int32) error {
	q.ClusterID, q.Of = clusterID, "this host's directory"
	switch s, err := q.Ask(ctx); {
	case err != nil:
		return err
	case s.Status != nil:
		return fmt.Errorf("the bridge still runs at %s, in phase %s; hand over first", s.Address, s.Status.Phase)
	case len(s.Stock) == 0:
		return fmt.Errorf("no stock controller answers, so the way back may be open; start them, or give --command-config: %w", errors.Join(s.errs...))
	}
	log, _, err := q.ReadStock(ctx)
	switch {
	case errors.Is(err, metadata.ErrUnknownRecord): // no release that writes one can go back
		return nil
	case err != nil:
		return fmt.Errorf("the stock controllers are not serving: %w", err)
	case migrating(log):
		return errors.New("the controllers are in Apache's migration mode; finalize that first")
	}
	if b := log.Image.Broker(broker); broker >= 0 && (b == nil || b.Fenced || b.IsMigratingZkBroker) {
		return fmt.Errorf("broker %d does not run in KRaft mode; start it first", broker)
	}
	return nil
}

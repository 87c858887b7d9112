package transition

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
	switch s := q.survey(ctx); {
	case s.mixed != nil:
		return nil, s.mixed
	case s.status != nil && len(s.stock) == 0:
		status = s.status
	case len(s.stock) == 0 && marker == nil:
		return nil, s.silence()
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

func (q *Quorum) withoutBridge(ctx context.Context, s survey, marker *znode.Marker) (*api.Status, error) {
	status := api.NewStatus(phases.HandedOver, q.ClusterID)
	if marker != nil {
		status.Phase = phases.Phase(marker.Phase)
	}
	facts, image := phases.Facts{Phase: status.Phase}, metadata.Empty()
	if len(s.stock) == 0 {
		status.Waiting = append(status.Waiting, "no controller answers; start them")
	} else if log, leader, err := q.readStock(ctx); errors.As(err, new(OtherCluster)) {
		return nil, err
	} else if errors.Is(err, metadata.ErrUnknownRecord) {
		status.LeaderID = leader
		status.Warnings = append(status.Warnings, problem.Problem{
			Subject: "controllers", Message: "they serve, but their log has records of a newer Kafka, so brokers and topics are not shown", Remedy: "ask Kafka's own tools for those",
		})
	} else if errors.Is(err, kerr.ClusterAuthorizationFailed) {
		return nil, fmt.Errorf("reading the stock controllers' log needs ClusterAction on the cluster: %w", err)
	} else if err != nil && leader >= 0 {
		status.Alarm(problem.Problem{Subject: "controllers", Message: fmt.Sprintf("are led by %d, but their log cannot be read: %v", leader, err)})
		status.Waiting = append(status.Waiting, "the stock controllers are not serving yet: "+err.Error())
	} else if err != nil {
		status.Waiting = append(status.Waiting, "the stock controllers are not serving yet: "+err.Error())
	} else if log.Image.MigrationState() == metadata.MigrationDualWrite || log.Image.MigrationState() == metadata.MigrationPre {
		return nil, fmt.Errorf("%s is Apache's own migration controller, which only `migrator verify` can follow", s.stock[0])
	} else {
		image, facts.Brokers = log.Image, api.BrokerFacts(log.Image, nil)
		status.LeaderID, status.EndOffset = leader, log.EndOffset
		if status.ClusterID == "" {
			status.ClusterID = log.ClusterID
		}
		if status.ClusterID == "" {
			status.Warnings = append(status.Warnings, problem.Problem{
				Subject: "controllers", Message: "do not tell their cluster id below metadata version 3.7, and Kafka's tools cannot use --bootstrap-controller",
				Remedy: "add --zookeeper to see it, and give Kafka's tools --bootstrap-server",
			})
		}
	}
	if status.ClusterID != "" && len(s.stock) > 1 {
		ctx, cancel := context.WithTimeout(ctx, statusTimeout)
		defer cancel()
		if _, err := q.stockOf(ctx, s.stock, status.ClusterID, cmp.Or(q.Of, "the first leader"), true); err != nil {
			return nil, err
		}
	}
	status.Describe(facts, image)
	if status.Phase == phases.HandedOver {
		status.NextCommand = "migrator decommission"
	}
	return status, nil
}

// readStock reads the log of the stock controllers, which must belong to the expected cluster. Unlike DescribeCluster,
// a fetch checks that at any metadata version.
func (q *Quorum) readStock(ctx context.Context) (log *kraftwriter.Log, leader int32, err error) {
	ctx, cancel := context.WithTimeout(ctx, 6*statusTimeout)
	defer cancel()
	leader, err = -1, fmt.Errorf("none of %v has a leader", q.Addresses)
	for _, address := range q.Addresses {
		attempt, cancel := context.WithTimeout(ctx, statusTimeout)
		id, _, problem := logclient.QuorumOf(attempt, q.Dialer, address, q.ClusterID)
		cancel()
		if errors.Is(problem, logclient.ErrOtherCluster) {
			return nil, -1, otherCluster("the controller at "+address, "another", q.Of, q.ClusterID)
		} else if problem != nil {
			err = problem
		} else if leader = id; leader >= 0 {
			log, err = logclient.Read(ctx, q.Dialer, q.Addresses)
			break
		}
	}
	return log, leader, err
}

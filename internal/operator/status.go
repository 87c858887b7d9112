package operator

import (
	"context"
	"errors"
	"fmt"

	"kraftbridge/internal/bridgeapi"
	"kraftbridge/internal/logclient"
	"kraftbridge/internal/znode"
	"kraftbridge/kraftwriter"
	"kraftbridge/metadata"
	"kraftbridge/phases"
	"kraftbridge/zktree"
)

// Status says where the migration stands. With no bridge running it goes by the
// stock controllers and by the marker in tree, which may be nil.
func (q *Quorum) Status(ctx context.Context, tree zktree.Reader) (*bridgeapi.Status, error) {
	s := q.survey(ctx)
	if s.status != nil && len(s.stock) == 0 {
		return s.status, nil
	}
	var marker *znode.Marker
	if tree != nil {
		var err error
		if marker, _, err = znode.ReadMarker(ctx, tree); err != nil {
			return nil, err
		}
	}
	if len(s.stock) == 0 && marker == nil {
		return nil, s.silence()
	}
	status := bridgeapi.NewStatus(phases.HandedOver, "")
	if marker != nil {
		status.Phase, status.ClusterID = phases.Phase(marker.Phase), marker.ClusterID
	}
	facts, image := phases.Facts{Phase: status.Phase}, metadata.Empty()
	if len(s.stock) == 0 {
		status.Waiting = append(status.Waiting, "no controller answers; start them")
	} else if log, leader, err := q.readStock(ctx, status.ClusterID); errors.Is(err, metadata.ErrUnknownRecord) {
		status.LeaderID = leader
		status.Warnings = append(status.Warnings, phases.Problem{
			Subject: "controllers", Message: "they serve, but their log has records of a newer Kafka, so brokers and topics are not shown", Remedy: "ask Kafka's own tools for those",
		})
	} else if err != nil {
		status.Waiting = append(status.Waiting, "the stock controllers are not serving yet: "+err.Error())
	} else if log.Image.MigrationState() == metadata.MigrationDualWrite || log.Image.MigrationState() == metadata.MigrationPre {
		return nil, fmt.Errorf("%s is Apache's own migration controller, which only `migrator verify` can follow", s.stock[0])
	} else {
		image, facts.Brokers = log.Image, bridgeapi.BrokerFacts(log.Image, nil)
		status.LeaderID, status.EndOffset = leader, log.EndOffset
		if status.ClusterID == "" {
			status.ClusterID = log.ClusterID
		}
	}
	status.Describe(facts, image)
	if status.Phase == phases.HandedOver {
		status.NextCommand = "migrator decommission"
	}
	return status, nil
}

// readStock reads the log of the stock controllers, which must belong to clusterID if that is given.
func (q *Quorum) readStock(ctx context.Context, clusterID string) (log *kraftwriter.Log, leader int32, err error) {
	ctx, cancel := context.WithTimeout(ctx, 6*statusTimeout)
	defer cancel()
	leader, err = -1, fmt.Errorf("none of %v has a leader", q.Addresses)
	for _, address := range q.Addresses {
		attempt, cancel := context.WithTimeout(ctx, statusTimeout)
		id, _, problem := logclient.QuorumOf(attempt, q.Dialer, address, clusterID)
		cancel()
		if problem != nil {
			err = problem
		} else if leader = id; leader >= 0 {
			log, err = logclient.Read(ctx, q.Dialer, q.Addresses)
			break
		}
	}
	return log, leader, err
}

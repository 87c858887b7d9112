package cutover

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"

	"kraftbridge/internal/kafka/admin"
	"kraftbridge/internal/kafka/effective"
)

// requestBatch is how many topics or groups one request names.
const requestBatch = 500

var errNoAnswer = errors.New("no broker answered for it")

// sight is one look at a running cluster.
type sight struct {
	kadm.Metadata
	starts, ends kadm.ListedOffsets
	unlisted     error // why some partitions are in neither
	retention    map[string]Retention

	// Only the final check reads these.
	kept    kadm.OffsetsForLeaderEpochs
	commits []Commit
	// commitsErr is why the groups could not be read.
	commitsErr error
	settings   map[int32]*effective.Settings
	// settingsErr is why some broker is not among them.
	settingsErr error
}

// look fails only if the cluster cannot be read at all. A partition without an answer shows in offsets.
func look(ctx context.Context, client *kadm.Client) (s *sight, err error) {
	s = &sight{}
	if s.Metadata, err = client.Metadata(ctx); err != nil {
		return nil, fmt.Errorf("read the cluster's metadata: %w", err)
	}
	topics := s.Topics.Names()
	if len(topics) == 0 {
		return s, nil
	}
	var startErr, endErr error
	s.starts, startErr = client.ListStartOffsets(ctx, topics...)
	s.ends, endErr = client.ListEndOffsets(ctx, topics...)
	if err := cmp.Or(unlessOfShards(startErr), unlessOfShards(endErr)); err != nil {
		return nil, fmt.Errorf("list offsets: %w", err)
	}
	s.unlisted = cmp.Or(startErr, endErr)
	s.retention, err = readRetention(ctx, client, topics)
	return s, err
}

// unlessOfShards drops an error that is about partitions or their leaders, be it all of them.
func unlessOfShards(err error) error {
	if errors.As(err, new(*kadm.ShardErrors)) {
		return nil
	}
	return err
}

func (s *sight) offsets(topic string, index int32) (start, end int64, err error) {
	first, hasFirst := s.starts.Lookup(topic, index)
	last, hasLast := s.ends.Lookup(topic, index)
	if !hasFirst || !hasLast {
		return 0, 0, cmp.Or(s.unlisted, errNoAnswer)
	}
	return first.Offset, last.Offset, cmp.Or(first.Err, last.Err)
}

// inKRaftMode reports whether any broker is.
func inKRaftMode(ctx context.Context, client *kadm.Client) (bool, error) {
	brokers, err := client.ApiVersions(ctx)
	if err != nil {
		return false, fmt.Errorf("reach the brokers: %w", err)
	}
	for _, broker := range brokers {
		if broker.Err != nil {
			return false, fmt.Errorf("reach broker %d: %w", broker.NodeID, broker.Err)
		}
		if admin.InKRaftMode(broker.Raw()) {
			return true, nil
		}
	}
	return false, nil
}

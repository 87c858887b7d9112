// Package zkreader converts Kafka's znodes to KRaft metadata: once with [Read],
// or continuously with [Follow]. It never writes to ZooKeeper.
//
// A znode that cannot be converted becomes a [problem] and does not end the
// read. In a [Tail], its resource keeps the last value that could be read.
package zkreader

import (
	"context"
	"slices"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
	"kraftbridge/zktree"
)

// Options holds what ZooKeeper does not.
type Options struct {
	// Secrets are the values of password.encoder.secret to try on encrypted configs.
	Secrets []string
}

// Broker is a live broker's registration in ZooKeeper.
type Broker struct {
	Endpoints []metadata.Endpoint
	// Rack is empty if the broker has none.
	Rack string
	// Epoch is the ZooKeeper broker epoch: the czxid of the registration.
	Epoch int64
}

// View is what ZooKeeper held at one point. Nothing in it may be changed.
type View struct {
	// Image has no features and no registrations. A partition without a state
	// znode has no leader, every replica in its ISR, and epochs of 0.
	Image     *metadata.Image
	ClusterID string
	Brokers   map[int32]Broker
	// Controller is -1 if there is none.
	Controller      int32
	ControllerEpoch int32
	// KRaftControllerEpoch is -1 unless a KRaft controller has claimed ZooKeeper.
	KRaftControllerEpoch int32
	// MigrationOffset is -1 if /migration is absent, empty or says so.
	MigrationOffset int64
	// HasMigration reports whether /migration exists and has data.
	HasMigration bool
	// Owner is the log that has claimed ZooKeeper, if OwnerPhase is not empty.
	Owner      metadata.UUID
	OwnerPhase string
	// Deleting holds the assignments, but not the states, of the topics that
	// are marked for deletion. Image leaves those topics out.
	Deleting []*metadata.Partition
	Findings []problem.Problem
}

// ReadSome converts only the given znodes, and those that say whose cluster this is.
func ReadSome(ctx context.Context, tree zktree.Reader, options Options, paths ...string) (*View, error) {
	m := newModel(options)
	var places []znode.Place
	for _, path := range append([]string{znode.ClusterIDPath, znode.MarkerPath}, paths...) {
		places = append(places, znode.Classify(path))
	}
	if err := readPlaces(ctx, tree, m, slices.Values(places)); err != nil {
		return nil, err
	}
	return m.publish().View, nil
}

// Read converts the whole tree once. Writes that land meanwhile may be seen in part.
func Read(ctx context.Context, tree zktree.Reader, options Options) (*View, error) {
	m := newModel(options)
	if err := readAll(ctx, tree, m); err != nil {
		return nil, err
	}
	return m.publish().View, nil
}

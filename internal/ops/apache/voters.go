package apache

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/admin"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/logclient"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/kafka/wire"
	"kraftbridge/internal/ops/cluster"
	"kraftbridge/metadata"
)

const askTimeout = 3 * time.Second

// Voter is one controller, as it describes itself. Its ID is -1 while nothing tells it.
type Voter struct {
	config.Voter
	silence error
	// flagged means that it runs with the migration flag.
	flagged bool
	release release.Release
	// described is the quorum, if it leads.
	described *kmsg.DescribeQuorumResponse
}

func (v Voter) up() bool   { return v.silence == nil }
func (v Voter) down() bool { return !v.up() }

func (v Voter) String() string {
	if v.ID < 0 {
		return "the controller at " + v.Address
	}
	return fmt.Sprintf("controller %d", v.ID)
}

// quorum is what the controllers say of themselves.
type quorum struct {
	voters []Voter
	epoch  int32
	// ends has the log end offset of each voter that the leader knows, and committed its high watermark.
	ends      map[int32]int64
	committed int64
	leads     int // the leader's index, plus one
}

func (q quorum) leader() *Voter {
	if q.leads == 0 {
		return nil
	}
	return &q.voters[q.leads-1]
}

// leaderLast keeps a quorum's leader for as long as it can.
func (q quorum) leaderLast() []Voter {
	if q.leader() == nil {
		return q.voters
	}
	return slices.Concat(q.voters[:q.leads-1], q.voters[q.leads:], []Voter{*q.leader()})
}

// askVoters fails only where a wait would not help.
func (c *Controller) askVoters(ctx context.Context) (q quorum, _ error) {
	q.voters = make([]Voter, len(c.Quorum.Addresses))
	var asking sync.WaitGroup
	for i, address := range c.Quorum.Addresses {
		v := &q.voters[i]
		v.Voter = config.Voter{ID: c.idOf(i), Address: address}
		asking.Go(func() { v.silence = c.ask(ctx, v) })
	}
	asking.Wait()
	for i, v := range q.voters {
		switch {
		case errors.Is(v.silence, logclient.ErrOtherCluster):
			return q, cluster.Mismatch(v.String(), "another", c.Quorum.Of, c.Quorum.ClusterID)
		case errors.Is(v.silence, kerr.ClusterAuthorizationFailed):
			return q, fmt.Errorf("%s denies this principal: until it has copied the ACLs only super users count, and then it takes Describe and ClusterAction", v)
		case errors.Is(v.silence, ErrBridge):
			return q, v.silence
		case v.described != nil && (q.leads == 0 || v.described.Topics[0].Partitions[0].LeaderEpoch > q.epoch):
			q.lead(i)
		}
	}
	return q, ctx.Err()
}

// idOf matches by address, or else by place: this host may know the voters under other names.
func (c *Controller) idOf(index int) int32 {
	if i := slices.IndexFunc(c.Voters, func(v config.Voter) bool { return v.Address == c.Quorum.Addresses[index] }); i >= 0 {
		return c.Voters[i].ID
	}
	if len(c.Voters) == len(c.Quorum.Addresses) {
		return c.Voters[index].ID
	}
	return -1
}

// lead takes in what the leader says.
func (q *quorum) lead(index int) {
	described := q.voters[index].described
	state := described.Topics[0].Partitions[0]
	q.leads, q.epoch, q.committed, q.ends = index+1, state.LeaderEpoch, state.HighWatermark, map[int32]int64{}
	for _, voter := range state.CurrentVoters {
		q.ends[voter.ReplicaID] = voter.LogEndOffset
	}
	for _, node := range described.Nodes {
		for _, listener := range node.Listeners {
			if i := slices.IndexFunc(q.voters, func(v Voter) bool { return v.ID < 0 && v.Address == admin.Address(listener.Host, int32(listener.Port)) }); i >= 0 {
				q.voters[i].ID = node.NodeID
			}
		}
	}
	if q.voters[index].ID < 0 {
		q.voters[index].ID = state.LeaderID
	}
}

func (c *Controller) ask(ctx context.Context, v *Voter) error {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	client, hangUp, err := admin.Dial(ctx, c.Quorum.Dialer, v.Address, askTimeout)
	if err != nil {
		return err
	}
	defer hangUp()
	versions, err := client.Versions(ctx)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(versions.ApiKeys, func(k kmsg.ApiVersionsResponseApiKey) bool { return k.ApiKey == wire.KeyOperator }) {
		return ErrBridge
	}
	v.flagged = versions.ZkMigrationReady
	for _, feature := range versions.SupportedFeatures {
		if feature.Name == metadata.FeatureMetadataVersion {
			if v.release, err = release.Parse(metadata.Level(feature.MaxVersion).String()); err != nil {
				v.release = release.Latest // it knows levels that this program does not
			}
		}
	}
	if _, _, err := logclient.QuorumOver(ctx, client, v.Address, c.Quorum.ClusterID); err != nil {
		return err
	}
	v.described, err = logclient.Describe(ctx, client)
	return err
}

package roll

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"

	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/kafka/admin"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/ops/cluster"
	"kraftbridge/phases"
)

// Broker is a broker as it describes itself.
type Broker struct {
	ID   int32       `json:"id"`
	Host string      `json:"host"` // empty if it is down
	Mode phases.Mode `json:"mode"` // absent if it does not answer

	address  string
	listed   bool            // the cluster counts it as live
	release  release.Release // 0 if it does not tell
	protocol release.Release // 0 if it does not tell
	settings *props.Props    // the few that [gates.describe] asks for
	silence  error
}

func (b Broker) answers() bool { return b.Mode != phases.Absent }

func (b Broker) describe() string {
	release := "Kafka " + b.release.String()
	if b.release == 0 {
		release = "an unknown release of Kafka"
	}
	switch b.Mode {
	case phases.KRaft:
		return release + " in KRaft mode"
	case phases.ZooKeeper:
		return release + " with the migration flag"
	}
	return release + " without the migration flag"
}

// view is one broker's metadata.
type view struct {
	*admin.Metadata
	source string
}

// sight is the cluster at one moment.
type sight struct {
	view                      // of a broker other than the subjects, where there is one
	own       map[int32]*view // of each subject that answers
	brokers   []Broker        // by id: the live ones, those with replicas, and the subjects
	status    *api.Status
	statusErr error
	// last is the broker that is left to the takeover, or -1.
	last int32
}

func (s *sight) broker(id int32) Broker {
	if i := slices.IndexFunc(s.brokers, func(b Broker) bool { return b.ID == id }); i >= 0 {
		return s.brokers[i]
	}
	return Broker{ID: id, Mode: phases.Absent}
}

// views holds the subjects' too, since a broker that has missed an update shows ISRs that are no longer true.
func (s *sight) views() []*view {
	views := []*view{&s.view}
	for _, id := range slices.Sorted(maps.Keys(s.own)) {
		views = append(views, s.own[id])
	}
	return views
}

// look reads the cluster with an eye on some brokers, its subjects. Every broker is asked for its mode each time,
// because a frozen one stays in its ISRs until its session ends.
func (g *gates) look(ctx context.Context, subjects ...int32) (*sight, error) {
	v, err := g.peerView(ctx, slices.Concat(subjects, g.inHand.ids()))
	if err != nil {
		return nil, err
	}
	maps.Copy(g.known, v.Addresses)
	s := &sight{view: *v, own: map[int32]*view{}}
	for _, id := range v.members(slices.Concat(subjects, g.inHand.ids())) {
		_, listed := v.Addresses[id]
		host, _, _ := net.SplitHostPort(g.known[id])
		s.brokers = append(s.brokers, Broker{ID: id, Host: host, Mode: phases.Absent, address: g.known[id], listed: listed})
	}
	var group sync.WaitGroup
	for i := range s.brokers {
		if b := &s.brokers[i]; b.address != "" {
			group.Go(func() { b.silence = g.describe(ctx, b) })
		}
	}
	if g.step.NeedsQuorum() {
		s.status, s.statusErr = g.status(ctx)
	}
	group.Wait()
	if errors.As(s.statusErr, new(cluster.OtherCluster)) {
		return nil, &Trouble{Reason: "the brokers and the controllers are of two clusters", Problems: clusterProblem(s.statusErr.Error(), "")}
	}
	for _, b := range s.brokers {
		if errors.Is(b.silence, errDenied) {
			return nil, b.silence
		}
	}
	g.aim(s.status)
	s.last = g.heldBack(s)
	if err := g.readTiered(ctx, s); err != nil {
		return nil, err
	}
	for _, id := range subjects {
		if b := s.broker(id); b.answers() {
			if s.own[id], err = g.view(ctx, b.address); err != nil {
				return nil, err
			}
		}
	}
	return s, nil
}

func (v *view) members(subjects []int32) []int32 {
	members := map[int32]bool{}
	for _, id := range subjects {
		members[id] = true
	}
	for id := range v.Addresses {
		members[id] = true
	}
	for _, p := range v.Partitions {
		for _, id := range p.Replicas {
			members[id] = true
		}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(members)), func(id int32) bool { return id < 0 })
}

// peerView asks the brokers in turn from one call to the next, and the subjects only if no other answers.
func (g *gates) peerView(ctx context.Context, subjects []int32) (*view, error) {
	var own []string
	for _, id := range subjects {
		if address := g.known[id]; address != "" && !slices.Contains(own, address) {
			own = append(own, address)
		}
	}
	addresses := slices.Concat(g.servers, slices.Collect(maps.Values(g.known)))
	slices.Sort(addresses)
	addresses = slices.DeleteFunc(slices.Compact(addresses), func(a string) bool { return slices.Contains(own, a) })
	if g.turn++; len(addresses) > 0 {
		first := g.turn % len(addresses)
		addresses = slices.Concat(addresses[first:], addresses[:first])
	}
	var errs []error
	for _, address := range append(addresses, own...) {
		v, err := g.view(ctx, address)
		switch {
		case err != nil:
			errs = append(errs, err)
		case len(v.Addresses) == 0:
			errs = append(errs, fmt.Errorf("%s has yet to hear from a controller", address))
		case g.clusterID != "" && v.ClusterID != g.clusterID:
			return nil, &Trouble{Reason: "the brokers are of two clusters", Problems: clusterProblem(
				fmt.Sprintf("%s belongs to %.40q, not %.40q", address, v.ClusterID, g.clusterID), "list the brokers of one cluster")}
		default:
			g.clusterID = v.ClusterID
			return v, nil
		}
	}
	return nil, fmt.Errorf("no broker answers; list several in %s, and check %s:\n%w", g.options.Terms.Or().Servers, g.options.Terms.Or().Keys, errors.Join(errs...))
}

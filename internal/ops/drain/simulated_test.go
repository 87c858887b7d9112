package drain

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kraftbridge/internal/kafka/admin"
)

// simulated stands in for Kafka. Each reading finishes one reassignment, unless it is frozen.
type simulated struct {
	*Cluster
	throttles Throttles
	onDisk    []string
	frozen    bool
	// beforeRead and alterError let a test interfere.
	beforeRead func() error
	alterError func(Edit) error
	// lag is the number of readings that still show a finished reassignment's old and new replicas.
	lag      int
	lagging  map[int]int
	overlaps map[int][]int32

	mostMoving  int
	unthrottled []ID
}

func simulate(c *Cluster) *simulated {
	return &simulated{Cluster: c, throttles: Throttles{}, lagging: map[int]int{}, overlaps: map[int][]int32{}}
}

func (s *simulated) moving() int {
	return len(slices.DeleteFunc(slices.Clone(s.Partitions), func(p Partition) bool { return !p.moving() }))
}

func (s *simulated) Read(ctx context.Context, topics []string) (*Cluster, error) {
	if s.beforeRead != nil {
		if err := s.beforeRead(); err != nil {
			return nil, err
		}
	}
	if i := slices.IndexFunc(s.Partitions, Partition.moving); i >= 0 && !s.frozen && s.lagging[i] < 0 {
		p := &s.Partitions[i]
		s.lagging[i], s.overlaps[i] = s.lag, p.Replicas
		*p = Partition{ID: p.ID, Replicas: p.target(), Leader: p.target()[0]}
	} else if i >= 0 {
		s.lagging[i] = -1 // it is seen moving at least once
	}
	c := &Cluster{Racks: maps.Clone(s.Racks)}
	for i, p := range s.Partitions {
		if s.lagging[i] > 0 {
			s.lagging[i]--
			p.Replicas = s.overlaps[i]
		}
		if topics == nil || slices.Contains(topics, p.Topic) || s.moving() > 0 {
			c.Partitions = append(c.Partitions, p)
		}
	}
	return c, ctx.Err()
}

func (s *simulated) Reassign(_ context.Context, moves []Move) error {
	for _, m := range moves {
		p := &s.Partitions[m.Partition]
		origin := p.origin()
		if m.To == nil {
			*p = Partition{ID: p.ID, Replicas: origin, Leader: p.Leader}
			continue
		}
		p.Adding, p.Removing = without(m.To, origin...), without(origin, m.To...)
		if p.Replicas = slices.Concat(m.To, p.Removing); len(s.down(p.Adding)) > 0 {
			return kerr.InvalidReplicaAssignment
		}
		list := s.throttles[Setting{admin.TopicResource(m.Topic), followerReplicas}]
		if !strings.Contains(list, mark(int64(m.Partition))+":") || s.throttles[Setting{admin.BrokerResource(p.Adding[0]), followerRate}] == "" {
			s.unthrottled = append(s.unthrottled, m.ID)
		}
	}
	s.mostMoving = max(s.mostMoving, s.moving())
	return nil
}

func (s *simulated) Throttles(_ context.Context, resources []admin.Resource) (Throttles, error) {
	found := maps.Clone(s.throttles)
	maps.DeleteFunc(found, func(setting Setting, _ string) bool { return !slices.Contains(resources, setting.Resource) })
	return found, nil
}

func (s *simulated) Alter(_ context.Context, edits []Edit) error {
	for _, e := range edits {
		if s.alterError != nil && s.alterError(e) != nil {
			return s.alterError(e)
		}
		rest := slices.DeleteFunc(entries(s.throttles[e.Setting]), func(entry string) bool { return slices.Contains(entries(e.Value), entry) })
		switch e.Op {
		case kmsg.IncrementalAlterConfigOpSet:
			s.throttles[e.Setting] = e.Value
		case kmsg.IncrementalAlterConfigOpDelete:
			delete(s.throttles, e.Setting)
		case kmsg.IncrementalAlterConfigOpAppend:
			s.throttles[e.Setting] = strings.Join(append(rest, e.Value), ",")
		case kmsg.IncrementalAlterConfigOpSubtract:
			s.throttles[e.Setting] = strings.Join(rest, ",")
		}
	}
	return nil
}

func (s *simulated) TopicsOnDisk(context.Context, int32) ([]string, error) { return s.onDisk, nil }

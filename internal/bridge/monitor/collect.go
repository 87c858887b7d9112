package monitor

import (
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"kraftbridge/internal/bridge/propagator"
	"kraftbridge/internal/bridge/raft/raftloop"
)

// clusterLabel is on every metric of the table, so that one Prometheus can watch several migrations.
const clusterLabel = "cluster_id"

// Kind is a metric's type in Prometheus.
type Kind string

// The kinds.
const (
	Gauge     Kind = "gauge"
	Histogram Kind = "histogram"
)

// Scope says which nodes export a metric. Facts of the cluster come from the leader alone, so they need no deduplication.
type Scope string

// The scopes.
const (
	EveryNode Scope = "every node"
	Leader    Scope = "leader"
)

// Metric is one row of [Metrics].
type Metric struct {
	Name  string
	Kind  Kind
	Scope Scope
	// Label is the one beside cluster_id, if there is one.
	Label string
	Help  string
	// read is nil for the histogram, which keeps its own state.
	read reader
}

// reader yields a value for each value of the metric's label, which is "" if it has none.
type reader func(s *scrape, yield func(label string, value float64))

// scrape is all that one scrape reads.
type scrape struct {
	*sample
	cfg        *Config
	raft       raftloop.Status
	partitions census
}

type collector struct {
	monitor *Monitor
	// descriptions is parallel to Metrics.
	descriptions []*prometheus.Desc
}

func newCollector(m *Monitor) collector {
	c := collector{monitor: m}
	for _, metric := range Metrics {
		var labels []string
		if metric.Label != "" {
			labels = []string{metric.Label}
		}
		c.descriptions = append(c.descriptions, prometheus.NewDesc(metric.Name, metric.Help, labels, prometheus.Labels{clusterLabel: m.cfg.ClusterID}))
	}
	return c
}

func (c collector) Describe(out chan<- *prometheus.Desc) {
	for i, metric := range Metrics {
		if metric.read != nil {
			out <- c.descriptions[i]
		}
	}
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	m := c.monitor
	s := &scrape{sample: m.latest.Load(), cfg: &m.cfg, raft: m.cfg.Raft()}
	// A node whose state loop is stuck may have been deposed since its last sample.
	leads := s.Leader != nil && (s.raft.Leader == m.cfg.NodeID || m.cfg.observes)
	if !leads {
		deposed := *s.sample
		deposed.Leader, s.sample = nil, &deposed
	} else if s.Log.Complete {
		s.partitions = m.census.of(s.Log.Image)
	}
	for i, metric := range Metrics {
		if metric.read == nil || metric.Scope == Leader && !leads || m.cfg.observes && slices.Contains(unseen, metric.Name) {
			continue
		}
		metric.read(s, func(label string, value float64) {
			var labels []string
			if metric.Label != "" {
				labels = []string{label}
			}
			out <- prometheus.MustNewConstMetric(c.descriptions[i], prometheus.GaugeValue, value, labels...)
		})
	}
}

func newCommitHistogram(clusterID string) prometheus.Histogram {
	return prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: commitDuration.Name, Help: commitDuration.Help, ConstLabels: prometheus.Labels{clusterLabel: clusterID},
		Buckets: []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10},
	})
}

type number interface {
	int | int32 | int64 | uint64 | float64
}

func value[N number](read func(*scrape) N) reader {
	return func(s *scrape, yield func(string, float64)) { yield("", float64(read(s))) }
}

func truth(read func(*scrape) bool) reader {
	return value(func(s *scrape) float64 { return bit(read(s)) })
}

// counted is absent while the log is a partial copy.
func counted(read func(*scrape) int) reader {
	return func(s *scrape, yield func(string, float64)) {
		if s.Log.Complete {
			yield("", float64(read(s)))
		}
	}
}

// oneOf gives every state a series, so that none goes stale when the state changes.
func oneOf[State ~string](read func(*scrape) State, states ...State) reader {
	return func(s *scrape, yield func(string, float64)) {
		for _, state := range states {
			yield(string(state), bit(state == read(s)))
		}
	}
}

func perLink(read func(*scrape, propagator.Progress) float64) reader {
	return func(s *scrape, yield func(string, float64)) {
		for _, link := range s.Leader.Links {
			yield(strconv.Itoa(int(link.Broker)), read(s, link))
		}
	}
}

func perVoter(read func(*scrape, raftloop.VoterStatus) float64) reader {
	return func(s *scrape, yield func(string, float64)) {
		for _, voter := range s.raft.Voters {
			yield(strconv.Itoa(int(voter.NodeID)), read(s, voter))
		}
	}
}

func bit(set bool) float64 {
	if set {
		return 1
	}
	return 0
}

func unixSeconds(t time.Time) float64 {
	if t.IsZero() {
		return 0
	}
	return float64(t.UnixMilli()) / 1000
}

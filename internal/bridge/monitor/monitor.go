// Package monitor is a node's read-only HTTP port: Prometheus metrics, health,
// readiness, and the status page.
//
// The state loop pushes its vitals here a few times a second, and metrics, health
// and readiness are answered from the last of them, so they neither cost that
// loop anything nor wait for it. Only the status asks the loop: see statusCache.
package monitor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/net/netutil"

	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/bridge/core"
	"kraftbridge/internal/bridge/raft/raftloop"
	"kraftbridge/phases"
)

const (
	// unreadyAfter and unhealthyAfter bound the state loop's silence. A supervisor
	// restarts an unhealthy node, so that bound lies far above any honest work.
	unreadyAfter   = 10 * time.Second
	unhealthyAfter = time.Minute

	// maxConnections keeps the port from using up the controller's file descriptors.
	maxConnections = 128
	maxHeaderBytes = 32 << 10
	requestTimeout = 10 * time.Second
)

// Config ties a Monitor to its node.
type Config struct {
	ClusterID string
	NodeID    int32
	// Raft must not block.
	Raft func() raftloop.Status
	// VoterSilence is how long a voter may be unheard and still count as up.
	VoterSilence time.Duration
	// Status may block until ctx ends. At most one call is under way.
	Status func(ctx context.Context) (*api.Status, error)

	// observes means that no node is behind it.
	observes bool
}

// Monitor serves one node's routes.
type Monitor struct {
	cfg     Config
	latest  atomic.Pointer[sample]
	commits prometheus.Histogram
	census  censusCache
	status  statusCache
}

type sample struct {
	core.Vitals
	at time.Time
}

// New returns a Monitor that shows first until the next Publish.
func New(cfg Config, first core.Vitals) *Monitor {
	m := &Monitor{cfg: cfg, commits: newCommitHistogram(cfg.ClusterID), status: statusCache{fetch: cfg.Status}}
	m.Publish(first)
	return m
}

// Publish replaces the vitals, and shows that the state loop turns. It never blocks.
func (m *Monitor) Publish(vitals core.Vitals) { m.latest.Store(&sample{vitals, time.Now()}) }

// Committed notes how long a proposal took. It never blocks.
func (m *Monitor) Committed(took time.Duration) { m.commits.Observe(took.Seconds()) }

// Serve answers on socket until ctx ends, and closes it and every connection before it returns.
func (m *Monitor) Serve(ctx context.Context, socket net.Listener) error {
	server := &http.Server{
		Handler: m.routes(ctx), MaxHeaderBytes: maxHeaderBytes,
		ReadTimeout: requestTimeout, WriteTimeout: requestTimeout, IdleTimeout: requestTimeout,
	}
	defer server.Close()
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(netutil.LimitListener(socket, maxConnections)); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (m *Monitor) routes(ctx context.Context) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(newCollector(m), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	if !m.cfg.observes {
		registry.MustRegister(m.commits)
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", probe(func() string { return m.stalled(unhealthyAfter) }))
	mux.HandleFunc("GET /readyz", probe(m.unready))
	mux.HandleFunc("GET /status.json", func(w http.ResponseWriter, _ *http.Request) { m.serveStatus(ctx, w) })
	mux.HandleFunc("GET /{$}", servePage)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		mux.ServeHTTP(w, r)
	})
}

// probe answers 200, or 503 with the problem.
func probe(problem func() string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if problem := problem(); problem != "" {
			http.Error(w, problem, http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n") // the client has gone
	}
}

func (m *Monitor) stalled(limit time.Duration) string {
	if silence := time.Since(m.latest.Load().at); silence > limit {
		return fmt.Sprintf("the state loop has not turned for %s", silence.Round(time.Second))
	}
	return ""
}

// unready says why this node is not a working member of a quorum that brokers can use.
func (m *Monitor) unready() string {
	if problem := m.stalled(unreadyAfter); problem != "" {
		return problem
	}
	switch s, raft := m.latest.Load(), m.cfg.Raft(); {
	case m.cfg.observes:
	case s.Phase == phases.HandedOver:
		return "the log is sealed; this node is about to stop"
	case raft.Waiting != "":
		return raft.Waiting
	case raft.Leader < 0:
		return "the quorum has no leader"
	case !s.Log.Complete:
		return "the log does not hold a whole copy of ZooKeeper yet"
	case s.Log.Leader < 0:
		return "this node has not caught up with the leader"
	}
	return ""
}

package monitor

import (
	"context"
	"encoding/json"
	"net/http"
	"sync"
	"time"

	"kraftbridge/internal/bridge/api"
)

const (
	// statusPatience is how long a request waits for a new status before it takes the last.
	statusPatience = 2 * time.Second
	// A status sorts the differences, which may be many. So it is reused for
	// restFactor times as long as it took, within these bounds.
	restFactor = 10
	leastRest  = 500 * time.Millisecond
	mostRest   = 10 * time.Second
)

// statusDocument is /status.json: the fields of `migrator status`, and three more.
type statusDocument struct {
	*api.Status
	ServedBy   int32   `json:"served_by"`
	AgeSeconds float64 `json:"age_seconds"`
	// Partitions is null until the log holds the whole cluster.
	Partitions *census `json:"partitions"`
}

func (m *Monitor) serveStatus(ctx context.Context, w http.ResponseWriter) {
	status, at := m.status.get(ctx)
	if status == nil {
		http.Error(w, "the node is busy and has given no status yet; try again", http.StatusServiceUnavailable)
		return
	}
	document := statusDocument{Status: status, ServedBy: m.cfg.NodeID, AgeSeconds: float64(time.Since(at).Milliseconds()) / 1000}
	if m.cfg.observes { // the status is as old as its last look
		document.AgeSeconds = float64(time.Since(m.latest.Load().at).Milliseconds()) / 1000
	}
	if log := m.latest.Load().Log; log.Complete {
		document.Partitions = new(m.census.of(log.Image))
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(document) // the client has gone
}

// statusCache lets any number of readers share one question to the state loop.
type statusCache struct {
	fetch func(context.Context) (*api.Status, error)

	mu        sync.Mutex
	status    *api.Status
	at, dueAt time.Time
	// asking is closed when the question under way ends, or has had its time.
	asking <-chan struct{}
}

// get returns the newest status that it can have soon, or nil. ctx is the node's, since the question outlives a request.
func (c *statusCache) get(ctx context.Context) (*api.Status, time.Time) {
	if asking := c.refresh(ctx); asking != nil {
		<-asking
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.status, c.at
}

func (c *statusCache) refresh(ctx context.Context) <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if began := time.Now(); c.asking == nil && !began.Before(c.dueAt) {
		patience, done := context.WithTimeout(ctx, statusPatience)
		c.asking = patience.Done()
		go func() {
			defer done()
			status, err := c.fetch(ctx)
			c.mu.Lock()
			defer c.mu.Unlock()
			now := time.Now()
			c.asking, c.dueAt = nil, now.Add(min(max(restFactor*now.Sub(began), leastRest), mostRest))
			if err == nil {
				c.status, c.at = status, now
			}
		}()
	}
	return c.asking
}

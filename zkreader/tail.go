package zkreader

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"kraftbridge/internal/base/wait"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
	"kraftbridge/zktree"
)

const (
	// maxDirty is the number of changed znodes beyond which a Tail forgets them and reads everything.
	maxDirty = 1 << 20
	// pollInterval is how often a Tail reads everything from a ZooKeeper that cannot watch a tree.
	pollInterval = 10 * time.Second
)

// Update is a View and what has changed in its Image since the last Update.
type Update struct {
	View *View
	Keys metadata.Keys
}

// Tail follows a live tree. One goroutine uses it.
type Tail struct {
	session zktree.Session
	model   *model
	pending chan struct{}
	brokers chan struct{}
	// blind is a ZooKeeper that reports no changes.
	blind bool

	mu    sync.Mutex
	dirty map[string]znode.Place
	// all says that dirty is incomplete.
	all bool
	// away lasts from a disconnect until the watch stands again.
	away bool
}

// Follow watches the tree until ctx ends. It reads nothing yet, so that no
// change can fall between the first read and the watch.
func Follow(ctx context.Context, session zktree.Session, options Options) (*Tail, error) {
	t := &Tail{session: session, model: newModel(options), pending: make(chan struct{}, 1), brokers: make(chan struct{}, 1), dirty: map[string]znode.Place{}}
	err := session.Watch(ctx, t.notify)
	if t.blind = errors.Is(err, zktree.ErrWatchUnsupported); t.blind {
		go t.poll(ctx)
	} else if err != nil {
		return nil, fmt.Errorf("watch ZooKeeper: %w", err)
	}
	t.mark(func() { t.all = true })
	return t, nil
}

func (t *Tail) poll(ctx context.Context) {
	for wait.For(ctx, pollInterval) == nil {
		t.mark(func() { t.all = true })
	}
}

func (t *Tail) notify(event zktree.Event) {
	if event.Kind != zktree.Changed {
		t.mark(func() { t.all, t.away = true, event.Kind == zktree.Disconnected })
	} else if place := znode.Classify(event.Path); place.Kind != znode.KindIgnored {
		t.mark(func() {
			t.dirty[place.Path] = place
			if _, broker := place.Key.(metadata.BrokerKey); broker {
				wait.Wake(t.brokers)
			}
		})
	}
}

// mark records work, and says that there is some.
func (t *Tail) mark(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if change(); len(t.dirty) > maxDirty {
		t.all, t.dirty = true, map[string]znode.Place{}
	}
	wait.Wake(t.pending)
}

func quench(signal chan struct{}) {
	select {
	case <-signal:
	default:
	}
}

func (t *Tail) take() (dirty map[string]znode.Place, all bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	quench(t.pending)
	quench(t.brokers)
	dirty, all = t.dirty, t.all || t.away
	t.dirty, t.all = map[string]znode.Place{}, false
	return dirty, all
}

// Pending fires when Next has work: at first, after a change and after a
// disconnect. It also fires at once after an error, so the caller paces its retries.
func (t *Tail) Pending() <-chan struct{} { return t.pending }

// PollInterval is how often Pending fires on a ZooKeeper that reports no changes, and zero on any other.
func (t *Tail) PollInterval() time.Duration {
	if t.blind {
		return pollInterval
	}
	return 0
}

// BrokersChanged fires when that work includes a broker's coming or going, for a caller that puts other work off.
func (t *Tail) BrokersChanged() <-chan struct{} { return t.brokers }

// Next reads what has changed: everything at first and after a reconnect. It
// does not wait for a change. After an error the work is still pending.
func (t *Tail) Next(ctx context.Context) (Update, error) {
	dirty, all := t.take()
	var err error
	if all {
		err = readAll(ctx, t.session, t.model)
	} else {
		err = readPlaces(ctx, t.session, t.model, maps.Values(dirty))
	}
	if err != nil {
		// The pass may have ended between a znode and those that it leads to.
		t.mark(func() { t.all = true })
		return Update{}, err
	}
	return t.model.publish(), nil
}

// Drain returns a View that holds every write that ZooKeeper had acknowledged before the call.
func (t *Tail) Drain(ctx context.Context) (Update, error) { return t.drain(ctx, t.blind) } // guards: short-drain

// Reread is Drain without trust in the watch. Keys holds only what differs.
func (t *Tail) Reread(ctx context.Context) (Update, error) { return t.drain(ctx, true) }

func (t *Tail) drain(ctx context.Context, all bool) (Update, error) {
	if err := t.session.Sync(ctx); err != nil {
		return Update{}, fmt.Errorf("sync with ZooKeeper: %w", err)
	}
	t.mark(func() {
		t.all = t.all || all
		for path := range t.model.unreadable {
			t.dirty[path] = znode.Classify(path)
		}
	})
	return t.Next(ctx)
}

// Package dualwrite keeps ZooKeeper in step with a metadata log, so that
// ZooKeeper-mode brokers keep working and a rollback finds a cluster fit to run.
//
// [Takeover] or [Resume] claims ZooKeeper and returns a [Writer]. Every multi
// that a Writer sends is conditional on that claim, so a deposed one changes
// nothing. An error that does not wrap [ErrNotOwner] may be retried.
package dualwrite

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"kraftbridge/metadata"
	"kraftbridge/zktree"
)

// ErrNotOwner means that this log, or this leader of it, must not write to ZooKeeper.
var ErrNotOwner = errors.New("this controller does not own ZooKeeper")

func notOwner(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrNotOwner, fmt.Sprintf(format, args...))
}

// Owner is a leader of a log.
type Owner struct {
	ClusterID string
	LogID     metadata.UUID
	NodeID    int32
	// Epoch is the log's leader epoch.
	Epoch int32
	// MaxControllerEpoch, unless it is 0, is the highest that Takeover may claim. A
	// release leaves no trace of later leaders, so only this stops one that was
	// deposed and has slept through a takeover and a rollback.
	MaxControllerEpoch int32
	// Resigned tells Takeover that the broker which Depose named has resigned. Otherwise the marker goes on naming it.
	Resigned bool
	// Controllers are the addresses that the marker gives to whoever finds it.
	Controllers []string
}

// Options are the brokers' settings that shape znodes.
type Options struct {
	// Secrets are the values of password.encoder.secret, the current one first.
	Secrets []string
	// Cipher is password.encoder.cipher.algorithm; empty is Kafka's default. A
	// broker that already has a password keeps that one's cipher and secret.
	Cipher string
	// SetACL is zookeeper.set.acl.
	SetACL bool
	// Limit is the servers' jute.maxbuffer, for CanHold; 0 is ZooKeeper's default. A Writer asks its session.
	Limit int
	// Random and Now default to the system's.
	Random io.Reader
	Now    func() time.Time
}

func (o Options) withDefaults() Options {
	if o.Random == nil {
		o.Random = rand.Reader
	}
	if o.Now == nil {
		o.Now = time.Now
	}
	return o
}

// Writer writes to ZooKeeper under one claim. Any goroutine may call it; its
// writes take turns, and its getters never wait.
type Writer struct {
	session zktree.Session
	owner   Owner
	options Options
	access  access
	// multiBytes is the constant of that name; tests lower it to cut a Write short at any point.
	multiBytes int

	controllerEpoch int32
	// fence is the version of /controller_epoch, which every later claim and election raises.
	fence int32

	offset, producerIDLimit atomic.Int64

	mu sync.Mutex
	// lost says that reads may be stale until a Sync, as after a multi that got no answer.
	lost bool
	// unsure names the jobs that an unfinished Write may have carried out in part.
	unsure map[string]bool
	// overwritten is owed to the next Write that succeeds.
	overwritten map[string]bool
	sightings   []sighting
}

// ControllerEpoch returns the ZooKeeper controller epoch of the claim.
func (w *Writer) ControllerEpoch() int32 { return w.controllerEpoch }

// Offset returns the log's end offset that /migration says is written, or -1.
func (w *Writer) Offset() int64 { return w.offset.Load() }

// ProducerIDLimit returns the first producer id that is not reserved in
// ZooKeeper. Ids below it can be issued while ZooKeeper is away.
func (w *Writer) ProducerIDLimit() int64 { return w.producerIDLimit.Load() }

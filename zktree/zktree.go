// Package zktree describes a tree of znodes apart from any ZooKeeper client:
// how to read, write and watch one, a tree in memory, and the dump format.
//
// Paths are absolute and relative to the chroot, if there is one.
package zktree

import (
	"context"
	"errors"
	"fmt"
)

// What can go wrong with one znode or one multi.
var (
	ErrNoNode     = errors.New("the znode does not exist")
	ErrNodeExists = errors.New("the znode already exists")
	ErrBadVersion = errors.New("the znode has another version")
	ErrNotEmpty   = errors.New("the znode has children")
	ErrNoAuth     = errors.New("the znode's ACL does not allow it")
	// ErrTooLarge is a multi above the Writer's Limit. It was not sent.
	ErrTooLarge = errors.New("the request is larger than ZooKeeper accepts")
	// ErrConnectionLost leaves the outcome of a write unknown.
	ErrConnectionLost = errors.New("the connection to ZooKeeper was lost")
)

// MaxRequestBytes is ZooKeeper's default jute.maxbuffer. A server drops the
// connection on a larger request.
const MaxRequestBytes = 1<<20 - 1

// MaxReplyBytes is the jute.maxbuffer that Kafka gives its ZooKeeper client. A
// broker cannot read a larger znode, whatever the servers accept.
const MaxReplyBytes = 4 << 20

// AnyVersion makes an operation unconditional.
const AnyVersion int32 = -1

// Node is the result of reading one znode.
type Node struct {
	Path string
	// Err is ErrNoNode or ErrNoAuth if the znode could not be read.
	Err error
	// Data is nil for null data, which ZooKeeper tells from empty data.
	Data    []byte
	Version int32
	// ACLVersion rises whenever the ACL is set. A dump does not hold it.
	ACLVersion int32
	Czxid      int64
	Mzxid      int64
	Ephemeral  bool
	Children   int32
}

// Listing is the result of listing one znode's children.
type Listing struct {
	// Err is ErrNoNode or ErrNoAuth if the znode could not be listed.
	Err error
	// Names are sorted.
	Names []string
}

// ACL is one entry of a znode's access list, in ZooKeeper's terms.
type ACL struct {
	Scheme string `json:"scheme"`
	ID     string `json:"id"`
	Perms  int32  `json:"perms"`
}

// Reader reads znodes, many at a time so that round trips overlap. Results are
// in the order of paths. An error means that the tree could not be reached.
type Reader interface {
	Get(ctx context.Context, paths ...string) ([]Node, error)
	List(ctx context.Context, paths ...string) ([]Listing, error)
	// ACLs gives nil for a znode that is missing or whose ACL may not be read.
	ACLs(ctx context.Context, paths ...string) ([][]ACL, error)
}

// OpKind is what an Op does.
type OpKind int8

// The kinds of Op.
const (
	OpCheck OpKind = iota
	OpCreate
	OpCreateSequential
	OpSet
	OpDelete
)

// Op is one step of a multi.
type Op struct {
	Kind OpKind
	Path string
	Data []byte
	// Version guards a check, set or delete.
	Version int32
	// ACL is the access list of a created znode; nil opens it to all.
	ACL []ACL
}

// OpError says which step made a multi fail. Nothing was written.
type OpError struct {
	Index int
	Path  string
	Err   error
}

func (e *OpError) Error() string { return fmt.Sprintf("%s: %v", e.Path, e.Err) }
func (e *OpError) Unwrap() error { return e.Err }

// Writer changes znodes.
type Writer interface {
	// Multi applies all of ops or none. A refusal is an *OpError.
	Multi(ctx context.Context, ops ...Op) error
	// Size returns the bytes that op adds to a multi.
	Size(op Op) int
	// Limit is the bytes of the largest multi, with MultiOverhead.
	Limit() int
}

// MultiOverhead is the size of a multi with no operation.
const MultiOverhead = 17

// EventKind is what an Event reports.
type EventKind int8

// The kinds of Event.
const (
	// Changed means that the znode at Path was created, set or deleted.
	Changed EventKind = iota
	// Disconnected means that changes are being missed.
	Disconnected
	// Reconnected means that the watch stands again and everything must be reread.
	Reconnected
)

// Event is one notice from a watch.
type Event struct {
	Kind EventKind
	Path string
}

// ErrWatchUnsupported is ZooKeeper before 3.6, which cannot watch a whole tree.
var ErrWatchUnsupported = errors.New("this ZooKeeper has no recursive watches")

// Session reads, writes and watches through one ZooKeeper session. Its methods
// may be called concurrently.
type Session interface {
	Reader
	Writer
	// Watch calls notify for every change in the tree from its return until
	// ctx ends, in order. An event is delivered before any call on this Session
	// that saw the change returns. notify must not block. With
	// ErrWatchUnsupported only Disconnected and Reconnected are delivered.
	Watch(ctx context.Context, notify func(Event)) error
	// Sync returns once this session has seen every write that ZooKeeper had
	// acknowledged to anyone before the call.
	Sync(ctx context.Context) error
}

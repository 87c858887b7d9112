// Package store keeps a quorum node's identity, raft state and entries in one bbolt file.
//
// bbolt checks only its two meta pages, so every value here ends in a checksum, and Load reads them all.
package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"path/filepath"
	"runtime/debug"
	"strings"
	"sync"
	"syscall"

	"github.com/rs/zerolog"
	bolt "go.etcd.io/bbolt"
	pb "go.etcd.io/raft/v3/raftpb"

	"kraftbridge/internal/bridge/raft"
)

// FileName is the database's name in a node's directory.
const FileName = "kraftbridge.db"

var (
	metaBucket  = []byte("meta")
	identityKey = []byte("identity")
	stateKey    = []byte("state")
	logBucket   = []byte("log")
)

// Store implements raft.Storage. One Save may run beside any number of reads.
type Store struct {
	// Log hears of the failures that do no harm.
	Log zerolog.Logger

	dir string
	id  raft.ID
	// Save alone replaces db, so only readers need swap.
	swap sync.RWMutex
	db   *bolt.DB
}

// ID returns the raft id that was drawn when the database was created.
func (s *Store) ID() raft.ID { return s.id }

// Close releases the directory.
func (s *Store) Close() error { return s.db.Close() }

// Load implements raft.Storage.
func (s *Store) Load() (state raft.State, slots []raft.Slot, err error) {
	err = s.view(func(tx *bolt.Tx) error {
		if err := getJSON(tx, stateKey, &state); err != nil {
			return err
		}
		return scan(tx, state.Base.Index+1, state.Last+1, func(e *pb.Entry) {
			slots = append(slots, raft.Slot{Term: e.GetTerm(), Bytes: len(e.GetData())})
		})
	})
	if err == nil {
		err = s.view(checkPages)
	}
	if state.Snapshot.Path != "" {
		state.Snapshot.Path = filepath.Join(s.dir, state.Snapshot.Path)
	}
	return state, slots, err
}

// Entries implements raft.Storage.
func (s *Store) Entries(lo, hi uint64) (entries []*pb.Entry, err error) {
	err = s.view(func(tx *bolt.Tx) error {
		return scan(tx, lo, hi, func(e *pb.Entry) { entries = append(entries, e) })
	})
	return entries, err
}

// Save implements raft.Storage, in one transaction. The snapshot's file must be in the store's directory.
func (s *Store) Save(w raft.Write) error {
	if w.State.Snapshot.Path != "" {
		w.State.Snapshot.Path = filepath.Base(w.State.Snapshot.Path) // the directory may be moved
	}
	var dropped bool
	err := s.update(func(tx *bolt.Tx) (err error) {
		log := tx.Bucket(logBucket)
		log.FillPercent = 1 // keys only grow
		if dropped, err = keepOnly(log, w.State.Base.Index+1, w.Kept()); err != nil {
			return err
		}
		for _, e := range w.Entries {
			if err := putEntry(log, e); err != nil {
				return err
			}
		}
		return putJSON(tx, stateKey, w.State)
	})
	if err != nil || !dropped {
		return err
	}
	return s.shrink()
}

// keepOnly deletes the entries outside [first, last], and reports whether there were any.
func keepOnly(log *bolt.Bucket, first, last uint64) (bool, error) {
	var doomed [][]byte
	c := log.Cursor()
	for k, _ := c.First(); k != nil && binary.BigEndian.Uint64(k) < first; k, _ = c.Next() {
		doomed = append(doomed, bytes.Clone(k))
	}
	for k, _ := c.Seek(pieceKey(last+1, 0)); k != nil; k, _ = c.Next() {
		doomed = append(doomed, bytes.Clone(k))
	}
	for _, k := range doomed {
		if err := log.Delete(k); err != nil {
			return false, err
		}
	}
	return len(doomed) > 0, nil
}

func (s *Store) path() string { return filepath.Join(s.dir, FileName) }

func (s *Store) view(read func(*bolt.Tx) error) error {
	s.swap.RLock()
	defer s.swap.RUnlock()
	if err := guard(func() error { return s.db.View(read) }); err != nil {
		return Damaged(s.path(), err)
	}
	return nil
}

func (s *Store) update(write func(*bolt.Tx) error) error {
	switch err := guard(func() error { return s.db.Update(write) }); {
	case err == nil:
		return nil
	case errors.Is(err, errPanic):
		return Damaged(s.path(), err)
	default:
		return WriteFailed(s.path(), err)
	}
}

var errPanic = errors.New("unreadable page")

// guard turns into an error the panics, and the faults in mapped memory, with which bbolt meets a damaged file.
func guard(f func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("%w: %v", errPanic, p)
		}
	}()
	return f()
}

// Damaged explains that one of a node's files cannot be trusted.
func Damaged(path string, cause error) error {
	return fmt.Errorf("%s is damaged (%w): if a majority of the voters is healthy, move this node's kraftbridge* files away and start it again, "+
		"and it copies the log from them", path, cause)
}

// WriteFailed explains that one of a node's files cannot be written.
func WriteFailed(path string, cause error) error {
	// bbolt passes on some system errors as text only.
	if strings.Contains(cause.Error(), syscall.ENOSPC.Error()) || errors.Is(cause, syscall.EDQUOT) {
		return fmt.Errorf("cannot write %s because the disk is full (%w): free some space and start the node again", path, cause)
	}
	return fmt.Errorf("cannot write %s (%w): check the disk and the directory's permissions, and start the node again", path, cause)
}

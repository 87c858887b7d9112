package raftloop

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"sync"

	"kraftbridge/internal/bridge/raft"
	"kraftbridge/internal/bridge/raft/store"
)

const (
	chunkBytes = 1 << 20
	// chunkAttempts keeps one lost call from restarting a long transfer.
	chunkAttempts = 3
)

// sendSnapshot streams the file of m.Snapshot. Each chunk carries m, and the peer steps it after the last.
func (l *Loop) sendSnapshot(ctx context.Context, to route, m raft.Message) error {
	s := *m.Snapshot
	f, err := os.Open(s.Path)
	if err != nil {
		return err // most likely just superseded; raft then offers the newer one
	}
	defer f.Close()
	m.Snapshot = new(s)
	m.Snapshot.Path = ""
	r, buffer, checksum := request{Message: m}, make([]byte, chunkBytes), uint32(0)
	for last := false; !last; r.Offset += int64(len(r.chunk)) {
		r.chunk, last = buffer[:min(chunkBytes, s.Size-r.Offset)], s.Size-r.Offset <= chunkBytes
		_, err := io.ReadFull(f, r.chunk)
		if checksum = crc32.Update(checksum, castagnoli, r.chunk); err == nil && last && checksum != s.Checksum {
			err = errChecksum
		}
		if err != nil {
			l.fail(store.Damaged(s.Path, err))
			return err
		}
		if err := l.sendChunk(ctx, to, r, last); err != nil {
			return err
		}
	}
	return nil
}

func (l *Loop) sendChunk(ctx context.Context, to route, r request, last bool) (err error) {
	var syncBytes int64
	if last {
		syncBytes = r.Snapshot.Size
	}
	for range chunkAttempts {
		if err = l.call(ctx, to, r, syncBytes); err == nil {
			break
		}
	}
	return err
}

// receiver assembles the one snapshot that is on its way to this node.
type receiver struct {
	mu       sync.Mutex
	closed   bool
	file     *os.File // nil between transfers
	transfer transferID
	size     int64 // received so far
	checksum uint32
}

type transferID struct {
	from     raft.ID
	index    uint64
	checksum uint32
}

// errTransfer marks the failures that the sender mends by starting again. Any other is this node's disk.
var errTransfer = errors.New("the snapshot must be sent again")

func (l *Loop) receiveChunk(ctx context.Context, r request) error {
	if err := l.ask(ctx, func() error { return l.node.Check(r.Message) }); err != nil {
		return err
	}
	path, err := l.receiver.add(l.cfg.Dir, r)
	if err != nil && !errors.Is(err, errTransfer) && !errors.Is(err, ErrStopped) {
		l.fail(err)
	}
	if err != nil || path == "" {
		return err
	}
	r.Snapshot.Path = path
	return l.ask(ctx, func() error {
		err := l.step(r.Message)
		if err != nil {
			l.chores.Put(func() { l.remove(path) })
		}
		return err
	})
}

// add stores a chunk. After the last it returns the path of the checked and durable file.
func (v *receiver) add(dir string, r request) (path string, err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	id, end := transferID{r.From, r.Snapshot.Index, r.Snapshot.Checksum}, r.Offset+int64(len(r.chunk))
	switch {
	case v.closed:
		return "", ErrStopped
	case r.Offset == 0:
		v.abandon()
		if v.file, err = os.CreateTemp(dir, fmt.Sprintf("%s%020d-*", SnapshotPrefix, id.index)); err != nil {
			return "", store.WriteFailed(dir, err)
		}
		v.transfer, v.size, v.checksum = id, 0, 0
	case v.file != nil && v.transfer == id && end == v.size:
		return "", nil // a repeat, after a lost response
	case v.file == nil || v.transfer != id || r.Offset != v.size:
		return "", fmt.Errorf("%w: the chunk at byte %d is out of order", errTransfer, r.Offset)
	}
	if _, err := v.file.Write(r.chunk); err != nil {
		return "", store.WriteFailed(v.file.Name(), err)
	}
	v.size, v.checksum = end, crc32.Update(v.checksum, castagnoli, r.chunk)
	if v.size < r.Snapshot.Size {
		return "", nil
	}
	return v.finish(dir)
}

func (v *receiver) finish(dir string) (string, error) {
	if v.checksum != v.transfer.checksum {
		v.abandon()
		return "", fmt.Errorf("%w: %w", errTransfer, errChecksum)
	}
	f := v.file
	v.file = nil
	if err := errors.Join(f.Sync(), f.Close()); err != nil {
		return "", store.WriteFailed(f.Name(), err)
	}
	return f.Name(), store.SyncDir(dir)
}

// abandon drops a partial file. Open sweeps up one that cannot be deleted now.
func (v *receiver) abandon() {
	if v.file != nil {
		_ = v.file.Close()
		_ = os.Remove(v.file.Name())
		v.file = nil
	}
}

func (v *receiver) close() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.abandon()
	v.closed = true
}

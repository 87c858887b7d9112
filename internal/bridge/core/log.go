package core

import (
	"slices"
	"sort"

	"github.com/twmb/franz-go/pkg/kerr"

	"kraftbridge/kraftwriter"
	"kraftbridge/metadata"
	"kraftbridge/phases"
)

// Log is a node's applied log at one moment. It never changes, so any goroutine may read it.
type Log struct {
	// Leader is the node that serves Epoch, or -1 if none is known to.
	Leader int32
	Epoch  int32
	// Serving means that this node is that leader. Only then may batches leave it.
	Serving bool
	// Complete means that Image holds a whole cluster, its ACLs included.
	Complete bool
	// Replayed means that all that the disk knew to be committed has been applied.
	Replayed  bool
	End       int64
	Timestamp int64
	Image     *metadata.Image
	// ShapedAt is the lowest offset whose Image is safe as a broker's first.
	ShapedAt int64
	// EpochBase lies below every epoch of this log. It is 0 until the log is founded.
	EpochBase int32

	batches []kraftwriter.Batch
	epochs  []epochStart
	marks   []mark
}

// Log returns the log as it may be shown now.
func (c *Core) Log() *Log {
	l := c.ledger
	log := &Log{
		Leader: -1, Epoch: l.epoch(), End: l.End, Timestamp: l.Timestamp, Image: l.image, ShapedAt: l.shapedAt,
		EpochBase: c.founding.EpochBase, batches: l.batches, epochs: l.Epochs, marks: l.marks,
	}
	log.Complete, log.Replayed = c.phase() != phases.Starting, c.replayed
	// While starting, the log is a partial copy of ZooKeeper, and no one may be sent to read it.
	if c.leaderServes() && log.Complete && !c.exported {
		log.Leader, log.Serving = l.Leader, l.Leader == c.cfg.NodeID
	}
	return log
}

// leaderServes reports whether raft's leader has announced its epoch, and carries on in it.
func (c *Core) leaderServes() bool {
	return c.role.Leader == c.ledger.Leader && c.epochOf(c.role.Term) == c.ledger.epoch() && !c.outdated()
}

// Telling reports whether the core must hear of a broker's fetch.
func (l *Log) Telling(f Fetch) bool {
	return !l.Serving || max(f.Epoch, f.LeaderEpoch) > l.Epoch || l.Foreign(f.Offset, f.Epoch)
}

// Start returns the offset of the oldest batch that is kept.
func (l *Log) Start() int64 {
	if len(l.batches) == 0 {
		return l.End
	}
	return l.batches[0].BaseOffset
}

// Foreign reports whether a reader that ends at offset, with a last batch of
// epoch, holds something that this log never issued. A node that is not
// serving may be behind, so it knows only the epochs before the log's own. One
// that serves may have been deposed, so it cannot judge a later epoch.
func (l *Log) Foreign(offset int64, epoch int32) bool {
	switch {
	case offset == 0:
		return false
	case offset < 0 || l.EpochBase > 0 && epoch <= l.EpochBase:
		return true
	case !l.Serving, epoch > l.Epoch:
		return false
	}
	i := slices.IndexFunc(l.epochs, func(e epochStart) bool { return e.Epoch == epoch })
	if i < 0 {
		forgotten := len(l.epochs) > keptEpochs && epoch < l.epochs[0].Epoch
		return !forgotten || offset > l.epochs[0].Start
	}
	end := l.End
	if i+1 < len(l.epochs) {
		end = l.epochs[i+1].Start
	}
	return offset <= l.epochs[i].Start || offset > end || !l.boundary(offset)
}

func (l *Log) boundary(offset int64) bool {
	rest := batchesFrom(l.batches, offset)
	return offset < l.Start() || offset == l.End || len(rest) > 0 && rest[0].BaseOffset == offset
}

// EpochError is why this node does not serve a reader at epoch, or 0.
func (l *Log) EpochError(epoch int32) int16 {
	switch {
	case epoch < l.Epoch:
		return kerr.FencedLeaderEpoch.Code
	case epoch > l.Epoch:
		return kerr.UnknownLeaderEpoch.Code
	case !l.Serving:
		return kerr.NotLeaderForPartition.Code
	}
	return 0
}

// Read returns whole batches from offset, at least one if there is any. The high
// watermark is -1 unless they reach the end: a starting broker takes what it
// holds for the whole cluster as soon as it hears one, and sets aside every log that this lacks.
func (l *Log) Read(offset int64, maxBytes int) (data []byte, highWatermark int64) {
	for _, batch := range batchesFrom(l.batches, offset) {
		if len(data) > 0 && len(data)+len(batch.Bytes) > maxBytes {
			return data, -1 // guards: partial-reply
		}
		data = append(data, batch.Bytes...)
	}
	return data, l.End
}

// OffsetAt returns the end offset of a voter that holds raft's log up to index, or -1 if that is too long ago.
func (l *Log) OffsetAt(index uint64) int64 {
	n := sort.Search(len(l.marks), func(i int) bool { return l.marks[i].index > index })
	if n == 0 {
		return -1
	}
	return l.marks[n-1].end
}

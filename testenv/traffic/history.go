package traffic

import (
	"fmt"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"
)

// history is what the clients were told.
type history struct {
	writes     []write              // a record's id is its index, so ids rise in the order of sending
	deliveries []entry              // what the consumer group received; it may receive a record twice
	commits    int                  // acknowledged offset commits of the active group
	promises   map[position]promise // the bounds on each committed offset now
	readings   []reading
	topics     map[string]topicState // the topics that the admin client made
	clients    []clientResult
}

// evidence is what the cluster holds after the traffic has stopped.
type evidence struct {
	log      []entry // both topics as a read_committed consumer sees them, each partition in offset order
	readings []reading
	topics   map[string]bool // every topic that exists; true if its leaders answer
}

type partition struct {
	topic string
	index int32
}

func (p partition) String() string { return fmt.Sprintf("%s-%d", p.topic, p.index) }

type fate int

const (
	unknown      fate = iota // no clear answer came: it may be in the log, once
	acknowledged             // it must be in the log, at its offset
	aborted                  // no commit was asked for: it must never be visible
)

type write struct {
	partition
	offset      int64 // -1 unless a broker named one
	fate        fate
	transaction int // from 1; 0 outside a transaction
}

// entry is a record as it was read.
type entry struct {
	partition
	offset int64
	id     int // -1 if no client of ours wrote this value
}

func entryOf(r *kgo.Record) entry {
	id, err := strconv.Atoi(string(r.Value))
	if err != nil {
		id = -1
	}
	return entry{partition{r.Topic, r.Partition}, r.Offset, id}
}

type position struct {
	group string
	partition
}

// promise bounds a committed offset: a commit with no clear answer may have been applied.
type promise struct {
	acknowledged int64 // the latest acknowledged commit, or -1
	attempted    int64 // the highest commit sent
}

// reading is a committed offset as the coordinator gave it, with the promise that held at that time.
type reading struct {
	position
	promise
	got int64 // -1 if there was none
}

type topicState int

const (
	topicCreated  topicState = iota + 1
	topicDeleting            // asked for, with no clear answer yet
	topicDeleted
)

type clientResult struct {
	pause   Pause
	failure error
}

// newRecord enters a write of unknown fate, and returns its id and the record to send.
func (h *history) newRecord(p partition, transaction int) (int, *kgo.Record) {
	id := len(h.writes)
	h.writes = append(h.writes, write{partition: p, offset: -1, transaction: transaction})
	return id, &kgo.Record{Topic: p.topic, Partition: p.index, Value: strconv.AppendInt(nil, int64(id), 10)}
}

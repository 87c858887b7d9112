package core

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"kraftbridge/phases"
)

const (
	// formatVersion is the version of raft entries and of a snapshot's state.
	formatVersion = 1
	// partVersion starts an entry that holds only the leading bytes of the next whole entry's batches.
	partVersion = 2
)

// control is the part of the replicated state that Kafka's log cannot hold.
type control struct {
	// Phase HandedOver is the seal.
	Phase      phases.Phase      `json:"phase"`
	Transition phases.Transition `json:"transition,omitempty"`
	// GivenUp is the last transition if it was given up, and Failure says why.
	GivenUp phases.Transition `json:"given_up,omitempty"`
	Failure string            `json:"failure,omitempty"`
	// ControllerEpoch is the ZooKeeper controller epoch of the latest leader in dual-write.
	// Before that it is the highest that a takeover may claim.
	ControllerEpoch int32 `json:"controller_epoch,omitempty"`
	// ProducerIDLimit bounds the producer ids that ZooKeeper has reserved.
	ProducerIDLimit int64 `json:"producer_id_limit,omitempty"`
	// Formatted lists the brokers that came up in KRaft mode on new disks.
	Formatted []int32 `json:"formatted,omitempty"`
	// Interrupted has the broker epoch of each old controller that was fenced before it had resigned.
	Interrupted map[int32]int64 `json:"interrupted,omitempty"`
	// SwitchedAt is the offset of the last takeover or rollback.
	SwitchedAt int64 `json:"switched_at,omitempty"`
	// RolledBackAt is the time of the last rollback, in Unix milliseconds.
	RolledBackAt int64 `json:"rolled_back_at,omitempty"`
	// Outdated is how the log was found to have lost its end. Nothing follows it.
	Outdated string `json:"outdated,omitempty"`
}

func (c control) samePlace(o control) bool { return c.Phase == o.Phase && c.Transition == o.Transition }

func (c control) equal(o control) bool {
	return c.samePlace(o) && c.GivenUp == o.GivenUp && c.Failure == o.Failure && c.Outdated == o.Outdated &&
		c.ControllerEpoch == o.ControllerEpoch && c.ProducerIDLimit == o.ProducerIDLimit && c.SwitchedAt == o.SwitchedAt &&
		c.RolledBackAt == o.RolledBackAt && slices.Equal(c.Formatted, o.Formatted) && maps.Equal(c.Interrupted, o.Interrupted)
}

// header precedes the finished Kafka batches of an entry.
type header struct {
	// Base is the end offset that the entry continues from.
	Base    int64   `json:"base"`
	Leader  int32   `json:"leader"`
	Control control `json:"control"`
	// Written is the offset up to which ZooKeeper holds the log.
	Written int64 `json:"written,omitempty"`
	// Snapshot has every node take one after this entry, so that all export the same files.
	// It does not count if the entry itself has a topic or a setting that ZooKeeper lacks.
	Snapshot bool `json:"snapshot,omitempty"`
}

// An entry is a version byte, the header's length as a uvarint, the header as JSON, and the batches.
func encodeHeader(h header) []byte {
	text := mustJSON(h)
	return append(binary.AppendUvarint([]byte{formatVersion}, uint64(len(text))), text...)
}

// encodeEntries splits a decision that one entry cannot hold. Its parts count only with the whole entry that follows
// them in their term, so it still commits at once or not at all. Anything smaller stays readable for older nodes.
func encodeEntries(h header, batches []byte, limit int) (entries [][]byte) {
	head := encodeHeader(h)
	if len(head)+len(batches) > limit {
		for size := limit / 4; len(batches) > size; batches = batches[size:] {
			entries = append(entries, append([]byte{partVersion}, batches[:size]...))
		}
	}
	return append(entries, slices.Concat(head, batches))
}

func decodeEntry(data []byte) (h header, batches []byte, err error) {
	if err := checkVersion(int(data[0])); err != nil {
		return h, nil, err
	}
	size, n := binary.Uvarint(data[1:])
	if n <= 0 || size > uint64(len(data)-1-n) {
		return h, nil, errors.New("its header is cut short")
	}
	text, batches := data[1+n:][:size], data[1+n:][size:]
	return h, batches, json.Unmarshal(text, &h)
}

func checkVersion(version int) error {
	if version != formatVersion {
		return fmt.Errorf("it has format %d and this release reads format %d; run the release that wrote it, or a later one", version, formatVersion)
	}
	return nil
}

func mustJSON[T header | checkpoint](value T) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err) // plain data
	}
	return text
}

package raftloop

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"kraftbridge/internal/bridge/raft"
)

// A request is wireVersion, then its JSON and its raft message, each after a 4-byte length, then its chunk.
// A response is wireVersion alone: answers travel as requests of their own.
const (
	wireVersion  = 1
	maxJSONBytes = 2 * raft.MaxStateBytes
)

// request is a message and, if that has a snapshot, the part of its file that starts at Offset.
type request struct {
	raft.Message
	Offset int64
	chunk  []byte
}

func (r request) encode() ([]byte, error) {
	header, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	raftBytes := proto.Size(r.Raft)
	b := append(make([]byte, 0, 1+4+len(header)+4+raftBytes+len(r.chunk)), wireVersion)
	b = append(binary.BigEndian.AppendUint32(b, uint32(len(header))), header...)
	b = binary.BigEndian.AppendUint32(b, uint32(raftBytes))
	if r.Raft != nil {
		if b, err = (proto.MarshalOptions{}).MarshalAppend(b, r.Raft); err != nil {
			return nil, err
		}
	}
	return append(b, r.chunk...), nil
}

// decodeRequest copies all but the chunk out of b.
func decodeRequest(b []byte) (r request, err error) {
	switch {
	case len(b) > MaxRequestBytes:
		return r, fmt.Errorf("a raft request of %d bytes exceeds the limit of %d", len(b), MaxRequestBytes)
	case len(b) == 0:
		return r, errors.New("malformed raft request: it is empty")
	case b[0] != wireVersion:
		return r, fmt.Errorf("a raft request has version %d, and this release speaks version %d: run one release on every voter", b[0], wireVersion)
	}
	header, rest, headerOK := cutSection(b[1:])
	raft, chunk, raftOK := cutSection(rest)
	if !headerOK || !raftOK {
		return r, errors.New("malformed raft request: it is cut off")
	}
	// The decoders' own errors may quote the input.
	if len(header) > maxJSONBytes || json.Unmarshal(header, &r) != nil {
		return r, errors.New("malformed raft request: its header is unreadable")
	}
	if len(raft) > 0 {
		if r.Raft = new(pb.Message); proto.Unmarshal(raft, r.Raft) != nil {
			return r, errors.New("malformed raft request: its message is unreadable")
		}
	}
	var fileBytes int64
	if r.Snapshot != nil {
		fileBytes = r.Snapshot.Size
	}
	if r.chunk = chunk; r.Offset < 0 || r.Offset > fileBytes || int64(len(chunk)) > fileBytes-r.Offset {
		return r, errors.New("malformed raft request: it holds bytes that belong to no snapshot")
	}
	return r, nil
}

func cutSection(b []byte) (section, rest []byte, ok bool) {
	if len(b) < 4 || uint64(binary.BigEndian.Uint32(b)) > uint64(len(b)-4) {
		return nil, nil, false
	}
	end := 4 + int(binary.BigEndian.Uint32(b))
	return b[4:end], b[end:], true
}

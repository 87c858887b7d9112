package raftloop

import (
	"hash/crc32"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"kraftbridge/internal/bridge/raft"
)

func sampleRequests() []request {
	hello := raft.Message{ClusterID: "cluster", Voters: []int32{0, 1, 2}, From: raft.NewID(1, 5), Hello: &raft.Hello{}}
	snapshot := raft.Message{Raft: &pb.Message{Type: pb.MsgSnap.Enum()}, Snapshot: &raft.Snapshot{Size: 9}}
	entries := raft.Message{Raft: &pb.Message{Type: pb.MsgApp.Enum(), Entries: []*pb.Entry{{Data: []byte("data")}}}}
	return []request{{Message: hello}, {Message: snapshot, Offset: 3, chunk: []byte("abc")}, {Message: entries}}
}

func FuzzDecodeRequest(f *testing.F) {
	for _, r := range sampleRequests() {
		b, err := r.encode()
		require.NoError(f, err)
		f.Add(b)
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		r, err := decodeRequest(b)
		if err != nil {
			return
		}
		b, err = r.encode()
		require.NoError(t, err)
		again, err := decodeRequest(b)
		require.NoError(t, err)
		require.True(t, proto.Equal(r.Raft, again.Raft))
		r.Raft, again.Raft = nil, nil
		require.Equal(t, r, again)
	})
}

func TestHandleRefusesMalformedRequests(t *testing.T) {
	c := newCluster(t, 3)
	c.start(0)
	hello, err := sampleRequests()[0].encode()
	require.NoError(t, err)
	refuses := func(request []byte, want string) {
		_, err := c.member(0).Handle(t.Context(), request)
		require.ErrorContains(t, err, want)
	}
	for size := range hello {
		refuses(hello[:size], "malformed")
	}
	refuses(append(hello, 0), "belong to no snapshot")
	refuses([]byte{9}, "version 9")
	refuses(make([]byte, MaxRequestBytes+1), "exceeds the limit")
	chunk, err := sampleRequests()[1].encode()
	require.NoError(t, err)
	refuses(chunk, "belongs to cluster")
	c.awaitFiles(0, 1)
	_, err = c.member(0).Handle(t.Context(), hello)
	require.NoError(t, err)
}

func TestReceiverChecksOrderAndChecksum(t *testing.T) {
	var v receiver
	dir := t.TempDir()
	add := func(offset int64, chunk string) (string, error) {
		s := &raft.Snapshot{Size: 6, Checksum: crc32.Checksum([]byte("aabbcc"), castagnoli)}
		return v.add(dir, request{Message: raft.Message{Snapshot: s}, Offset: offset, chunk: []byte(chunk)})
	}
	_, err := add(2, "bb")
	require.ErrorContains(t, err, "out of order")
	_, err = add(0, "aabbcX")
	require.ErrorIs(t, err, errChecksum)

	var path string
	for _, offset := range []int64{0, 0, 2, 2, 4} {
		require.Empty(t, path)
		path, err = add(offset, "aabbcc"[offset:offset+2])
		require.NoError(t, err)
	}
	file, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, "aabbcc", string(file))
	files, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, files, 1)
}

package store

import (
	"bytes"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"
	pb "go.etcd.io/raft/v3/raftpb"

	"kraftbridge/internal/bridge/raft"
)

func open(t testing.TB, dir string) *Store {
	s, err := Open(dir, "cluster", 7)
	require.NoError(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func entry(index, term uint64, size int) *pb.Entry {
	return &pb.Entry{Index: &index, Term: &term, Data: bytes.Repeat([]byte{byte(index + term)}, size)}
}

// contents is all that a Storage holds, in a form that compares with ==.
func contents(s raft.Storage) (string, error) {
	state, slots, err := s.Load()
	if err != nil {
		return "", err
	}
	entries, err := s.Entries(state.Base.Index+1, state.Last+1)
	text := fmt.Sprint(state, slots)
	for _, e := range entries {
		text += fmt.Sprint(e.GetIndex(), e.GetTerm(), e.GetType(), checksum(nil, e.GetData()), ";")
	}
	return text, err
}

func TestStoreAgreesWithMemory(t *testing.T) {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 1))
	s, model := open(t, dir), &raft.Memory{}
	id := s.ID()
	sizes := []int{0, 1, 300, pieceBytes - 1, pieceBytes, pieceBytes + 1, 2 * pieceBytes}
	var state raft.State
	for range 80 {
		state.Term++
		switch kept := state.Last - state.Base.Index; random.IntN(8) {
		case 0:
			state.Last -= random.Uint64N(kept + 1)
		case 1:
			state.Base.Index += random.Uint64N(kept + 1)
		case 2:
			state.Base.Index = state.Base.Index + 1 + random.Uint64N(kept+3)
			state.Last = state.Base.Index
			state.Snapshot = raft.Snapshot{Index: state.Last, State: []byte("state"), Path: filepath.Join(dir, "kraftbridge-x")}
		case 3:
			require.NoError(t, s.Close())
			s = open(t, dir)
		}
		var entries []*pb.Entry
		for range random.IntN(4) {
			state.Last++
			entries = append(entries, entry(state.Last, state.Term, sizes[random.IntN(len(sizes))]))
		}
		w := raft.Write{State: state, Entries: entries}
		require.NoError(t, s.Save(w))
		require.NoError(t, model.Save(w))
		want, err := contents(model)
		require.NoError(t, err)
		got, err := contents(s)
		require.NoError(t, err)
		require.Equal(t, want, got)
		for _, outside := range []uint64{state.Base.Index, state.Last + 1} {
			_, err = s.Entries(outside, outside+1)
			require.Error(t, err, "entry %d was not deleted", outside)
		}
	}
	require.Equal(t, id, s.ID())
}

func TestSmallEntryAfterHugeOneIsASmallWrite(t *testing.T) {
	s := open(t, t.TempDir())
	require.NoError(t, s.Save(raft.Write{State: raft.State{Last: 1}, Entries: []*pb.Entry{entry(1, 1, 8<<20)}}))
	before := s.db.Stats().TxStats
	require.NoError(t, s.Save(raft.Write{State: raft.State{Last: 2}, Entries: []*pb.Entry{entry(2, 1, 10)}}))
	after := s.db.Stats().TxStats
	require.Less(t, after.GetPageAlloc()-before.GetPageAlloc(), int64(1<<20))
}

func TestIdentity(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	_, ok, err := ClusterID(dir)
	require.NoError(t, err)
	require.False(t, ok)
	require.NoDirExists(t, dir)

	s := open(t, dir)
	require.EqualValues(t, 7, s.ID().Node())
	require.NotEqual(t, s.ID(), open(t, t.TempDir()).ID())
	info, err := os.Stat(filepath.Join(dir, FileName))
	require.NoError(t, err)
	require.Equal(t, fs.FileMode(0o600), info.Mode())
	_, err = Open(dir, "cluster", 7)
	require.ErrorContains(t, err, "in use by another process")
	require.NoError(t, s.Close())

	id, ok, err := ClusterID(dir)
	require.NoError(t, err)
	require.True(t, ok)
	require.Equal(t, "cluster", id)
	_, err = Open(dir, "other", 7)
	require.ErrorContains(t, err, `belongs to cluster "cluster", not to "other"`)
	_, err = Open(dir, "cluster", 8)
	require.ErrorContains(t, err, "belongs to node 7, not to node 8")

	s = open(t, dir)
	require.NoError(t, s.update(func(tx *bolt.Tx) error { return putJSON(tx, identityKey, identity{Format: 2}) }))
	require.NoError(t, s.Close())
	_, err = Open(dir, "cluster", 7)
	require.ErrorContains(t, err, "has format 2")
}

// sample returns a database's used bytes and its contents.
func sample(t testing.TB) (file []byte, want string) {
	s := open(t, t.TempDir())
	w := raft.Write{State: raft.State{Term: 3, Last: 40}}
	for i := range w.State.Last {
		w.Entries = append(w.Entries, entry(i+1, 3, 400))
	}
	require.NoError(t, s.Save(w))
	want, err := contents(s)
	require.NoError(t, err)
	file, err = os.ReadFile(s.path())
	require.NoError(t, err)
	require.NoError(t, s.view(func(tx *bolt.Tx) error {
		file = file[:tx.Size()]
		return nil
	}))
	return file, want
}

func reopen(t testing.TB, file []byte) (string, error) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, FileName), file, 0o600))
	s, err := Open(dir, "cluster", 7)
	if err != nil {
		return "", err
	}
	defer s.Close()
	return contents(s)
}

func TestTornFile(t *testing.T) {
	file, _ := sample(t)
	for size := 0; size < len(file); size += 2000 {
		_, err := reopen(t, file[:size])
		require.ErrorContains(t, err, "is damaged", "cut off at %d", size)
	}
	_, err := reopen(t, bytes.Repeat([]byte("not a database"), 4000))
	require.ErrorContains(t, err, "is damaged")
}

// requireHarmlessOrNoticed flips bits after the meta pages. bbolt takes a bad meta page for an unfinished write.
func requireHarmlessOrNoticed(t *testing.T, file []byte, want string, at uint, bits byte) (noticed bool) {
	start := uint(firstDataPage * os.Getpagesize())
	file = bytes.Clone(file)
	file[start+at%(uint(len(file))-start)] ^= bits
	got, err := reopen(t, file)
	if err != nil {
		require.ErrorContains(t, err, "is damaged")
		return true
	}
	require.Equal(t, want, got, "byte %d", at)
	return false
}

func TestCorruptPages(t *testing.T) {
	file, want := sample(t)
	noticed := 0
	for page := 0; page < len(file)-firstDataPage*os.Getpagesize(); page += os.Getpagesize() {
		for at := range 48 { // the page's header and first elements
			if requireHarmlessOrNoticed(t, file, want, uint(page+at), 0x01) {
				noticed++
			}
		}
	}
	require.Greater(t, noticed, 48)
}

func FuzzCorruptFile(f *testing.F) {
	file, want := sample(f)
	f.Add(uint(9000), byte(1))
	f.Fuzz(func(t *testing.T, at uint, bits byte) { requireHarmlessOrNoticed(t, file, want, at, bits) })
}

func TestFailedWriteKeepsWhatWasSaved(t *testing.T) {
	s := open(t, t.TempDir())
	require.NoError(t, s.Save(raft.Write{State: raft.State{Last: 1}, Entries: []*pb.Entry{entry(1, 1, 10)}}))
	want, err := contents(s)
	require.NoError(t, err)
	s.db.MaxSize = 1 << 20
	err = s.Save(raft.Write{State: raft.State{Last: 2}, Entries: []*pb.Entry{entry(2, 1, 2<<20)}})
	require.ErrorContains(t, err, "cannot write "+s.path())
	got, err := contents(s)
	require.NoError(t, err)
	require.Equal(t, want, got)
}

func TestFullDiskIsNamed(t *testing.T) {
	require.ErrorContains(t, WriteFailed("f", &fs.PathError{Op: "write", Err: syscall.ENOSPC}), "the disk is full")
	require.NotContains(t, WriteFailed("f", syscall.EIO).Error(), "full")
}

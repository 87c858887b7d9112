package store

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"

	bolt "go.etcd.io/bbolt"
	pb "go.etcd.io/raft/v3/raftpb"

	"kraftbridge/internal/bridge/raft"
)

// An entry is stored in pieces, under the keys (index, 0), (index, 1) and so on, because bbolt rewrites a whole leaf
// to add a key to it: one huge value would be written again with each of the next few entries.
// The first piece starts with the entry's term (8 bytes), type (1) and length (4).
const (
	pieceBytes  = 64<<10 - 64 // with its key and checksum, just under a whole number of pages
	headerBytes = 13
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(key, value []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, value)
}

func seal(key, value []byte) []byte {
	return binary.BigEndian.AppendUint32(value, checksum(key, value))
}

// unseal returns the value without its checksum, if that is right.
func unseal(key, sealed []byte) ([]byte, bool) {
	end := len(sealed) - crc32.Size
	if end < 0 || binary.BigEndian.Uint32(sealed[end:]) != checksum(key, sealed[:end]) {
		return nil, false
	}
	return sealed[:end], true
}

func putJSON[T identity | raft.State](tx *bolt.Tx, key []byte, v T) error {
	value, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return tx.Bucket(metaBucket).Put(key, seal(key, value))
}

func getJSON[T identity | raft.State](tx *bolt.Tx, key []byte, v *T) error {
	if tx.Bucket(metaBucket) == nil || tx.Bucket(logBucket) == nil {
		return fmt.Errorf("it has no %s", key)
	}
	value, ok := unseal(key, tx.Bucket(metaBucket).Get(key))
	if !ok {
		return fmt.Errorf("its %s is missing or fails its checksum", key)
	}
	return json.Unmarshal(value, v)
}

func pieceKey(index uint64, piece uint32) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(nil, index), piece)
}

func putEntry(log *bolt.Bucket, e *pb.Entry) error {
	rest := e.GetData()
	for piece := uint32(0); piece == 0 || len(rest) > 0; piece++ {
		size := min(len(rest), pieceBytes)
		value := make([]byte, 0, headerBytes+size+crc32.Size)
		if piece == 0 {
			value = append(binary.BigEndian.AppendUint64(value, e.GetTerm()), byte(e.GetType()))
			value = binary.BigEndian.AppendUint32(value, uint32(len(rest)))
		}
		key := pieceKey(e.GetIndex(), piece)
		if err := log.Put(key, seal(key, append(value, rest[:size]...))); err != nil {
			return err
		}
		rest = rest[size:]
	}
	return nil
}

// scan visits copies of the entries in [lo, hi).
func scan(tx *bolt.Tx, lo, hi uint64, visit func(*pb.Entry)) error {
	c := tx.Bucket(logBucket).Cursor()
	key, sealed := c.Seek(pieceKey(lo, 0))
	next := func(index uint64, piece uint32) ([]byte, bool) {
		value, ok := unseal(key, sealed)
		ok = ok && bytes.Equal(key, pieceKey(index, piece))
		key, sealed = c.Next()
		return value, ok
	}
	for index := lo; index < hi; index++ {
		e, ok := readEntry(index, next)
		if !ok {
			return fmt.Errorf("entry %d is missing or fails its checksum", index)
		}
		visit(e)
	}
	return nil
}

func readEntry(index uint64, next func(index uint64, piece uint32) ([]byte, bool)) (*pb.Entry, bool) {
	value, ok := next(index, 0)
	if !ok || len(value) < headerBytes {
		return nil, false
	}
	e := &pb.Entry{Index: &index, Term: new(binary.BigEndian.Uint64(value)), Type: pb.EntryType(value[8]).Enum()}
	size := int(binary.BigEndian.Uint32(value[9:]))
	if size > raft.MaxEntryBytes {
		return nil, false
	}
	e.Data = append(make([]byte, 0, size), value[headerBytes:]...)
	for piece := uint32(1); ok && len(e.Data) < size; piece++ {
		value, ok = next(index, piece)
		e.Data = append(e.Data, value...)
	}
	return e, ok && len(e.Data) == size
}

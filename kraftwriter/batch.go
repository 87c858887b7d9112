package kraftwriter

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"

	"kraftbridge/metadata"
)

// Where the fields of a batch's header start.
const (
	lengthAt       = 8
	epochAt        = 12 // the length counts from here
	magicAt        = 16
	crcAt          = 17
	attributesAt   = 21 // the checksum covers from here
	lastDeltaAt    = 23
	maxTimestampAt = 35
	countAt        = 57
	headerBytes    = 61
)

const (
	magic            = 2
	controlAttribute = 0x20
	compressionMask  = 0x07

	// Kafka's limits on the batches of a metadata log.
	maxBatchBytes   = 8 << 20
	maxBatchRecords = 10_000
	// maxReadBytes leaves room above what Kafka writes, and bounds what a damaged length can claim.
	maxReadBytes = 2 * maxBatchBytes
)

// ErrTorn marks data that ends in the middle of a batch, as a Fetch reply or
// the log of a process that was killed may.
var ErrTorn = errors.New("the data ends in the middle of a batch")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Batch is one Kafka record batch of a metadata log or snapshot.
type Batch struct {
	BaseOffset int64
	Epoch      int32
	Timestamp  int64 // milliseconds since 1970
	Count      int32
	Control    bool
	Bytes      []byte // the whole batch, header included
}

// End returns the offset that follows the batch.
func (b Batch) End() int64 { return b.BaseOffset + int64(b.Count) }

// Split cuts data into batches, which share its memory, and checks their
// checksums. With an error it returns the good batches that came first.
func Split(data []byte) ([]Batch, error) {
	var batches []Batch
	for at := 0; at < len(data); {
		batch, err := parseBatch(data[at:])
		if err != nil {
			return batches, fmt.Errorf("batch at byte %d: %w", at, err)
		}
		batches, at = append(batches, batch), at+len(batch.Bytes)
	}
	return batches, nil
}

// batchSize returns the whole size of the batch that data starts with.
func batchSize(data []byte) (int, error) {
	if len(data) < epochAt {
		return 0, ErrTorn
	}
	size := epochAt + int64(binary.BigEndian.Uint32(data[lengthAt:]))
	if size < headerBytes || size > maxReadBytes {
		return 0, fmt.Errorf("a size of %d bytes is impossible", size)
	}
	return int(size), nil
}

func parseBatch(data []byte) (Batch, error) {
	size, err := batchSize(data)
	if err != nil {
		return Batch{}, err
	}
	if size > len(data) {
		return Batch{}, ErrTorn
	}
	data = data[:size:size]
	attributes := binary.BigEndian.Uint16(data[attributesAt:])
	batch := Batch{
		BaseOffset: int64(binary.BigEndian.Uint64(data)),
		Epoch:      int32(binary.BigEndian.Uint32(data[epochAt:])),
		Timestamp:  int64(binary.BigEndian.Uint64(data[maxTimestampAt:])),
		Count:      int32(binary.BigEndian.Uint32(data[countAt:])),
		Control:    attributes&controlAttribute != 0,
		Bytes:      data,
	}
	switch {
	case data[magicAt] != magic:
		return Batch{}, fmt.Errorf("message format %d is not that of a metadata log", data[magicAt])
	case crc32.Checksum(data[attributesAt:], castagnoli) != binary.BigEndian.Uint32(data[crcAt:]):
		return Batch{}, errors.New("the checksum does not match")
	case attributes&compressionMask != 0:
		return Batch{}, errors.New("it is compressed, which no metadata log is")
	case batch.Count < 1 || int(batch.Count) > size || int32(binary.BigEndian.Uint32(data[lastDeltaAt:])) != batch.Count-1:
		return Batch{}, fmt.Errorf("a count of %d records does not fit its offsets and size", batch.Count)
	case batch.BaseOffset < 0 || batch.BaseOffset > math.MaxInt64-math.MaxInt32:
		return Batch{}, fmt.Errorf("offset %d is impossible", batch.BaseOffset)
	}
	return batch, nil
}

// readBatch reads the next batch into buf, and returns io.EOF if there is none.
// After an error buf holds what was consumed.
func readBatch(r io.Reader, buf *bytes.Buffer) (Batch, error) {
	buf.Reset()
	if _, err := buf.ReadFrom(io.LimitReader(r, epochAt)); err != nil {
		return Batch{}, err
	}
	if buf.Len() == 0 {
		return Batch{}, io.EOF
	}
	size, err := batchSize(buf.Bytes())
	if err != nil {
		return Batch{}, err
	}
	if _, err := buf.ReadFrom(io.LimitReader(r, int64(size-epochAt))); err != nil {
		return Batch{}, err
	}
	return parseBatch(buf.Bytes())
}

// Records decodes the batch's metadata records. A control batch has none.
func (b Batch) Records() ([]metadata.Record, error) {
	if b.Control {
		return nil, nil
	}
	records := make([]metadata.Record, 0, min(max(b.Count, 0), maxBatchRecords))
	err := b.each(func(value []byte) error {
		record, _, err := metadata.DecodeRecord(value)
		records = append(records, record)
		return err
	})
	if err != nil {
		return nil, err
	}
	return records, nil
}

// Replay applies the batch's metadata records, from offset from on. After an error builder holds some of them.
func (b Batch) Replay(builder *metadata.Builder, from int64) error {
	if b.Control {
		return nil
	}
	offset := b.BaseOffset
	return b.each(func(value []byte) error {
		if offset++; offset <= from {
			return nil
		}
		return builder.ReplayEncoded(value)
	})
}

// each visits the value of every record.
func (b Batch) each(visit func(value []byte) error) error {
	rest := b.Bytes[min(headerBytes, len(b.Bytes)):]
	for offset := b.BaseOffset; offset < b.End(); offset++ {
		_, value, after, ok := cutRecord(rest)
		if !ok {
			return fmt.Errorf("offset %d: the record is malformed", offset)
		}
		if err := visit(value); err != nil {
			return fmt.Errorf("offset %d: %w", offset, err)
		}
		rest = after
	}
	if len(rest) > 0 {
		return fmt.Errorf("offset %d: the batch holds more than its %d records", b.BaseOffset, b.Count)
	}
	return nil
}

func cutRecord(data []byte) (key, value, rest []byte, ok bool) {
	body, rest, ok := cutField(data)
	if !ok || len(body) == 0 {
		return nil, nil, nil, false
	}
	body = body[1:] // attributes
	for range 2 {   // the timestamp and offset deltas
		_, n := binary.Varint(body)
		if n <= 0 {
			return nil, nil, nil, false
		}
		body = body[n:]
	}
	key, body, keyOK := cutField(body)
	value, body, valueOK := cutField(body)
	return key, value, rest, keyOK && valueOK && string(body) == "\x00" // no headers
}

// cutField takes a field that is led by its length, -1 for null.
func cutField(data []byte) (field, rest []byte, ok bool) {
	size, n := binary.Varint(data)
	if n <= 0 || size < -1 || size > int64(len(data)-n) {
		return nil, nil, false
	}
	end := n + int(max(size, 0))
	return data[n:end], data[end:], true
}

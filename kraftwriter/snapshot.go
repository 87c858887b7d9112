package kraftwriter

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"kraftbridge/metadata"
)

// SnapshotID names a snapshot by the offset that follows its last record, and that record's epoch.
type SnapshotID struct {
	EndOffset int64
	Epoch     int32
}

// WriteSnapshot streams image as a Kafka snapshot, a batch at a time. The
// timestamp is that of the last record that image contains. Equal arguments
// give equal bytes.
func WriteSnapshot(w io.Writer, id SnapshotID, timestamp int64, image *metadata.Image) error {
	if image.Level() == 0 {
		return errors.New("write snapshot: metadata.version is not set, so Kafka would take the snapshot for an empty cluster")
	}
	at := Position{Epoch: id.Epoch, Timestamp: timestamp}
	header := appendControl(nil, at, controlSnapshotHeader, binary.BigEndian.AppendUint64(nil, uint64(timestamp)))
	at.Offset++
	p := packer{buf: header, at: at, level: image.Level()}
	for record := range image.TransientRecords() {
		if err := p.addGroup([]metadata.Record{record}); err != nil {
			return fmt.Errorf("write snapshot: %w", err)
		}
		if p.start > 0 { // finished batches precede the open one
			if _, err := w.Write(p.buf[:p.start]); err != nil {
				return fmt.Errorf("write snapshot: %w", err)
			}
			p.buf, p.start = append(p.buf[:0], p.buf[p.start:]...), 0
		}
	}
	p.closeBatch()
	if _, err := w.Write(appendControl(p.buf, p.at, controlSnapshotFooter, nil)); err != nil {
		return fmt.Errorf("write snapshot: %w", err)
	}
	return nil
}

// ReadSnapshot replays a snapshot. Unlike Kafka it insists on the footer, since
// brokers delete the logs of topics that a snapshot cut short would lack.
func ReadSnapshot(r io.Reader) (*metadata.Image, error) {
	image, err := readSnapshot(bufio.NewReader(r))
	if err != nil {
		return nil, fmt.Errorf("read snapshot: %w", err)
	}
	return image, nil
}

func readSnapshot(r io.Reader) (*metadata.Image, error) {
	var buf bytes.Buffer
	builder := metadata.Empty().Edit()
	for offset, finished := int64(0), false; ; {
		batch, err := readBatch(r, &buf)
		switch {
		case errors.Is(err, io.EOF) && finished:
			return builder.Freeze(), nil
		case errors.Is(err, io.EOF):
			return nil, errors.New("it is cut short: the footer is missing")
		case finished:
			return nil, errors.New("data follows the footer")
		case err != nil:
			return nil, fmt.Errorf("batch at offset %d: %w", offset, err)
		case offset == 0 && !batch.opensWith(controlSnapshotHeader):
			return nil, errors.New("it does not start with a snapshot header")
		case batch.BaseOffset != offset:
			return nil, fmt.Errorf("a batch at offset %d follows one that ends at %d", batch.BaseOffset, offset)
		}
		if err := replaySnapshotBatch(builder, batch); err != nil {
			return nil, err
		}
		offset, finished = batch.End(), batch.opensWith(controlSnapshotFooter)
	}
}

func replaySnapshotBatch(builder *metadata.Builder, batch Batch) error {
	if batch.Control {
		return nil
	}
	return batch.each(func(value []byte) error {
		if err := builder.ReplayEncoded(value); err != nil || !builder.InTransaction() {
			return err
		}
		return errors.New("a snapshot cannot hold a transaction")
	})
}

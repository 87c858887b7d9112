package node

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"kraftbridge/internal/base/statefile"
	"kraftbridge/internal/bridge/core"
	"kraftbridge/kraftwriter"
	"kraftbridge/metadata"
)

// takeSnapshot needs no temporary name: the file counts only once raft has recorded it.
func (n *node) takeSnapshot(e core.Snapshot) error {
	path := filepath.Join(n.cfg.Dir, e.Name)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err == nil {
		buffer := bufio.NewWriter(file)
		err = errors.Join(kraftwriter.WriteSnapshot(buffer, e.ID, e.Timestamp, e.Image), buffer.Flush(), file.Sync(), file.Close(), statefile.SyncDir(n.cfg.Dir))
	}
	if err != nil {
		return fmt.Errorf("cannot write a snapshot: %w; check the disk and its free space, then start the node again", err)
	}
	n.raft.Compact(e.Index, e.State, path)
	n.log.Debug().Int64("offset", e.ID.EndOffset).Msg("wrote a snapshot")
	return nil
}

func readSnapshot(path string) (*metadata.Image, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	image, err := kraftwriter.ReadSnapshot(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; empty the directory, and the node will rejoin from the others", path, err)
	}
	return image, nil
}

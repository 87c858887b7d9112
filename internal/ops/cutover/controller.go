package cutover

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	nodeconfig "kraftbridge/internal/bridge/config"
	"kraftbridge/internal/kafka/logdirs"
	"kraftbridge/internal/ops/plan"
	"kraftbridge/kraftwriter"
	"kraftbridge/metadata"
)

// prepareController gives a controller the build's snapshot as its whole log. meta.properties
// goes first and comes last: with it and no log, Kafka would found a new, empty cluster.
func (j *Job) prepareController(w *work, b *built, n Node) error {
	dir := n.MetadataDir
	meta, log := filepath.Join(dir, logdirs.MetaFile), filepath.Join(dir, logdirs.MetadataLog)
	entry, used, err := examineController(w, n)
	if err != nil {
		return err
	}
	if quorum, problems := nodeconfig.InspectQuorum(n.document); len(problems) == 0 {
		j.enforce(&w.Result, plan.Electable(quorum))
	} else {
		w.note(n.File, "See that their principal is in super.users.", "whether the controllers can elect a leader was not checked: %v", problems[0])
	}
	same := entry != nil && entry.Build == b.Epoch
	switch {
	case slices.ContainsFunc(n.Voters, func(id int32) bool { return b.Brokers[id] != nil }):
		w.refuse(n.File, "Give the controllers ids that no broker has.", "one of the voters %v has a broker's id", n.Voters)
	case entry == nil && (exists(meta) || exists(log)), entry != nil && entry.ClusterID != b.ClusterID:
		w.refuse(dir, "Give the controller an empty directory, and do not run kafka-storage format.", "it is formatted or has a metadata log, and not by this cutover")
	case entry != nil && entry.Build > b.Epoch:
		w.refuse(dir, "Copy the directory of the last cutover build here.", "it was prepared from a later build than this one")
	case used && (same || !b.Recovery):
		w.refuse(dir, "If no broker has run in KRaft mode, empty the directory and prepare again. Otherwise leave it: it is the cluster's metadata.", "a controller has already run on it")
	}
	w.did("controller %d: the build's metadata in %s", n.ID, dir)
	if !same || !exists(meta) || !holds(dir, b.Build) {
		target := kraftwriter.Directory{
			ClusterID: b.ClusterID, NodeID: n.ID, DirectoryID: metadata.NewUUID(rand.Reader), Voters: n.Voters,
			Epoch: b.Epoch, Snapshot: b.snapshotID(), SnapshotPath: j.snapshotPath(b.Build),
		}
		w.then(func() error { return j.disk.remove(meta) })
		if used {
			w.then(func() error { return j.disk.rename(log, filepath.Join(dir, asideName(metadataLog, b.Build, 0))) })
		}
		entry := journal{header: newHeader(b.ClusterID), Build: b.Epoch, Recovery: b.Recovery, MetadataDir: dir}
		w.then(func() error { return j.disk.save(filepath.Join(dir, journalFile), entry, kafkaMode) })
		w.then(func() error {
			return j.disk.do(
				func() error { _, err := kraftwriter.WriteLog(dir, target); return err },
				func() error { return adoptAll(log) },
				func() error { return kraftwriter.WriteMetaProperties(dir, target) })
		})
	} else if found, err := logdirs.ReadMeta(dir); err != nil {
		return err
	} else if found.Broker != n.ID {
		w.refuse(dir, "Give each controller a directory of its own, or undo first.", "it was prepared for controller %d, not %d", found.Broker, n.ID)
	}
	w.then(func() error { return j.disk.do(func() error { return adopt(meta) }) })
	return nil
}

// examineController returns the directory's journal, and whether Kafka has run on its log.
func examineController(w *work, n Node) (entry *journal, used bool, err error) {
	if err := refuseLocked(w, n.MetadataDir); err != nil {
		return nil, false, err
	}
	if entry, err = loadJournal(n.MetadataDir); err != nil {
		return nil, false, err
	}
	files, err := os.ReadDir(filepath.Join(n.MetadataDir, logdirs.MetadataLog))
	// Kafka opens a segment as it starts, and the build has none.
	return entry, slices.ContainsFunc(files, func(f fs.DirEntry) bool { return strings.HasSuffix(f.Name(), ".log") }), absentIsFine(err)
}

func refuseLocked(w *work, dir string) error {
	locked, err := logdirs.Locked(dir)
	if locked {
		w.refuse(dir, remedyStop, "a process holds its lock, so the server is running")
	}
	if err != nil {
		return fmt.Errorf("%s: %w", dir, err)
	}
	return nil
}

// holds reports whether dir replays to the end of the build's snapshot.
func holds(dir string, b *Build) bool {
	log, err := kraftwriter.ReadDirectory(dir)
	return err == nil && log.EndOffset == b.Offset && log.Epoch == b.Epoch
}

func adoptAll(dir string) error {
	return filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return adopt(path)
	})
}

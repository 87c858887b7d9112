package cutover

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"kraftbridge/internal/base/text"
	"kraftbridge/internal/kafka/logdirs"
	"kraftbridge/internal/ops/plan"
	"kraftbridge/metadata"
)

const remedyRebuild = "Inspect every broker again, then build and prepare again. If the cluster has already run in KRaft mode, prepare nothing."

// Prepare makes each server's directories fit to start on the build in Dir.
func (j *Job) Prepare(ctx context.Context, nodes []Node) (*Result, error) {
	return j.run(ctx, "prepare", nextStart, func(w *work) error {
		b, err := j.loadBuild()
		if err != nil {
			return err
		}
		return j.prepare(ctx, w, b, nodes)
	})
}

func (j *Job) prepare(ctx context.Context, w *work, b *built, nodes []Node) error {
	stop, err := j.readHalt(ctx, w)
	if err != nil || w.Failed() {
		return err
	}
	switch now, err := j.fingerprint(ctx); {
	case err != nil:
		return err
	case stop.clusterID != b.ClusterID:
		w.refuse("ZooKeeper", "Check --zookeeper, with its chroot, and --dir.", "it holds cluster %s, and the build is of cluster %s", stop.clusterID, b.ClusterID)
		return nil
	case now != b.ZooKeeper:
		w.refuse("ZooKeeper", remedyRebuild, "it has changed since the build read it at %s", b.Made.Format(time.RFC3339))
		return nil
	}
	if to := j.target(b.Build); b.Target != 0 && to != b.Target {
		w.refuse("--to", "Leave it out, or run cutover build again with it.", "the build is for Kafka %s, not %s", b.Target, to)
		return nil
	}
	j.enforce(&w.Result, plan.Defects(j.target(b.Build), nil))
	// Controllers come last: without them no broker loads its logs.
	for _, n := range brokersOf(nodes) {
		err = errors.Join(err, j.prepareBroker(w, b, n, stop))
	}
	for _, n := range controllersOf(nodes) {
		err = errors.Join(err, j.prepareController(w, b, n))
	}
	return err
}

// prepareBroker decides from the directories as they are now, and uses the build only to see that no log has changed.
func (j *Job) prepareBroker(w *work, b *built, n Node, stop halt) error {
	r, err := examine(w, n, stop)
	if err != nil || w.Failed() {
		return err
	}
	subject := fmt.Sprintf("broker %d", r.Broker)
	switch broker := b.Brokers[r.Broker]; {
	case broker == nil:
		w.refuse(subject, remedyRebuild, "the build was made without its report")
		return nil
	case broker.State != r.state():
		w.refuse(subject, remedyRebuild, "its report is stale: it has run, or its log directories have changed, since it was inspected")
		return nil
	}
	if err := b.checkFile(w, n, r.Broker); err != nil {
		return err
	}
	dirs, err := withMetadataDir(r.Dirs, n.MetadataDir)
	if err != nil {
		return err
	}
	ids, moved := 0, 0
	for i, dir := range dirs {
		r.checkOwner(w, dir)
		c := &changes{dir: dir}
		if err := errors.Join(c.recover(b, r.Broker, i), c.identify(b, r.Broker), c.label(w, b, r.Broker), j.commit(w, b, n, c)); err != nil {
			return err
		}
		ids, moved = ids+len(c.labels), moved+len(c.moves)
	}
	w.did("%s: %s to write and %s to rename, recorded in %s", subject, text.Counted(ids, "topic id"), text.Counted(moved, "log"), journalFile)
	return nil
}

// withMetadataDir adds a metadata.log.dir that is apart from the log directories, and may not exist yet.
func withMetadataDir(dirs []logdirs.Dir, path string) ([]logdirs.Dir, error) {
	if slices.ContainsFunc(dirs, func(dir logdirs.Dir) bool { return dir.Path == path }) {
		return dirs, nil
	}
	meta, err := logdirs.ReadMeta(path)
	return append(slices.Clone(dirs), logdirs.Dir{Path: path, Meta: meta, MetadataLog: exists(filepath.Join(path, logdirs.MetadataLog))}), err
}

// changes is what one directory needs, in the order in which it is done.
type changes struct {
	dir    logdirs.Dir
	files  []edit
	moves  []move
	labels []edit // partition.metadata
}

func (c *changes) edit(path string, content []byte) error {
	e, err := newEdit(c.dir.Path, path, content)
	if string(e.Previous) != e.Content {
		c.files = append(c.files, e)
	}
	return err
}

// identify completes meta.properties, at the version that a ZooKeeper-mode broker still reads,
// and moves away a metadata log that an earlier attempt left.
func (c *changes) identify(b *built, broker int32) error {
	if c.dir.MetadataLog {
		c.moves = append(c.moves, move{logdirs.MetadataLog, asideName(metadataLog, b.Build, 0)})
	}
	meta := c.dir.Meta
	if meta != nil && meta.ClusterID != "" && meta.Broker >= 0 {
		return nil
	}
	content := fmt.Appendf(nil, "version=0\nbroker.id=%d\ncluster.id=%s\n", broker, b.ClusterID)
	if meta != nil && meta.DirectoryID != "" {
		content = fmt.Appendf(content, "directory.id=%s\n", meta.DirectoryID)
	}
	return c.edit(logdirs.MetaFile, content)
}

// label gives its topic's id to each log that lacks it. A KRaft broker sets such a log aside and starts an empty one.
func (c *changes) label(w *work, b *built, broker int32) (err error) {
	for i := range c.dir.Replicas {
		r := &c.dir.Replicas[i]
		switch p := assigned(b.image, broker, r); {
		case p == nil || !r.Loaded() || r.TopicID == p.Topic.ID:
		case conflicts(r, p):
			refuseConflict(&w.Result, filepath.Join(c.dir.Path, r.Name), r, p)
		default:
			var e edit
			if e, err = newEdit(c.dir.Path, filepath.Join(r.Name, logdirs.TopicIDFile), logdirs.TopicIDContent(p.Topic.ID)); err != nil {
				return err
			}
			c.labels = append(c.labels, e)
		}
	}
	return nil
}

// recover adds the renames of a recovery, and leaves c.dir as it will be after them. The failed start
// overwrote the checkpointed offsets of the logs that come back, so those are put back too.
func (c *changes) recover(b *built, broker int32, dir int) error {
	aside, back := c.pending(b.Brokers[broker].Aside, dir), c.pending(b.Brokers[broker].Back, dir)
	if len(aside)+len(back) == 0 {
		return nil
	}
	restored := map[metadata.PartitionKey]bool{}
	c.dir.Replicas = slices.Clone(c.dir.Replicas)
	for i := range c.dir.Replicas {
		r := &c.dir.Replicas[i]
		if to, ok := aside[r.Name]; ok {
			c.moves, r.Kind = slices.Insert(c.moves, 0, move{r.Name, to}), logdirs.Stray
		} else if to, ok := back[r.Name]; ok {
			c.moves, r.Kind, r.Name = append(c.moves, move{r.Name, to}), logdirs.Live, to
			restored[r.Key()] = true
		}
	}
	starts, watermarks := map[metadata.PartitionKey]int64{}, map[metadata.PartitionKey]int64{}
	for _, p := range b.Partitions {
		for _, was := range p.Copies {
			if was.Broker == broker && restored[p.key()] {
				starts[p.key()], watermarks[p.key()] = was.Start, was.HighWatermark
			}
		}
	}
	return errors.Join(c.checkpoint(logdirs.StartsFile, starts), c.checkpoint(logdirs.WatermarksFile, watermarks))
}

// pending maps old names to new. A new name that is a stray's is unique, so if it exists that rename has been made.
func (c *changes) pending(renames []Rename, dir int) map[string]string {
	names := map[string]string{}
	for _, r := range renames {
		if r.Dir == dir && exists(filepath.Join(c.dir.Path, r.From)) && (!isAside(r.To) || r.pending(c.dir.Path)) {
			names[r.From] = r.To
		}
	}
	return names
}

func (c *changes) checkpoint(name string, offsets map[metadata.PartitionKey]int64) error {
	content, err := logdirs.OffsetsContent(filepath.Join(c.dir.Path, name), offsets)
	if err != nil {
		return err
	}
	return c.edit(name, content)
}

// commit queues the journal and then the changes.
func (j *Job) commit(w *work, b *built, n Node, c *changes) error {
	dir := c.dir.Path
	entry, err := loadJournal(dir)
	if err != nil {
		return err
	} else if entry == nil {
		entry = &journal{header: newHeader(b.ClusterID)}
	}
	entry.Build, entry.Recovery, entry.MetadataDir = b.Epoch, entry.Recovery || b.Recovery, n.MetadataDir
	entry.add(c.moves, slices.Concat(c.files, c.labels))
	w.then(func() error { return j.disk.save(filepath.Join(dir, journalFile), entry, kafkaMode) })
	w.then(func() error { return j.disk.apply(dir, c.files) })
	w.then(func() error { return j.disk.move(dir, c.moves) })
	w.then(func() error { return j.disk.apply(dir, c.labels) })
	return nil
}

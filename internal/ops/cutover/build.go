package cutover

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"kraftbridge/internal/base/statefile"
	"kraftbridge/internal/base/text"
	"kraftbridge/kraftwriter"
	"kraftbridge/metadata"
	"kraftbridge/zkreader"
)

// epochOrigin starts the clock from which a build takes its epoch, so that a
// controller left with an earlier build yields to one with a later.
var epochOrigin = time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)

const remedyInspect = "Run cutover inspect on that broker, and copy its report here."

// built is a Build with its snapshot.
type built struct {
	*Build
	image *metadata.Image
}

// Build makes the controllers' first metadata from ZooKeeper and the reports in Dir.
func (j *Job) Build(ctx context.Context) (*Result, error) {
	return j.run(ctx, "build", "Copy "+j.Dir+" to every broker and controller, and run cutover prepare on each. It holds secrets.", j.checkTarget, func(w *work) error {
		reports, err := j.loadReports()
		if err == nil {
			_, err = j.build(ctx, w, reports)
		}
		return err
	})
}

func (j *Job) loadReports() (reports []*Report, err error) {
	entries, err := os.ReadDir(j.Dir)
	for _, entry := range entries {
		if is, _ := filepath.Match(reportFiles, entry.Name()); !is {
			continue
		}
		report, err := load[Report](j.path(entry.Name()))
		if err != nil {
			return nil, err
		}
		if report == nil || entry.Name() != reportFile(report.Broker) {
			return nil, fmt.Errorf("%s is not the report of the broker that it is named for: move it away", j.path(entry.Name()))
		}
		reports = append(reports, report)
	}
	return reports, err
}

// build returns nil if it refuses. It keeps an earlier build of the same inputs, which servers may already have.
func (j *Job) build(ctx context.Context, w *work, reports []*Report) (*built, error) {
	stop, err := j.readHalt(ctx, w)
	if err != nil || w.Failed() {
		return nil, err
	}
	// A write during the read below makes this out of date, and prepare then refuses.
	b := &Build{header: newHeader(stop.clusterID), Target: j.target(nil), Recovery: j.Recover, Brokers: map[int32]*Broker{}}
	if b.ZooKeeper, err = j.fingerprint(ctx); err != nil {
		return nil, err
	}
	earlier, err := load[Build](j.path(buildFile))
	if err := errors.Join(err, j.takeRecord(w, b)); err != nil {
		return nil, err
	}
	if b.takeReports(w, reports, stop); w.Failed() {
		return nil, nil
	}
	if earlier != nil && earlier.Inputs == b.Inputs {
		if image, err := j.loadSnapshot(earlier); err == nil {
			w.did("%s is up to date", j.path(buildFile))
			return &built{earlier, image}, nil
		}
	}
	view, err := zkreader.Read(ctx, j.ZooKeeper, zkreader.Options{Secrets: j.Secrets})
	if err != nil {
		return nil, err
	}
	b.Epoch = int32(max(time.Since(epochOrigin)/time.Second, 1))
	if earlier != nil {
		b.Epoch = max(b.Epoch, earlier.Epoch+1)
	}
	c := newConversion(&w.Result, b, view, reports)
	if j.Recover {
		c.recoverFrom(earlier, earlier != nil && exists(j.verifiedPath(earlier)))
	}
	image, err := c.convert()
	if err != nil || w.Failed() {
		return nil, err
	}
	made := &built{b, image}
	return made, j.saveBuild(w, made, earlier)
}

func (j *Job) takeRecord(w *work, b *Build) (err error) {
	path := j.path(recordFile)
	if j.WithoutRecord {
		w.note(path, "Compare the groups' offsets by other means.", "it is not used, so the final check will not compare committed offsets and retention")
		return nil
	}
	switch b.Before, err = load[Record](path); {
	case err != nil:
	case b.Before == nil:
		w.refuse(path, "Copy it here from where cutover record ran. If that was left out, start the cluster again and record it, or give --without-record.",
			"it is missing, so the final check would have no committed offsets to compare")
	case b.Before.ClusterID != b.ClusterID:
		w.refuse(path, "Use one directory for each cluster.", "it is of cluster %s, and ZooKeeper holds cluster %s", b.Before.ClusterID, b.ClusterID)
	}
	return err
}

func (b *Build) takeReports(w *work, reports []*Report, stop halt) {
	slices.SortFunc(reports, func(a, b *Report) int { return cmp.Compare(a.Broker, b.Broker) })
	inputs := fmt.Appendln(nil, b.ZooKeeper, b.Recovery, b.Target)
	if b.Before != nil {
		inputs = fmt.Appendln(inputs, b.Before.Made.UnixNano())
	}
	for _, r := range reports {
		switch {
		case r.ClusterID != stop.clusterID:
			w.refuse(reportFile(r.Broker), remedyInspect, "it is of cluster %s, and ZooKeeper holds cluster %s", r.ClusterID, stop.clusterID)
		case r.Election != stop.election:
			w.refuse(reportFile(r.Broker), remedyInspect, "it is stale: a broker has run since it was made at %s", r.Made.Format(time.RFC3339))
		}
		broker := &Broker{State: r.state()}
		for _, dir := range r.Dirs {
			broker.Dirs = append(broker.Dirs, dir.Path)
		}
		b.Brokers[r.Broker], inputs = broker, fmt.Appendln(inputs, r.Broker, broker.State)
	}
	b.Inputs = digest(inputs)
	if b.Before != nil && !b.Recovery && slices.ContainsFunc(reports, func(r *Report) bool { return r.stoppedAfter(b.Before.Made.Add(horizon)) }) {
		w.refuse(recordFile, "Start the cluster again and record it, or give --without-record.", "it is stale: it was made at %s, over a day before the stop", b.Before.Made.Format(time.RFC3339))
	}
}

// saveBuild writes the snapshot under a new name, so that one rename switches from the earlier build to this.
func (j *Job) saveBuild(w *work, b *built, earlier *Build) error {
	for range b.image.Records() {
		b.Offset++
	}
	var snapshot bytes.Buffer
	if err := kraftwriter.WriteSnapshot(&snapshot, b.snapshotID(), b.Made.UnixMilli(), b.image); err != nil {
		return err
	}
	b.Snapshot = digest(snapshot.Bytes())
	w.did("cluster %s: %s, %s and %s on %s, built into %s", b.ClusterID, text.Counted(b.image.TopicCount(), "topic"),
		text.Counted(b.image.PartitionCount(), "partition"), text.Counted(b.image.ACLCount(), "ACL"), text.Counted(len(b.Brokers), "broker"), j.path(buildFile))
	w.then(func() error { return j.disk.write(j.snapshotPath(b.Build), snapshot.Bytes(), privateMode) })
	w.then(func() error { return j.disk.save(j.path(buildFile), b.Build, privateMode) })
	if earlier != nil {
		w.note(j.path(buildFile), "Prepare every broker and controller again, also those that were prepared before.", "it replaces the build of %s", earlier.Made.Format(time.RFC3339))
		w.then(func() error { return j.disk.remove(j.snapshotPath(earlier)) })
	}
	return nil
}

func (b *Build) snapshotID() kraftwriter.SnapshotID {
	return kraftwriter.SnapshotID{EndOffset: b.Offset, Epoch: b.Epoch}
}

func (j *Job) loadBuild() (*built, error) {
	path := j.path(buildFile)
	b, err := load[Build](path)
	if err != nil {
		return nil, err
	} else if b == nil {
		return nil, fmt.Errorf("%s is missing: run cutover build, and copy its directory here", path)
	}
	image, err := j.loadSnapshot(b)
	return &built{b, image}, err
}

// loadSnapshot also checks that the build describes the snapshot, so that later steps may rely on both.
func (j *Job) loadSnapshot(b *Build) (*metadata.Image, error) {
	path := j.snapshotPath(b)
	data, err := statefile.Read(path, maxFileBytes)
	if err == nil && digest(data) != b.Snapshot {
		err = fmt.Errorf("%s does not have the checksum in %s", path, buildFile)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: copy the whole directory again from where cutover build ran", err)
	}
	image, err := kraftwriter.ReadSnapshot(bytes.NewReader(data))
	if err == nil && (len(b.Partitions) != image.PartitionCount() || !b.whole()) {
		err = fmt.Errorf("%s does not describe %s: copy the whole directory again from where cutover build ran", buildFile, path)
	}
	return image, err
}

// whole reports whether all that the build refers to is in it.
func (b *Build) whole() bool {
	has := func(broker int32, dir int) bool {
		return b.Brokers[broker] != nil && dir >= 0 && dir < len(b.Brokers[broker].Dirs)
	}
	for id, broker := range b.Brokers {
		if broker == nil || slices.ContainsFunc(slices.Concat(broker.Aside, broker.Back), func(r Rename) bool { return !has(id, r.Dir) || !r.local() }) {
			return false
		}
	}
	return !slices.ContainsFunc(b.Partitions, func(p Partition) bool {
		return len(p.Copies) == 0 || slices.ContainsFunc(p.Copies, func(c Copy) bool { return !has(c.Broker, c.Dir) })
	})
}

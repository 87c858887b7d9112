package cutover

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"kraftbridge/internal/base/text"
	"kraftbridge/internal/kafka/logdirs"
	"kraftbridge/metadata"
)

const (
	remedyStop     = "Stop the server, and wait for its process to end."
	remedyMoveAway = "Move the directory out of the log directory, and inspect the broker again."
)

// Inspect writes a report of each broker's log directories. Every broker of the cluster must have stopped.
func (j *Job) Inspect(ctx context.Context, brokers []Node) (*Result, error) {
	return j.run(ctx, "inspect", "Gather the reports of all brokers in one directory, and run cutover build.", j.checkTarget,
		func(w *work) error { _, err := j.inspect(ctx, w, brokers); return err })
}

func (j *Job) inspect(ctx context.Context, w *work, brokers []Node) (reports []*Report, err error) {
	stop, err := j.readHalt(ctx, w)
	if err != nil {
		return nil, err
	}
	for _, n := range brokers {
		if n.Controller {
			return nil, fmt.Errorf("%s is a controller's file: only brokers are inspected", n.File)
		}
		report, err := examine(w, n, stop)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(reports, func(r *Report) bool { return r.Broker == report.Broker }) {
			w.refuse(n.File, "Give each broker's file once.", "another file is also that of broker %d", report.Broker)
		}
		replicas, path := 0, j.path(reportFile(report.Broker))
		for _, dir := range report.Dirs {
			replicas += len(dir.Replicas)
		}
		w.did("broker %d: %s in %s, reported in %s", report.Broker, text.Counted(replicas, "replica"), strings.Join(n.LogDirs, ", "), path)
		w.then(func() error { return j.disk.save(path, report, privateMode) })
		reports = append(reports, report)
	}
	return reports, nil
}

// examine reads a broker's directories, and refuses whatever needs no other broker's to be seen.
func examine(w *work, n Node, stop halt) (*Report, error) {
	inventory, err := logdirs.Inspect(n.LogDirs)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", n.File, err)
	}
	r := &Report{header: newHeader(stop.clusterID), Broker: n.ID, Election: stop.election, Dirs: inventory.Dirs}
	for _, dir := range r.Dirs {
		if r.Broker < 0 && dir.Meta != nil {
			r.Broker = dir.Meta.Broker
		}
	}
	if r.Broker < 0 {
		w.refuse(n.File, "Set broker.id.", "neither this file nor a meta.properties gives the broker's id")
	}
	for _, dir := range r.Dirs {
		switch r.checkOwner(w, dir); {
		case dir.Locked:
			w.refuse(dir.Path, remedyStop, "a process holds its lock, so the broker is running")
		case !dir.CleanShutdown:
			w.refuse(dir.Path, "Check that the disk is mounted. Start the broker as it last ran, let it recover, and stop it with SIGTERM. Never make the marker by hand.",
				"it has no %s, so the broker did not stop cleanly", logdirs.CleanShutdownFile)
		}
	}
	if !w.Failed() { // the logs of a running broker look damaged
		r.checkReplicas(w)
	}
	return r, nil
}

func (r *Report) checkOwner(w *work, dir logdirs.Dir) {
	const remedy = "Check log.dirs, the broker's id and --zookeeper, with its chroot."
	switch meta := dir.Meta; {
	case meta == nil:
	case meta.ClusterID != "" && meta.ClusterID != r.ClusterID:
		w.refuse(dir.Path, remedy, "it belongs to cluster %s, and ZooKeeper holds cluster %s", meta.ClusterID, r.ClusterID)
	case meta.Broker >= 0 && meta.Broker != r.Broker:
		w.refuse(dir.Path, remedy, "it belongs to broker %d, not %d", meta.Broker, r.Broker)
	}
}

func (r *Report) checkReplicas(w *work) {
	type role struct {
		metadata.PartitionKey
		logdirs.Kind
	}
	seen := map[role]string{}
	for _, dir := range r.Dirs {
		for _, name := range dir.Foreign {
			w.refuse(filepath.Join(dir.Path, name), remedyMoveAway, "it is not a replica's directory, and Kafka does not start beside it")
		}
		for _, replica := range dir.Replicas {
			if !replica.Loaded() {
				continue
			}
			path, role := filepath.Join(dir.Path, replica.Name), role{replica.Key(), replica.Kind}
			if other, twice := seen[role]; twice {
				w.refuse(path, "Move the older of the two out of its log directory.", "the same replica is in %s, and Kafka does not start with both", other)
			}
			if seen[role] = path; replica.Damage != "" {
				w.refuse(path, "Make it readable. If it is damaged and another broker has the partition in sync, move it out of the log directory.", "%s", replica.Damage)
			}
		}
	}
}

func (r *Report) stoppedAfter(t time.Time) bool {
	return slices.ContainsFunc(r.Dirs, func(dir logdirs.Dir) bool { return dir.Stopped.After(t) })
}

// state is a digest that changes when the broker runs or a log is touched, and that preparing leaves as it is.
func (r *Report) state() string {
	var lines []string
	for i, dir := range r.Dirs {
		lines = append(lines, fmt.Sprint(i, dir.Path, dir.Stopped.UnixNano()))
		for _, replica := range dir.Replicas {
			if replica.Key() != metadataLog {
				topic := replica.Topic[:min(len(replica.Topic), keptOfTopic)]
				lines = append(lines, fmt.Sprintln(i, topic, replica.Partition, replica.HighestEpoch, replica.TailBytes, replica.Written.UnixMicro()))
			}
		}
	}
	slices.Sort(lines)
	return digest([]byte(strings.Join(lines, "\n")))
}

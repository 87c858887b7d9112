package roll

import (
	"fmt"
	"slices"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/kafka/logdirs"
	"kraftbridge/metadata"
)

// DirsReport is what a start in KRaft mode would do to a broker's log directories.
type DirsReport struct {
	Broker   int32 `json:"broker"`
	Replicas int   `json:"replicas"`
	// Problems would cost the broker a log that the cluster counts on, or keep it from starting.
	Problems []problem.Problem `json:"problems"`
	// Leftovers would be set aside too, but the cluster has deleted them or moved them to other brokers.
	Leftovers []problem.Problem `json:"leftovers"`
}

// CheckDirs compares a broker's directories with the cluster's metadata.
func CheckDirs(inventory *logdirs.Inventory, broker int32, image *metadata.Image) DirsReport {
	report := DirsReport{Broker: broker, Problems: []problem.Problem{}, Leftovers: []problem.Problem{}}
	var assigned, left logdirs.Inventory
	for _, dir := range inventory.Dirs {
		report.Problems = append(report.Problems, unfit(dir, broker)...)
		ours, others := logdirs.Dir{Path: dir.Path}, logdirs.Dir{Path: dir.Path}
		for _, r := range dir.Replicas {
			switch p := image.PartitionByKey(r.Key()); {
			case !r.Loaded():
			case p != nil && slices.Contains(p.Replicas, broker):
				ours.Replicas = append(ours.Replicas, r)
			default:
				others.Replicas = append(others.Replicas, r)
			}
		}
		report.Replicas += len(ours.Replicas)
		assigned.Dirs, left.Dirs = append(assigned.Dirs, ours), append(left.Dirs, others)
	}
	report.Problems = append(report.Problems, logdirs.Strays(&assigned, broker, image)...)
	report.Leftovers = append(report.Leftovers, logdirs.Strays(&left, broker, image)...)
	return report
}

func unfit(dir logdirs.Dir, broker int32) (problems []problem.Problem) {
	add := func(message, remedy string) {
		problems = append(problems, problem.Of(dir.Path, message, remedy))
	}
	switch {
	case dir.Meta == nil:
		add("has no "+logdirs.MetaFile+", so a KRaft broker would not start",
			"If its disk is not mounted, mount it. If it is new, start the broker once in ZooKeeper mode. Do not format it.")
	case dir.Meta.Broker >= 0 && dir.Meta.Broker != broker:
		add(fmt.Sprintf("belongs to broker %d, not %d", dir.Meta.Broker, broker), "Give this host's own properties file.")
	}
	for _, name := range dir.Foreign {
		add(fmt.Sprintf("holds %q, which is no replica, so Kafka would not start", name), "Move it out of the log directory.")
	}
	return problems
}

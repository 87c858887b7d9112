package stepconfig

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	nodeconfig "kraftbridge/internal/bridge/config"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/logdirs"
	"kraftbridge/internal/kafka/props"
)

// Step is one that edits a broker's file.
type Step struct {
	Name, Summary string
	Make          func(Broker) (*Result, error)
	// Quorum reads [Broker.Controller]. It is nil if the step does without.
	Quorum func(*props.Document) (*nodeconfig.Config, []error)
	// UsesFrom and UsesCluster say that the step reads those fields of [Broker].
	UsesFrom, UsesCluster bool
	EntersKRaft, Cutover  bool
	// Back marks the way back, on which no finding is in force.
	Back bool
}

// Steps holds them all.
var Steps = []Step{
	{Name: "upgrade", Summary: "An old broker's file for Kafka 3.9 binaries, on the old protocol",
		Make: Upgrade, UsesFrom: true},
	{Name: "mirror", Summary: "A broker's file with the migration flag on",
		Make: Mirror, Quorum: nodeconfig.Inspect, UsesCluster: true},
	{Name: "kraft", Summary: "A broker's file for KRaft mode on the --to release",
		Make: KRaft, Quorum: nodeconfig.Inspect, UsesCluster: true, EntersKRaft: true},
	{Name: "rollback", Summary: "A KRaft-mode broker's file back in ZooKeeper mode, with the flag on",
		Make: Rollback, Quorum: nodeconfig.Inspect, Back: true},
	{Name: "zookeeper", Summary: "A broker's file with the migration flag off again",
		Make: ZooKeeper, Back: true},
	{Name: "cutover", Summary: "A ZooKeeper-mode broker's file straight to KRaft mode, for migrator cutover",
		Make: Cutover, Quorum: nodeconfig.InspectQuorum, UsesFrom: true, UsesCluster: true, EntersKRaft: true, Cutover: true},
}

// Named returns one of the [Steps], which must exist.
func Named(name string) Step {
	return Steps[slices.IndexFunc(Steps, func(s Step) bool { return s.Name == name })]
}

// Join gives b the quorum of a controller's file. It also settles the target: the quorum refuses what its own would
// refuse, so there can be only one.
func (s Step) Join(b *Broker, file *props.Document, targetGiven bool) error {
	controller, problems := s.Quorum(file)
	switch b.Controller = controller; {
	case len(problems) > 0 || controller.Target == 0:
	case !targetGiven:
		b.To = controller.Target
	case s.EntersKRaft && b.To != controller.Target:
		return controller.Props.Errorf(nodeconfig.TargetKey, "is %s, but --to says %s: leave the flag out, or change the key on every node and restart each", controller.Target, b.To)
	}
	return errors.Join(problems...)
}

// NeedsCluster reports whether dynamic settings can matter to b's next file. In ZooKeeper mode only the key store and
// the login do, which a secured controller listener takes over.
func (s Step) NeedsCluster(b Broker) bool {
	if !s.UsesCluster {
		return false
	}
	protocol, _ := config.Protocol(b.Controller.Props, b.Controller.ListenerName)
	return s.EntersKRaft || protocol != "PLAINTEXT"
}

// Unformat sees to the log directories of a broker that was added in dual-write, on which none starts in ZooKeeper mode.
func (r *Result) Unformat(write bool) error {
	convert, note := logdirs.Formatted, "%s was formatted for KRaft, and a ZooKeeper-mode broker does not start on it: run this step with --write on the broker's host, which converts its meta.properties."
	if write {
		convert, note = logdirs.ForZooKeeper, "%s/meta.properties is now version 0, which a ZooKeeper-mode broker needs."
	}
	dirs, err := convert(config.LogDirs(r.File.Settings()))
	for _, dir := range dirs {
		r.notef(note, dir)
	}
	return err
}

// ForgetQuorum removes what a stopped broker has kept of an earlier quorum's log, on which one before Kafka 3.7.1 would
// fail at a second attempt. It is for a file that gains the migration flag, or loses it.
func (r *Result) ForgetQuorum() error {
	p := r.File.Settings()
	if inKRaftMode(p) || inKRaftMode(r.given) || config.Flagged(p) == config.Flagged(r.given) {
		return nil
	}
	dirs := append(config.LogDirs(p), p.List("metadata.log.dir")...)
	for _, dir := range dirs {
		log := filepath.Join(dir, logdirs.MetadataLog)
		if _, err := os.Stat(log); err != nil {
			continue
		}
		if locked, err := logdirs.Locked(dirs[0]); locked || err != nil {
			r.notef("%s is of this attempt or an earlier one, and the broker may be running: delete it once the broker has stopped.", log)
		} else if err := os.RemoveAll(log); err != nil {
			return err
		}
	}
	return nil
}

package stepconfig

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	nodeconfig "kraftbridge/internal/bridge/config"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/metadata"
)

// The steps whose edits are marked in the file.
const (
	markUpgrade = "upgrade"
	markCutover = "cutover"
	markMirror  = "mirror"
	markKRaft   = "kraft"
)

// Broker is what a broker's steps work from.
type Broker struct {
	File       *props.Document
	Controller *nodeconfig.Config // any node's; [Upgrade] and [ZooKeeper] do without
	From       release.Release    // of the binaries before [Upgrade] or [Cutover]; zero if not given
	To         release.Release
	// Level is the cluster's metadata version, or zero. Only a [Rollback] of a file that was edited by hand needs it.
	Level metadata.Level
	// ID is the broker's id, or -1 to take it from File or, where ZooKeeper
	// generated it, from meta.properties.
	ID int32
	// Cluster holds the dynamic settings. A file for KRaft mode is safe to start on only if it was made with them.
	Cluster *metadata.Image
}

// Identify returns the broker's id.
func (b Broker) Identify() (int32, error) { return b.id(b.File.Settings()) }

func inKRaftMode(p *props.Props) bool { return len(p.List("process.roles")) > 0 }

// take runs a step on a copy of the file.
func (b Broker) take(step func(Broker, *Result) error) (*Result, error) {
	p := b.File.Settings()
	switch {
	case slices.Contains(p.List("process.roles"), "controller"):
		return nil, p.Errorf("process.roles", "this is a controller's file: give a broker's")
	case !inKRaftMode(p) && p.String("zookeeper.connect", "") == "":
		return nil, p.Errorf("zookeeper.connect", "not set, and neither is process.roles: give a broker's whole file")
	}
	r := &Result{File: b.File.Clone(), given: b.File.Unresolved()}
	if err := step(b, r); err != nil {
		return nil, err
	}
	return r, nil
}

// Mirror turns the migration flag on.
func Mirror(b Broker) (*Result, error) { return b.withDynamic(mirrorFile, markMirror) }

func mirrorFile(b Broker, r *Result) error {
	if p := r.File.Settings(); inKRaftMode(p) {
		return p.Errorf("process.roles", "the broker is already in KRaft mode: the step back is rollback")
	}
	return b.mirror(r)
}

func (b Broker) mirror(r *Result) error {
	p, edit := r.File.Settings(), r.File.Marked(markMirror)
	id, idErr := b.id(p)
	if err := errors.Join(idErr, b.pinProtocol(r, p), b.checkListeners(p)); err != nil {
		return err
	}
	if own, err := p.Int("broker.id", -1, 0, maxID); err != nil || own < 0 {
		edit.Set("broker.id", strconv.Itoa(int(id)))
	}
	// While generation is on, Kafka refuses an explicit id from the generated range.
	if reserved, _ := p.Int("reserved.broker.max.id", 1000, 0, maxID); int64(id) > reserved {
		edit.Set("broker.id.generation.enable", "false")
	}
	edit.Set(config.MigrationFlag, "true")
	return b.joinQuorum(r, edit)
}

func (b Broker) joinQuorum(r *Result, edit editor) error {
	if b.Controller.Voters[0].ID < 0 {
		edit.Set(config.QuorumServers, b.Controller.Props.String(config.QuorumServers, ""))
	} else {
		edit.Set(config.QuorumVoters, config.FormatVoters(b.Controller.Voters))
	}
	edit.Set(config.ControllerListeners, b.Controller.ListenerName)
	return b.secureControllerListener(r, edit)
}

func (b Broker) checkListeners(p *props.Props) error {
	listeners, err := config.Listeners(p)
	if err != nil {
		return err
	}
	has := func(name string) bool {
		return slices.ContainsFunc(listeners, func(l config.Listener) bool { return l.Name == name })
	}
	c := b.Controller
	if has(c.ListenerName) {
		return p.Errorf("listeners", "%s is also the controller listener of %s, which Kafka refuses: rename it there", c.ListenerName, c.Path)
	}
	if !inKRaftMode(p) && c.BrokerListener != "" && !has(c.BrokerListener) {
		return p.Errorf("listeners", "has no %s, on which the controller would call this broker: set inter.broker.listener.name in %s as the brokers do", c.BrokerListener, c.Path)
	}
	return nil
}

// pinProtocol sets the protocol version if the quorum names one, or if the
// file's is too old. The edit is not marked, since Kafka cannot lower it again.
func (b Broker) pinProtocol(r *Result, p *props.Props) error {
	const key = config.ProtocolVersion
	text, pinned := p.Get(key)
	protocol, err := release.Parse(text)
	if pinned && err != nil {
		return p.Errorf(key, "%s is not valid: want a release such as 3.9", p.Quote(key))
	}
	have, _ := metadata.ParseLevel(text) // 0 if absent or below 3.0
	want := b.Controller.Level
	switch {
	case want == 0 && pinned && protocol < release.Kafka36:
		want = b.To.Level()
	case want == 0:
		want = have
	case want < have:
		return p.Errorf(key, "%s is above %s=%s in %s, and cannot be lowered: raise that key", have, nodeconfig.LevelKey, want, b.Controller.Path)
	}
	switch {
	case want > b.To.Level():
		return p.Errorf(key, "Kafka %s cannot run at version %s: choose a later --to", b.To, want)
	case want != 0 && want < metadata.LevelDirectories && len(config.LogDirs(p)) > 1:
		return p.Errorf(key, "several log directories need 3.7 or later, not %s: move all brokers to a later release and version first", want)
	case want != have && pinned && protocol < release.Kafka36:
		r.File.Set(key, versionName(want))
		r.notef("%s is now %s. Every broker must run that release before the first one starts on this file. From that start on, "+
			"the version cannot be lowered again, and none can return to its old binaries.", key, versionName(want))
		noteMessageFormat(r, p)
	case want != have:
		r.File.Set(key, versionName(want))
		r.notef("%s is now %s. The broker must already run that release or a later one, and the version cannot be lowered again.", key, versionName(want))
	}
	return nil
}

// versionName prefers "3.9" to "3.9-IV0", where they mean the same.
func versionName(level metadata.Level) string {
	short, _, _ := strings.Cut(level.String(), "-")
	if highest, _ := metadata.ParseLevel(short); highest == level {
		return short
	}
	return level.String()
}

// KRaft moves a broker into KRaft mode on release b.To, so that [Rollback] can undo it.
func KRaft(b Broker) (*Result, error) { return b.withDynamic(kraftFile, markMirror) }

func kraftFile(b Broker, r *Result) error {
	if !inKRaftMode(r.File.Settings()) {
		if err := b.mirror(r); err != nil {
			return err
		}
	}
	return b.enterKRaft(r, r.File.Marked(markKRaft))
}

func (b Broker) enterKRaft(r *Result, edit editor) error {
	p := r.File.Settings()
	id, err := b.id(p)
	if err := errors.Join(err, b.checkListeners(p)); err != nil {
		return err
	}
	for _, key := range r.File.Keys() {
		if config.ZooKeeperOnly(key) || key == "broker.id" {
			edit.Remove(key)
		}
	}
	edit.Set("process.roles", "broker")
	if written := b.File.Unresolved().String("broker.id", ""); props.HasReference(written) {
		edit.Set("node.id", written) // one file may serve every broker
	} else if !props.HasReference(b.File.Unresolved().String("node.id", "")) {
		edit.Set("node.id", strconv.Itoa(int(id)))
	}
	upgrade(r, edit, b.To)
	if b.To >= release.Kafka40 {
		notePlugins(r, p, b.To)
	}
	return b.joinQuorum(r, edit)
}

// Rollback returns a broker to ZooKeeper mode, with the migration flag on.
func Rollback(b Broker) (*Result, error) { return b.take(rollbackFile) }

func rollbackFile(b Broker, r *Result) error {
	if err := errors.Join(r.File.Marked(markDynamic).Undo(), r.File.Marked(markKRaft).Undo()); err != nil {
		return err
	}
	if p := r.File.Settings(); inKRaftMode(p) && cutOver(r.File) {
		return p.Errorf("process.roles", "was set by config cutover, and that route has no rollback: until the first KRaft start, config zookeeper gives the old file")
	}
	if inKRaftMode(r.File.Settings()) && b.Controller.Apache {
		if err := b.leaveKRaft(r); err != nil {
			return err
		}
	}
	if p := r.File.Settings(); inKRaftMode(p) || !p.Has("zookeeper.connect") {
		return fmt.Errorf("%s: the \"#kraftbridge kraft\" comments, which hold the ZooKeeper-mode settings, are gone: "+
			"run this step on a copy of the file from before the kraft step", p.Source())
	}
	if inKRaftMode(b.File.Settings()) {
		r.notef("Start the broker on the Kafka 3 release that it ran before: Kafka 4 has no ZooKeeper mode.")
	}
	return b.mirror(r)
}

// ZooKeeper turns the migration flag off again, whoever turned it on. It also undoes [Cutover].
func ZooKeeper(b Broker) (*Result, error) { return b.take(zooKeeperFile) }

func zooKeeperFile(b Broker, r *Result) error {
	if err := errors.Join(r.File.Marked(markDynamic).Undo(), r.File.Marked(markCutover).Undo()); err != nil {
		return err
	}
	if p := r.File.Settings(); inKRaftMode(p) {
		return p.Errorf("process.roles", "the broker is in KRaft mode: run the rollback step first, and this one after migrator rollback")
	}
	if inKRaftMode(b.File.Settings()) {
		r.notef("This is the file from before the cutover. Use it only if no broker has started in KRaft mode, and after the cutover is undone.")
	}
	if err := r.File.Marked(markMirror).Undo(); err != nil {
		return err
	}
	if config.Flagged(r.File.Settings()) {
		r.File.Remove(config.MigrationFlag)
	}
	r.File.Remove(config.ControllerListeners) // Kafka refuses it without the flag
	r.File.Remove(config.QuorumVoters)
	r.File.Remove(config.QuorumServers)
	return nil
}

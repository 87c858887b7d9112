package stepconfig

import (
	"cmp"
	"errors"
	"strconv"
	"strings"

	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/metadata"
)

// LevelVariable gives a roll's hook the cluster's metadata version.
const LevelVariable = "KRAFTBRIDGE_METADATA_VERSION"

// startLevel is the metadata version that Apache's controller is formatted for. It turns away a broker of any other.
func (n Node) startLevel(broker *props.Props) (metadata.Level, error) {
	level := n.Level
	if text, pinned := broker.Get(config.ProtocolVersion); pinned {
		level, _ = metadata.ParseLevel(text) // zero below 3.0
		level = max(level, 1)
	}
	switch {
	case level == 0:
		return 0, broker.Errorf(config.ProtocolVersion, "not set, so it is that of the brokers' release, and Apache's controller must start at the same: give it with --metadata-version")
	case level < metadata.LevelTokens: // the step mirror raises it
		return release.Kafka39.Level(), nil
	}
	return level, nil
}

// leaveKRaft is the way back for a broker that someone has put in KRaft mode by Apache's guide, which keeps nothing of
// the old file. The controller's has the same ZooKeeper keys.
func (b Broker) leaveKRaft(r *Result) error {
	p, theirs := r.File.Settings(), b.Controller.Written()
	id, err := b.id(p)
	own, _ := metadata.ParseLevel(theirs.String(config.ProtocolVersion, ""))
	level := cmp.Or(b.Level, own)
	if level == 0 {
		err = errors.Join(err, p.Errorf(config.ProtocolVersion, "a broker in ZooKeeper mode needs the cluster's metadata version here: give it with --metadata-version, as `migrator status` shows it"))
	}
	if err != nil {
		return err
	}
	written := r.File.Unresolved()
	r.File.Remove("process.roles")
	r.File.Remove("node.id")
	r.File.Set("broker.id", cmp.Or(written.String("node.id", ""), written.String("broker.id", ""), strconv.Itoa(int(id))))
	r.File.Set(config.ProtocolVersion, versionName(level))
	for _, key := range theirs.Keys() {
		ofZooKeeper := strings.HasPrefix(key, "password.encoder.") || strings.HasPrefix(key, "zookeeper.") && !strings.HasPrefix(key, "zookeeper.metadata.migration.")
		if ofZooKeeper && !written.Has(key) {
			b.borrow(r, r.File, key, theirs.String(key, ""))
		}
	}
	if p.String(config.Authorizer, "") == config.StandardAuthorizer {
		r.File.Set(config.Authorizer, "kafka.security.authorizer.AclAuthorizer")
	}
	r.notef("This file was put in KRaft mode by hand, so its ZooKeeper keys are taken from %s. Add any other that it had before.", b.Controller.Path)
	return nil
}

package config

import (
	"errors"
	"math"
	"slices"
	"strings"

	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/metadata"
)

func (r *reader) role() {
	const key = "process.roles"
	if r.need(key, "set it to controller") != "" && !slices.Equal(r.List(key), []string{"controller"}) {
		r.fail(key, "%s is not supported, since a bridge node is never a broker: set it to controller", r.Quote(key))
	}
	if !r.flag(config.MigrationFlag, true) {
		r.fail(config.MigrationFlag, "false asks for a controller that does not migrate: set it to true")
	}
}

// nodeID returns -1 after a problem. Kafka takes broker.id as a synonym.
func (r *reader) nodeID() int32 {
	if !r.Has("node.id") && !r.Has("broker.id") {
		r.fail("node.id", "not set: give this node's id from %s", config.QuorumVoters)
		return -1
	}
	synonym := r.number("broker.id", -1, 0, math.MaxInt32)
	id := r.number("node.id", synonym, 0, math.MaxInt32)
	if synonym >= 0 && id != synonym {
		r.fail("broker.id", "differs from node.id: remove it")
	}
	return int32(id)
}

// ErrQuorumSize marks a number of voters that the bridge does not run as.
var ErrQuorumSize = errors.New("list 1, 3 or 5; 3 survive the loss of one node")

func (r *reader) voters(self int32) []config.Voter {
	const key = config.QuorumVoters
	if r.apache() && r.String(key, "") == "" && r.Has(config.QuorumServers) {
		var voters []config.Voter
		for _, address := range r.List(config.QuorumServers) {
			voters = append(voters, config.Voter{ID: -1, Address: address})
		}
		return voters
	}
	if r.need(key, "list every node as ID@HOST:PORT; the bridge does not use controller.quorum.bootstrap.servers") == "" {
		return nil
	}
	voters, err := config.ParseVoters(r.List(key))
	if err != nil {
		r.fail(key, "%w", err)
		return nil
	}
	if !r.apache() && !slices.Contains([]int{1, 3, 5}, len(voters)) {
		r.fail(key, "lists %d voters: %w", len(voters), ErrQuorumSize)
	}
	if self >= 0 && !slices.ContainsFunc(voters, func(v config.Voter) bool { return v.ID == self }) {
		r.fail(key, "does not list this node, %d: add it, or correct node.id", self)
	}
	return voters
}

func (r *reader) listener() (name, address string) {
	const key = config.ControllerListeners
	switch names := r.List(key); {
	case len(names) == 0:
		r.fail(key, "not set: name the listener that brokers reach the quorum on, such as CONTROLLER")
	case len(names) > 1 && !r.apache():
		r.fail(key, "names %d listeners, and the bridge serves one: keep the first, and add the others after the handover", len(names))
	case names[0] != strings.ToUpper(names[0]):
		r.fail(key, "a stock controller would not match %s with its listener: write the name in upper case", r.Quote(key))
	default:
		name = names[0]
		_, err := config.Protocol(r.Props, name)
		r.note(err)
	}
	if r.need("listeners", "give the controller listener, such as CONTROLLER://:9093") == "" {
		return name, ""
	}
	listeners, err := config.Listeners(r.Props)
	switch {
	case err != nil:
		r.note(err)
	case r.apache(): // Kafka judges them
	case len(listeners) != 1:
		r.fail("listeners", "has %d listeners, and the bridge serves one: keep only the controller listener", len(listeners))
	case name != "" && listeners[0].Name != name:
		r.fail("listeners", "has %s, but %s says %s: use the same name in both", listeners[0].Name, key, name)
	default:
		address = listeners[0].Address
	}
	return name, address
}

func (r *reader) brokerListener(own string) string {
	const key = "inter.broker.listener.name"
	if r.Has(key) && r.Has("security.inter.broker.protocol") {
		r.fail(key, "is set together with security.inter.broker.protocol: keep the one that the brokers use")
	}
	name := strings.ToUpper(r.String(config.ControlPlane, ""))
	if name == "" {
		name = config.InterBrokerListener(r.Props)
	}
	switch _, err := config.Protocol(r.Props, name); {
	case name == own:
		r.fail(key, "%s is also the controller listener: set it to the brokers' inter-broker listener, and name the controller listener differently", name)
	case err != nil && !r.Has(key) && name == "PLAINTEXT":
		r.fail(key, "not set, and its default, PLAINTEXT, is not in %s: set it as the brokers do, and map it there", config.ProtocolMap)
	default:
		r.note(err)
	}
	return name
}

func (r *reader) zooKeeper() string {
	const key = "zookeeper.connect"
	connect := r.need(key, "copy it from a broker's file, chroot included")
	if connect == "" {
		return ""
	}
	if _, err := config.ParseEnsemble(connect); err != nil && !props.HasReference(connect) {
		r.fail(key, "%s is not valid: want HOST:PORT,...[/CHROOT]", r.Quote(key))
	}
	return connect
}

func (r *reader) level() metadata.Level {
	text, ok := r.Get(LevelKey)
	if !ok {
		return 0
	}
	level, err := metadata.ParseLevel(text)
	if err != nil || level < metadata.LevelTokens || level > metadata.LevelLastWithZK {
		r.fail(LevelKey, "%s is not a version that brokers migrate at: give their %s, such as 3.9 and at least 3.6, or remove the key", r.Quote(LevelKey), config.ProtocolVersion)
	}
	return level
}

func (r *reader) target() release.Release {
	text, ok := r.Get(TargetKey)
	if !ok {
		return 0
	}
	to, err := release.ParseTarget(text)
	if err != nil {
		r.fail(TargetKey, "%w", err)
	}
	return to
}

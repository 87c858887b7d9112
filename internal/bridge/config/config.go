// Package config reads a bridge node's file: the properties of Apache's
// migration controller, plus optional bridge.* keys. It checks the keys that
// shape the node; packages read their own keys from [Config.Props].
package config

import (
	"errors"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"kraftbridge/internal/bridge/api"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/metadata"
)

// Config is a node's checked configuration.
type Config struct {
	Props  *props.Props
	Path   string
	NodeID int32
	Voters []config.Voter // in the file's order; includes this node
	Dir    string         // metadata.log.dir, or the first of log.dirs

	// Apache means that the file is for Apache's migration controller. It may then have no voters but in
	// controller.quorum.bootstrap.servers, which get the id -1.
	Apache bool
	// Target is bridge.target.release, or 0 if the file does not say where the migration ends.
	Target release.Release

	ListenerName, ListenAddress string
	BrokerListener              string // control.plane.listener.name, or else the inter-broker listener

	ZooKeeper      string
	SetACL         bool
	EncoderSecrets []string // current, then old

	Level          metadata.Level // bridge.metadata.version, or 0 to ask the brokers
	SnapshotBytes  int64          // metadata.log.max.record.bytes.between.snapshots
	VerifyInterval time.Duration  // bridge.verify.interval.ms
	VerifyRate     int            // bridge.verify.reads.per.second
	ZooKeeperWait  time.Duration  // bridge.zookeeper.wait.ms
	AdoptGrace     time.Duration  // bridge.takeover.grace.ms
	TrialTimeout   time.Duration  // bridge.trial.timeout.ms, or 0 for no trial

	// HTTPAddress is bridge.http.listener, or empty.
	HTTPAddress string

	// StockCommand is what the node becomes after the handover, if anything. It is not in the file.
	StockCommand []string

	document *props.Document
}

// LevelKey pins the metadata version.
const LevelKey = "bridge.metadata.version"

// TargetKey names the release that the migration ends on.
const TargetKey = "bridge.target.release"

// ControllerKey says apache in a file that is not for a bridge node.
const ControllerKey = "bridge.controller"

// ForApache marks a file that was written by hand as one for Apache's migration controller.
func ForApache(document *props.Document) { document.Set(ControllerKey, api.Apache) }

// TrialKey bounds the trial of the stock controller before a handover.
const TrialKey = "bridge.trial.timeout.ms"

// BridgeKeys holds every bridge.* key; any other is a mistake.
var BridgeKeys = []string{
	ControllerKey,
	"bridge.handshake.timeout.ms",
	HTTPKey,
	"bridge.jaas.file",
	"bridge.krb5.file",
	LevelKey,
	"bridge.takeover.grace.ms",
	TargetKey,
	TrialKey,
	"bridge.verify.interval.ms",
	"bridge.verify.reads.per.second",
	"bridge.zookeeper.wait.ms",
}

// Load reads and checks a file. Its error holds every problem, one to a line.
func Load(path string) (*Config, error) {
	document, err := props.Read(path)
	if err != nil {
		return nil, err
	}
	p, unresolved := document.ResolveSome()
	config, problems := check(document, p)
	if config.Apache {
		return nil, p.Errorf(ControllerKey, "this file is for Apache's migration controller: start Kafka 3.9 on it")
	}
	if err := errors.Join(unresolved, errors.Join(problems...)); err != nil {
		return nil, err
	}
	return config, nil
}

// Inspect checks a file that may belong to another host, so secrets that its
// providers cannot find are no problem. It returns what it could read beside
// the problems, each a [*props.Error].
func Inspect(document *props.Document) (*Config, []error) {
	return check(document, document.Settings())
}

// InspectQuorum reads only what a broker must know of a controller's file: the
// voters and their listener. The file may be a stock controller's.
func InspectQuorum(document *props.Document) (*Config, []error) {
	r := &reader{Props: document.Settings()}
	c := r.quorum(document)
	return c, r.problems
}

// reader gathers problems, so that one run reports them all.
type reader struct {
	*props.Props
	problems []error
}

func (r *reader) apache() bool { return r.String(ControllerKey, "") == api.Apache }

func (r *reader) note(err error) {
	if err != nil {
		r.problems = append(r.problems, err)
	}
}

func (r *reader) fail(key, format string, args ...any) { r.note(r.Errorf(key, format, args...)) }

// need returns a key's value, or reports that it is missing.
func (r *reader) need(key, remedy string) string {
	value := r.String(key, "")
	if value == "" {
		r.fail(key, "not set: %s", remedy)
	}
	return value
}

func (r *reader) number(key string, fallback, least, most int64) int64 {
	n, err := r.Int(key, fallback, least, most)
	r.note(err)
	return n
}

func (r *reader) duration(key string, fallback time.Duration, leastMillis int64) time.Duration {
	return time.Duration(r.number(key, fallback.Milliseconds(), leastMillis, math.MaxInt32)) * time.Millisecond
}

func (r *reader) flag(key string, fallback bool) bool {
	value, err := r.Bool(key, fallback)
	r.note(err)
	return value
}

// quorum reads the keys that a stock controller's file has too.
func (r *reader) quorum(document *props.Document) *Config {
	c := &Config{Props: r.Props, Path: r.Source(), Apache: r.apache(), document: document}
	r.role()
	c.NodeID = r.nodeID()
	c.Voters = r.voters(c.NodeID)
	if c.Dir = config.MetadataDir(r.Props); c.Dir == "" {
		r.fail("log.dirs", "not set: name a directory on lasting storage here or in metadata.log.dir")
	}
	c.ListenerName, c.ListenAddress = r.listener()
	return c
}

func check(document *props.Document, p *props.Props) (*Config, []error) {
	r := &reader{Props: p}
	c := r.quorum(document)
	c.BrokerListener = r.brokerListener(c.ListenerName)
	c.ZooKeeper = r.zooKeeper()
	c.SetACL = r.flag("zookeeper.set.acl", false)
	c.EncoderSecrets = EncoderSecrets(p)
	c.Level, c.Target = r.level(), r.target()
	c.SnapshotBytes = r.number("metadata.log.max.record.bytes.between.snapshots", 20<<20, 1, math.MaxInt64)
	c.VerifyInterval = r.duration("bridge.verify.interval.ms", 10*time.Minute, 1)
	c.VerifyRate = int(r.number("bridge.verify.reads.per.second", 0, 0, math.MaxInt32))
	c.ZooKeeperWait = r.duration("bridge.zookeeper.wait.ms", 2*time.Second, 0)
	c.AdoptGrace = r.duration("bridge.takeover.grace.ms", 2*time.Second, 0)
	c.HTTPAddress = r.httpAddress(c.ListenAddress)
	c.TrialTimeout = r.duration(TrialKey, 2*time.Minute, 0)
	r.defaults()
	for _, key := range p.Keys() {
		if strings.HasPrefix(strings.ToLower(key), "bridge.") && !slices.Contains(BridgeKeys, key) {
			r.fail(key, "unknown key: remove it, or use one of %s", strings.Join(BridgeKeys, ", "))
		}
	}
	if r.Has(ControllerKey) && !c.Apache {
		r.fail(ControllerKey, "%s is not valid: remove the key from a bridge node's file", r.Quote(ControllerKey))
	}
	if c.Apache {
		r.note(config.CheckACLStore(p))
		c.EncoderSecrets = EncoderSecrets(props.FromMap("", map[string]string{"password.encoder.secret": p.String("password.encoder.secret", "")})) // it tries no old one
		return c, r.problems
	}
	return c, append(r.problems, Refusals(p, c.ListenerName, c.BrokerListener)...)
}

// defaults checks the types of the keys that the controller applies to brokers and topics.
func (r *reader) defaults() {
	for _, key := range slices.Sorted(maps.Keys(config.ControllerDefaults)) {
		if fallback := config.ControllerDefaults[key]; fallback == "true" || fallback == "false" {
			r.flag(key, false)
		} else {
			r.number(key, 1, 1, math.MaxInt64)
		}
	}
}

// EncoderSecrets returns the secrets that decrypt brokers' passwords in
// ZooKeeper: the current one, then the old.
func EncoderSecrets(p *props.Props) []string {
	var secrets []string
	for _, key := range []string{"password.encoder.secret", "password.encoder.old.secret"} {
		if secret := p.String(key, ""); secret != "" {
			secrets = append(secrets, secret)
		}
	}
	return secrets
}

// Written returns the settings with provider references as the file has them.
func (c *Config) Written() *props.Props { return c.document.Unresolved() }

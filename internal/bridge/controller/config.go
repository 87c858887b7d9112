package controller

import (
	"errors"
	"math"
	"time"

	"kraftbridge/internal/kafka/authz"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/kafka/topicconfig"
	"kraftbridge/metadata"
)

// Config holds a controller's settings. Start from [ConfigFromProps], and then
// set the exported fields.
type Config struct {
	ClusterID string
	// BrokerListener is the listener that a ZooKeeper-mode broker is dialled on.
	BrokerListener string
	// Voters holds the quorum's node ids, which no broker may take.
	Voters []int32
	Policy *authz.Policy
	// Target is the release that the migration ends on. Its brokers must accept every setting.
	Target release.Release
	// CanHold says why ZooKeeper could not hold a resource of the Image.
	CanHold func(*metadata.Image, metadata.Key) error
	// Denied is told of each request that is refused for lack of a right.
	Denied func(caller authz.Caller, what string)

	sessionTimeout    time.Duration
	partitions        int32
	replicationFactor int16
	deleteTopics      bool
	topics            topicconfig.Server

	rebalance         bool
	rebalanceInterval time.Duration
	uncleanInterval   time.Duration

	tokenSecret        string
	tokenLifetime      int64 // ms
	tokenRenewal       int64 // ms
	tokenSweepInterval time.Duration
}

// ConfigFromProps reads the keys that a stock controller reads for the same
// decisions, with the same defaults but for the session. It reports every problem at once.
func ConfigFromProps(p *props.Props) (Config, error) {
	var problems []error
	number := func(key string, fallback, limit int64) int64 {
		value, err := p.Int(key, fallback, 1, limit)
		problems = append(problems, err)
		return value
	}
	duration := func(key string, fallback int64, unit time.Duration) time.Duration {
		return time.Duration(min(number(key, fallback, math.MaxInt64), int64(math.MaxInt64/unit))) * unit
	}
	flag := func(key string, fallback bool) bool {
		value, err := p.Bool(key, fallback)
		problems = append(problems, err)
		return value
	}
	const hourMillis = 3_600_000
	session, err := config.SessionTimeout(p)
	problems = append(problems, err)
	config := Config{
		Target: release.DefaultTarget,

		sessionTimeout:    time.Duration(session) * time.Millisecond,
		partitions:        int32(number("num.partitions", 1, math.MaxInt32)),
		replicationFactor: int16(number("default.replication.factor", 1, math.MaxInt16)),
		deleteTopics:      flag("delete.topic.enable", true),
		topics:            topicconfig.Server{File: topicDefaults(p), TieredStorage: flag("remote.log.storage.system.enable", false)},

		rebalance:         flag("auto.leader.rebalance.enable", true),
		rebalanceInterval: duration("leader.imbalance.check.interval.seconds", 300, time.Second),
		uncleanInterval:   duration("unclean.leader.election.interval.ms", 300_000, time.Millisecond),

		tokenSecret:        p.String("delegation.token.secret.key", p.String("delegation.token.master.key", "")),
		tokenLifetime:      number("delegation.token.max.lifetime.ms", 7*24*hourMillis, math.MaxInt64),
		tokenRenewal:       number("delegation.token.expiry.time.ms", 24*hourMillis, math.MaxInt64),
		tokenSweepInterval: duration("delegation.token.expiry.check.interval.ms", hourMillis, time.Millisecond),
	}
	flag(topicconfig.UncleanElection, false) // read through topics, but a slip here must not pass for false
	return config, errors.Join(problems...)
}

// Unfit says why the target's brokers would refuse a dynamic setting.
func (c Config) Unfit(kind metadata.ConfigType, name, value string) error {
	if kind == metadata.ConfigTopic {
		return topicconfig.Refuses(name, value, c.Target)
	}
	return config.Refuses(name, value, c.Target)
}

func topicDefaults(p *props.Props) map[string]string {
	values := map[string]string{}
	for _, key := range topicconfig.BrokerKeys() {
		if value, ok := p.Get(key); ok {
			values[key] = value
		}
	}
	return values
}

func (c *call) topicLayers(topic string) topicconfig.Layers {
	return topicconfig.Layers{
		Topic:   c.image().Config(topicResource(topic)),
		Cluster: c.image().Config(metadata.ConfigResource{Type: metadata.ConfigBroker}),
		File:    c.config.topics.File,
	}
}

func topicResource(topic string) metadata.ConfigResource {
	return metadata.ConfigResource{Type: metadata.ConfigTopic, Name: topic}
}

package plan_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/ops/plan"
	"kraftbridge/internal/zk/census"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
	"kraftbridge/zktree"
)

const (
	legacy      = "/brokers/topics/legacy"
	legacyState = legacy + "/partitions/0/state"
	orders      = "/config/topics/orders"
	broker2     = "/config/brokers/2"
	defaults    = "/config/brokers/<default>"
	voters      = "controller.quorum.voters"
	protocol    = "inter.broker.protocol.version"

	saslControllers = "listener.security.protocol.map=CONTROLLER:SASL_SSL,PLAINTEXT:PLAINTEXT\n"

	scramBroker = "inter.broker.listener.name=IN\nlisteners=IN://:1\nlistener.security.protocol.map=IN:SASL_PLAINTEXT\nsasl.mechanism.inter.broker.protocol=SCRAM-SHA-256\n"
	scramLogin  = "listener.name.in.scram-sha-256.sasl.jaas.config=" + scramModule + ` required username="admin" password="lab-scram";` + "\n"
	reusedLogin = "listeners=CONTROLLER://:1\nlistener.security.protocol.map=IN:SASL_PLAINTEXT,CONTROLLER:SASL_SSL\nsasl.mechanism.controller.protocol=PLAIN\n" +
		"listener.name.controller.plain.sasl.jaas.config=" + plainModule + ` required username="admin" password="lab-scram" user_admin="lab-scram";`
)

func at(path, data string) scene { return scene{znodes: map[string]string{path: data}} }

func setting(path, key, value string) scene {
	return at(path, fmt.Sprintf(`{"version":1,"config":{%q:%q}}`, key, value))
}

func state(leader, controllerEpoch int, isr string) scene {
	return at(legacyState, fmt.Sprintf(`{"version":1,"leader":%d,"leader_epoch":3,"controller_epoch":%d,"isr":[%s]}`, leader, controllerEpoch, isr))
}

func assigned(rest string) scene {
	return at(legacy, `{"version":3,"topic_id":"YVUiZDLTR-Wxxja5wKguAw",`+rest+"}")
}

// running stands in for a broker that answers.
func running(version string, binaries release.Release) func(*plan.Facts) {
	return func(f *plan.Facts) {
		p := props.FromMap("broker 1", map[string]string{protocol: version})
		f.Brokers = append(f.Brokers, plan.BrokerSettings{Props: p, ID: 1, Release: binaries, Running: true})
	}
}

func connected(c census.Census) scene {
	return scene{facts: func(f *plan.Facts) { f.Census = &c }}
}

// unwritable is a credential that fits no batch. A ZooKeeper with a raised jute.maxbuffer holds it.
var unwritable = setting("/config/users/big", "SCRAM-SHA-256", "salt="+strings.Repeat("YWFh", 3<<20)+",stored_key=YQ==,server_key=YQ==,iterations=4096")

// trigger is a scene that raises a finding.
type trigger struct {
	code, path string
	scene      scene
}

var triggers = []trigger{
	{"malformed-znode", legacyState, at(legacyState, "{")},
	{"unreadable-znode", orders, scene{tree: func(m *zktree.Memory) { m.Put(zktree.Node{Path: orders, Err: zktree.ErrNoAuth}) }}},
	{"undecryptable-password", "/config/brokers/1", scene{controller: "password.encoder.secret=other"}},
	{"password-not-checked", "/config/brokers/1", scene{noFiles: true}},
	{"redacted-secret", broker2, setting(broker2, "listener.name.a.ssl.key.password", znode.Redacted)},
	{"value-too-long", orders, setting(orders, "leader.replication.throttled.replicas", strings.Repeat("0:1,", 9000))},
	{"misnamed-entity", "/config/users/a b", setting("/config/users/a b", "producer_byte_rate", "1")},
	{"duplicate-topic-id", "/brokers/topics/twin", at("/brokers/topics/twin", `{"topic_id":"YVUiZDLTR-Wxxja5wKguAw","partitions":{"0":[1]}}`)},
	{"missing-topic-id", legacy, scene{sample: "2.5.1"}},
	{"missing-partition-state", legacyState, at(legacyState, gone)},
	{"orphaned-config", "/config/topics/old", setting("/config/topics/old", "retention.ms", "1")},
	{"pending-deletion", "/admin/delete_topics/legacy", at("/admin/delete_topics/legacy", "")},
	{"pending-admin-request", znode.ElectionPath, at(znode.ElectionPath, `{"version":1,"partitions":[{"topic":"legacy","partition":0}]}`)},
	{"unknown-key", "/config/clients/a", setting("/config/clients/a", "colour", "red")},
	{"unknown-znode", "/brokers/other", at("/brokers/other", "x")},

	{"migration-in-progress", "/controller", scene{sample: "3.9.2-dual-write"}},
	{"stale-migration", "/migration", scene{sample: "3.9.2-dual-write", znodes: map[string]string{"/controller": `{"version":2,"brokerid":1,"kraftControllerEpoch":-1}`}}},
	{"empty-migration", "/migration", at("/migration", "")},
	{"empty-migration", "/migration", at("/migration", string(znode.Migration{Controller: znode.Controller{ID: -1, KRaftEpoch: -1}, Offset: -1, Epoch: -1}.Encode()))},
	{"bridge-in-charge", znode.MarkerPath, at(znode.MarkerPath, string(znode.Marker{ClusterID: "HYM-lfgvTN68zf3vcBYsdA", LogID: metadata.UUID{1}, Phase: znode.PhaseDualWrite}.Encode()))},
	{"state-epoch-ahead", legacyState, state(1, 9, "1,2")},
	{"znode-too-large", orders, at(orders, `{"version":1,"config":{}}`+strings.Repeat(" ", 4<<20))},
	{"large-znode", orders, at(orders, `{"version":1,"config":{}}`+strings.Repeat(" ", plan.LargeZnode))},
	{"foreign-znode", "/hbase", at("/hbase/master", "x")},
	{"secured-znodes", znode.TopicsPath, scene{tree: func(m *zktree.Memory) {
		m.Put(zktree.Node{Path: znode.TopicsPath}, zktree.ACL{Scheme: "sasl", ID: "kafka", Perms: 31}, zktree.ACL{Scheme: "world", ID: "anyone", Perms: 1})
	}}},
	{"old-consumer", "/consumers/billing", at("/consumers/billing/offsets/orders/0", "17")},
	{"old-zookeeper", "/", connected(census.Census{Version: "3.5.8"})},
	{"zookeeper-client", "10.0.0.2", connected(census.Census{Hosts: []census.Host{{Address: "10.0.0.2", Sessions: 1}}})},

	{"no-brokers", znode.BrokersPath, at(znode.BrokersPath, gone)},
	{"no-controller", "/controller", at("/controller", gone)},
	{"absent-broker", "/brokers/ids/9", assigned(`"partitions":{"0":[1,2,9],"1":[2,3]}`)},
	{"offline-partitions", legacy, state(-1, 1, "1")},
	{"under-replicated-partitions", legacy, state(1, 1, "1")},
	{"pending-reassignment", legacy, assigned(`"partitions":{"0":[3,2,1],"1":[2,3]},"adding_replicas":{"0":[3]},"removing_replicas":{"0":[1]}`)},
	{"restart-interrupts-topic", legacy, scene{broker: "min.insync.replicas=2"}},
	{"deletion-disabled", "/admin/delete_topics/legacy", scene{broker: "delete.topic.enable=false", znodes: map[string]string{"/admin/delete_topics/legacy": ""}}},

	{"setting-removed", orders, setting(orders, "message.downconversion.enable", "false")},
	{"setting-removed", defaults, setting(defaults, "log.message.timestamp.difference.max.ms", "1")},
	{"setting-refused", orders, setting(orders, "segment.bytes", "1024")},
	{"setting-refused", orders, setting(orders, "retention.ms", "week")},
	{"setting-refused", defaults, setting(defaults, "log.segment.bytes", "1024")},
	{"setting-unknown", orders, setting(orders, "confluent.tier.enable", "true")},
	{"setting-ignored", defaults, setting(defaults, "num.partitions", "3")},
	{"setting-ignored", broker2, setting(broker2, "ssl.keystore.type", "PEM")},
	{"dynamic-listeners", broker2, setting(broker2, "advertised.listeners", "PLAINTEXT://b:1")},
	{"per-broker-min-isr", broker2, setting(broker2, "min.insync.replicas", "2")},
	{"config-without-broker", "/config/brokers/9", setting("/config/brokers/9", "num.io.threads", "2")},
	{"quota-refused", "/config/clients/a", setting("/config/clients/a", "producer_byte_rate", "0")},

	{"file-key-removed", "metrics.jmx.whitelist", scene{broker: "metrics.jmx.whitelist=.*"}},
	{"file-key-raised", "log.segment.bytes", scene{broker: "log.segment.bytes=1024"}},
	{"file-key-lost", "port", scene{sample: "2.5.1", broker: "port=9094"}},
	{"generated-broker-id", "broker.id", scene{broker: "broker.id=-1"}},
	{"generated-broker-id", "/brokers/seqid", scene{znodes: map[string]string{"/brokers/seqid": "", "/brokers/ids/1001": `{"version":1,"host":"h","port":1}`}}},
	{"custom-authorizer", "authorizer.class.name", scene{broker: "authorizer.class.name=com.example.Opa"}},
	{"custom-policy", "create.topic.policy.class.name", scene{broker: "create.topic.policy.class.name=a.B"}},
	{"custom-principal-builder", "listener.name.a.principal.builder.class", setting(broker2, "listener.name.a.principal.builder.class", "a.B")},
	{"separate-acl-store", "authorizer.zookeeper.url", scene{broker: "authorizer.zookeeper.url=other:2181"}},
	{"plugin-rebuild", "metric.reporters", scene{broker: "metric.reporters=com.example.R"}},

	{"low-protocol-version", protocol, scene{sample: "2.8.2", noFiles: true}},
	{"low-protocol-version", protocol, scene{broker: protocol + "=3.5"}},
	{"mixed-protocol-versions", protocol, scene{broker: protocol + "=3.8", second: protocol + "=3.9-IV0"}},
	{"version-unfit", "bridge.metadata.version", scene{controller: "bridge.metadata.version=3.5"}},
	{"log-dirs-too-old", "log.dirs", scene{broker: protocol + "=3.6\nlog.dirs=/a,/b"}},
	{"several-log-dirs", "log.dirs", scene{broker: "log.dirs=/a,/b"}},
	{"throttle-defect", protocol, scene{facts: running("3.6-IV2", release.Kafka36)}},

	{"controller-file", "process.roles", scene{controller: "process.roles=broker"}},
	{"controller-file", voters, scene{controller: voters + "=1@a:1,2@b:1"}},
	{"controller-file", "bridge.target.release", scene{controller: "bridge.target.release=3.9"}},
	{"step-refused", "create.topic.policy.class.name", scene{broker: "create.topic.policy.class.name=a.B", noController: true, waivers: "custom-policy"}},
	{"quorum-size", voters, scene{controller: voters + "=91@a:1,92@b:1"}},
	{"single-voter", voters, scene{controller: voters + "=91@a:1"}},
	{"voter-id-clash", voters, scene{controller: voters + "=91@a:1,92@b:1,3@c:1"}},
	{"listener-clash", "/brokers/ids/2", scene{controller: voters + "=91@127.0.0.1:19102"}},
	{"listener-clash", "controller.listener.names", scene{controller: "controller.listener.names=SASL_PLAINTEXT\nlisteners=SASL_PLAINTEXT://:1"}},
	{"broker-listener", "inter.broker.listener.name", scene{controller: "inter.broker.listener.name=SSL"}},
	{"broker-listener", "inter.broker.listener.name", scene{controller: "listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:SSL"}},
	{"controller-default-differs", "num.partitions", scene{broker: "num.partitions=6"}},
	{"controller-security-differs", "authorizer.class.name", scene{controller: "authorizer.class.name="}},
	{"controller-security-differs", "super.users", scene{broker: "super.users=User:kafka"}},
	{"controller-security-differs", "delegation.token.secret.key", scene{controller: "delegation.token.secret.key=other"}},
	{"controller-security-differs", "zookeeper.connect", scene{broker: "zookeeper.connect=z/kafka"}},
	{"controller-security-differs", "zookeeper.set.acl", scene{broker: "zookeeper.set.acl=true"}},
	{"scram-between-controllers", "sasl.mechanism.controller.protocol", scene{controller: saslControllers + "sasl.mechanism.controller.protocol=SCRAM-SHA-512"}},
	{"file-unknown-to-stock", "bridge.jaas.file", scene{controller: saslControllers + "bridge.jaas.file=/etc/kafka/jaas.conf"}},
	{"anonymous-brokers-denied", "controller.listener.names", scene{controller: "super.users=User:admin"}},
	{"controller-file", "sasl.mechanism.controller.protocol", scene{controller: saslControllers + "sasl.mechanism.controller.protocol=OAUTHBEARER"}},
	{"controller-session-shorter", "broker.session.timeout.ms", scene{broker: "zookeeper.session.timeout.ms=60000"}},
	{"controller-session-shorter", "broker.session.timeout.ms", scene{cutover: true, controller: "broker.session.timeout.ms=9000"}},
	{"controller-session-shorter", "broker.session.timeout.ms", scene{noController: true, second: "broker.session.timeout.ms=20000"}},
	{"controller-durability-differs", "min.insync.replicas", scene{broker: "min.insync.replicas=2"}},
	{"controller-durability-differs", "min.insync.replicas", setting("/config/brokers/1", "min.insync.replicas", "2")},
	{"controller-durability-differs", "unclean.leader.election.enable", scene{controller: "unclean.leader.election.enable=TRUE"}},
	{"controller-not-super-user", "super.users", scene{cutover: true, noController: true, broker: "super.users=User:admin"}},
	{"controller-not-super-user", "super.users", scene{controller: "super.users=\nallow.everyone.if.no.acl.found=true"}},
	{"right-lacking", "User:ANONYMOUS", scene{broker: "super.users=User:admin"}},
	{"controller-login-in-clear", "sasl.mechanism.controller.protocol", scene{noController: true, broker: scramBroker + scramLogin}},
	{"controller-password-reused", "sasl.mechanism.controller.protocol", scene{controller: scramBroker + scramLogin + reusedLogin}},
	{"step-refused", "client.quota.callback.class", scene{noController: true, broker: "client.quota.callback.class=a.B"}},
	{"step-refused", "listeners", scene{broker: "listeners=PLAINTEXT://:1,CONTROLLER://:2"}},

	{"tiered-topic", "/brokers/topics/orders", scene{cutover: true, znodes: setting(orders, "remote.storage.enable", "true").znodes}},

	{"conversion-failed", "/", unwritable},
	{"unused-waiver", "waivers:1", scene{waivers: "absent-broker"}},
}

func TestEveryFindingIsRaised(t *testing.T) {
	severities := map[string]string{plan.SettingChanged: "blocker"} // a roll raises it
	clean := scene{}.plan(t)
	require.Equal(t, always, codes(clean))
	for _, finding := range clean.Findings {
		severities[finding.Code] = string(finding.Severity)
	}
	for _, trigger := range slices.Concat(triggers, releaseTriggers, confluentTriggers, apacheTriggers, siteTriggers) {
		t.Run(trigger.code, func(t *testing.T) {
			matches := func(f problem.Problem) bool { return f.Code == trigger.code && f.Path == trigger.path }
			require.False(t, slices.ContainsFunc(clean.Findings, matches))
			assessed := trigger.scene.plan(t)
			i := slices.IndexFunc(assessed.Findings, matches)
			require.GreaterOrEqual(t, i, 0, "%+v", assessed.Findings)
			finding := assessed.Findings[i]
			severities[finding.Code] = string(finding.Severity)
			require.NotEmpty(t, finding.Remedy)
			require.NotContains(t, finding.Message, "%!")
			if finding.Severity == "blocker" {
				require.Equal(t, plan.Blocked, assessed.Verdict)
			}
			text, err := json.Marshal(assessed)
			require.NoError(t, err)
			require.NotContains(t, string(text), "lab-", "every secret of the sample begins so")
		})
	}
	declared := map[string]string{}
	for code, rule := range plan.Rules() {
		declared[code] = string(rule.Severity)
	}
	require.Equal(t, declared, severities, "each rule needs a trigger")
}

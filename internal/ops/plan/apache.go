package plan

import (
	"fmt"
	"slices"

	"kraftbridge/internal/base/problem"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/ops/route"
	"kraftbridge/internal/ops/stepconfig"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
	"kraftbridge/zkreader"
)

var (
	apacheInCharge = info("apache-in-charge", "Apache's controller has already taken over.", "Run migrator status for the next step.")
	apacheNeedsIDs = blocker("apache-needs-topic-ids",
		"Only for Apache's controller: it fails on a topic without an id, and begins before the roll with the flag could be seen to assign them.",
		"Raise "+config.ProtocolVersion+" to 2.8 or later in a roll of your own first, or use the bridge, which needs no such roll.")
	apacheTooEarly = blocker("apache-flag-too-early",
		"Only for Apache's controller: brokers have the migration flag before any controller has run. New ones could begin at once, and fail a broker that has seen an earlier log.",
		"Run migrator run --back, or migrator roll zookeeper, and then start again.")
	apacheLevel = blocker("apache-version-differs", "Only for Apache's controller: its file has another metadata version than the brokers, so it would turn them away.",
		"Make the file anew with config controller, and format the directories anew.")
	apacheOldBrokers = warning("apache-old-brokers",
		"Only for Apache's controller: its guide wants brokers on 3.9. Before 3.7.1 a broker can write a config to ZooKeeper during the takeover, which is lost (KAFKA-16539).",
		"Upgrade the brokers to 3.9 first, or change no settings during the takeover.")
	apachePlugin = warning("apache-plugin", "Only for Apache's controller: a Java plugin will run on the controllers, and in KRaft mode.",
		"Put it on the controllers' class path. An authorizer that keeps its rules in ZooKeeper needs a KRaft counterpart, and a principal builder must implement KafkaPrincipalSerde.")
	apacheOpenUsers = warning("apache-open-credentials",
		"Only for Apache's controller: in dual-write it makes the znode of a new user or broker readable by everyone, credentials included.",
		"Add no SCRAM user and no broker's first dynamic setting until the handover, or run zookeeper-security-migration after each.")
	apacheQuota = warning("apache-quota-defect",
		"Only for Apache's controller: its write to ZooKeeper fails when a client, an address or a user's client loses its last quota.",
		"Keep one quota on each until the handover. After such a removal, migrator repair mends ZooKeeper.")
)

// bridgeOnlyRules are the findings that do not arise with Apache's controller.
var bridgeOnlyRules = []problem.Rule{customAuthorizer, customPolicy, customPrincipalBuilder, oldZooKeeper}

func onlyBridge(f problem.Problem) bool { return slices.Contains(bridgeOnlyRules, rules[f.Code]) }

// checkApache fits the other checks' findings to that controller, and adds its own.
func (a *assessment) checkApache() {
	if !a.Apache {
		return
	}
	var plugins, idless []string
	a.findings = slices.DeleteFunc(a.findings, func(f problem.Problem) bool {
		if f.Code == zkreader.CodeMissingTopicID {
			idless = append(idless, f.Path)
		} else if onlyBridge(f) && !oldZooKeeper.Made(f) {
			plugins = append(plugins, f.Path)
		}
		return onlyBridge(f) || f.Code == zkreader.CodeMissingTopicID
	})
	for _, key := range plugins {
		a.add(apachePlugin, key, "The controllers will load this class, on Kafka 3.9 and then on %s.", a.To)
	}
	if len(idless) > 0 {
		a.add(apacheNeedsIDs, znode.TopicsPath, "These topics have no id: %s.", some(idless))
	}
	if len(a.versions.binaries) > 0 && a.versions.binaries[0] < release.Kafka39 && !a.versions.needsBinaries() {
		a.add(apacheOldBrokers, config.ProtocolVersion, "Some brokers run Kafka %s.", a.versions.binaries[0])
	}
	a.checkApacheStart()
	if a.Znodes.Secured {
		a.add(apacheOpenUsers, "/config/users", "Kafka's znodes have ACLs, which Apache's controller does not give those that it makes here.")
	}
	if quotas := inventory(a.View).Quotas; quotas > 0 {
		a.add(apacheQuota, "/config", "The cluster has quotas.")
	}
}

func (a *assessment) checkApacheStart() {
	var flagged []int32
	for _, b := range a.Brokers {
		if b.Running && b.Flagged() {
			flagged = append(flagged, b.ID)
		}
	}
	if len(flagged) > 0 && !a.View.HasMigration {
		a.add(apacheTooEarly, config.MigrationFlag, "These brokers have the flag, and %s does not exist: %s.", znode.MigrationPath, some(flagged))
	}
	if a.Controller == nil || len(a.versions.protocols) == 0 {
		return
	}
	theirs, err := metadata.ParseLevel(a.Controller.Props.String(config.ProtocolVersion, ""))
	if level := a.level(); err == nil && theirs != level {
		a.add(apacheLevel, config.ProtocolVersion, "The controller's file has %s, and the brokers will register with %s.", theirs, level)
	}
}

// apacheGap is a line through the takeovers that docs/design/performance.md has for that controller.
func apacheGap(image *metadata.Image) (seconds int) { return 6 + image.PartitionCount()*45/100_000 }

// NeedsApache reports whether that controller can serve brokers that the bridge cannot.
func NeedsApache(brokers []BrokerSettings, to release.Release) bool {
	facts := &Facts{To: to, Brokers: brokers, View: &zkreader.View{Image: metadata.Empty()}, Znodes: Znodes{FeatureVersion: -1}}
	return (&assessment{Facts: facts, versions: readVersions(facts)}).apacheOffer() != ""
}

func (a *assessment) apacheOffer() string {
	if len(a.walk(nil, stepconfig.Node{To: a.To}).refused) == 0 || !a.works(stepconfig.Node{To: a.To, Apache: true}) {
		return ""
	}
	return fmt.Sprintf("The bridge cannot serve this cluster, and Apache's own controller can, with the same commands and about %d s without a controller: "+
		"give --controller apache, or set controller=apache.", apacheGap(a.View.Image))
}

// forApache rewrites the steps that differ from the bridge's.
func (w words) forApache(steps []Step, gap int) {
	for i := range steps {
		switch s := &steps[i]; s.by {
		case route.StartNodes:
			s.Title, s.Action = "Start Apache's controllers", "On each controller host, with its own node id. KAFKA_HOME holds Kafka 3.9."
			s.Commands = []string{
				fmt.Sprintf("KAFKA_HOME/bin/kafka-storage.sh format --cluster-id=%s --config %s", w.cluster, w.controllerFile),
				"KAFKA_HOME/bin/kafka-server-start.sh " + w.controllerFile, "migrator status " + w.controllers,
			}
			if !w.hasFile {
				s.Commands = slices.Insert(s.Commands, 0, w.makeController()+" --controller apache --metadata-version "+w.level)
			}
			s.Check, s.Rollback = "status shows a leader, in phase mirror.", "migrator rollback stops them, and removes the /migration that they have made."
		case route.RollMirror:
			s.Title, s.Check = "Roll all brokers but one with the migration flag", "status shows that Apache waits for one broker."
			s.Rollback = "Run migrator rollback. " + s.Rollback
		case route.Takeover:
			s.Action = fmt.Sprintf("The command checks and saves ZooKeeper, and then has the last broker restarted. Apache begins by itself, "+
				"and while it copies the cluster has no controller: for about %d s, by a measurement on two cores.", gap)
			s.Commands[1] += " --dump before.dump"
			s.Rollback = "migrator rollback stops the controllers, and makes a broker the controller again."
		case route.Handover:
			s.Title, s.Action = "Finalize", fmt.Sprintf("Each controller restarts without the migration flag, and then on Kafka %s. No broker restarts.", w.to)
			s.Commands[1] += " --to " + w.to
			s.Check = "status shows phase handed-over, and a leader."
		case route.Decommission:
			s.Commands[0] = fmt.Sprintf("migrator decommission %s --archive znodes.dump --confirm %s", w.controllers, w.cluster)
			s.Check = "status shows phase decommissioned."
		}
	}
}

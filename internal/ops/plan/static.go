package plan

import (
	"maps"
	"math"
	"slices"

	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
	"kraftbridge/internal/zk/znode"
	"kraftbridge/metadata"
)

var (
	fileKeyRemoved = info("file-key-removed", "The target release no longer has a key of a broker's file.",
		"None: config removes it, and sets its successor if it has one.")
	fileKeyRaised = warning("file-key-raised", "A value in a broker's file is below the target's minimum.",
		"Choose a value that the release accepts, or let config raise it to the least.")
	fileKeyLost = warning("file-key-lost", "Kafka 3 ignores this key of Kafka 2, such as `port` or `advertised.host.name`.",
		"config upgrade and config cutover turn hosts and ports into listeners. Replace a quota key yourself first, with a default quota for clients.")
	generatedID = warning("generated-broker-id", "ZooKeeper generated a broker's id, and a migration needs it in the file.",
		"Run config on each broker's own host, where it reads the id from meta.properties, or give it --broker-id.")
	authorizerReplaced = info("authorizer-replaced", "`StandardAuthorizer` replaces the ZooKeeper authorizer.",
		"None. On the way through Kafka 3, config upgrade turns SimpleAclAuthorizer into AclAuthorizer.")
	customAuthorizer = blocker("custom-authorizer", "The bridge cannot run a Java authorizer.",
		"Use "+config.StandardAuthorizer+" on the controllers if Kafka's ACLs suffice until the handover, or migrate with --controller apache.")
	customPolicy = blocker("custom-policy", "The bridge cannot run a topic or config policy.",
		"Do without the policy from the takeover until the handover, then set it on the stock controllers; or migrate with --controller apache.")
	customPrincipalBuilder = blocker("custom-principal-builder", "The bridge cannot read principals in a custom format.",
		"Move to ssl.principal.mapping.rules or sasl.kerberos.principal.to.local.rules, or migrate with --controller apache and a builder that implements KafkaPrincipalSerde.")
	separateACLStore = blocker("separate-acl-store", "`authorizer.zookeeper.url` keeps the ACLs where no migration looks.",
		"Add the ACLs to the main ZooKeeper, and remove the key.")
	pluginRebuild = warning("plugin-rebuild", "A key names a class that does not come with Kafka.",
		"Get a build of it for that release, and put it on the new release's class path.")
)

// places gathers where each key occurs, so that a hundred brokers give one finding.
type places map[string][]string

func (p places) note(settings *props.Props, key string) { p[key] = append(p[key], settings.Where(key)) }

// each visits the keys in order.
func (p places) each(visit func(key, where string)) {
	for _, key := range slices.Sorted(maps.Keys(p)) {
		visit(key, some(p[key]))
	}
}

// static returns each broker's settings once: its file if that was given.
func (a *assessment) static() []BrokerSettings {
	return slices.DeleteFunc(slices.Clone(a.Brokers), func(b BrokerSettings) bool {
		return b.Running && slices.ContainsFunc(a.Brokers, func(file BrokerSettings) bool { return !file.Running && file.ID == b.ID })
	})
}

// dynamic returns the settings that ZooKeeper holds under a broker's id, or under "" for the whole cluster.
func (a *assessment) dynamic(name string) *props.Props {
	resource := metadata.ConfigResource{Type: metadata.ConfigBroker, Name: name}
	return props.FromMap(znode.ConfigPath(resource), a.View.Image.Config(resource))
}

func (a *assessment) checkBrokerSettings() {
	a.checkCoverage()
	removed, raised, lost := places{}, places{}, places{}
	for _, b := range a.static() {
		for _, key := range b.Keys() {
			removal, gone := a.To.Removed(key)
			least, bounded := a.To.Minimum(key)
			switch value, _ := b.Int(key, least, math.MinInt64, math.MaxInt64); {
			case gone && removal.In == release.Kafka30 && a.versions.needsBinaries():
				lost.note(b.Props, key)
			case gone:
				removed.note(b.Props, key)
			case bounded && value < least && value != -1:
				raised.note(b.Props, key)
			}
		}
	}
	lost.each(func(key, where string) {
		a.add(fileKeyLost, key, "Kafka 3 ignores this key in silence. It is set in %s.", where)
	})
	removed.each(func(key, where string) {
		removal, _ := a.To.Removed(key)
		a.add(fileKeyRemoved, key, "Kafka %s no longer has this key, which is set in %s.%s", a.To, where, successorsOf(removal))
	})
	raised.each(func(key, where string) {
		least, _ := a.To.Minimum(key)
		a.add(fileKeyRaised, key, "Kafka %s accepts no less than %d, and it is lower in %s.", a.To, least, where)
	})
	a.checkGeneratedIDs()
}

func (a *assessment) checkCoverage() {
	for _, reason := range a.Silent {
		a.skip("The settings and release of %s.", reason)
	}
	if len(a.Brokers) == 0 {
		a.skip("The brokers' own settings (protocol version, log directories, plugins, removed keys): give %s or %s.", a.Terms.Or().Servers, a.Terms.Or().BrokerFiles)
		return
	}
	unseen := slices.DeleteFunc(slices.Sorted(maps.Keys(a.View.Brokers)), func(id int32) bool {
		return slices.ContainsFunc(a.Brokers, func(b BrokerSettings) bool { return b.ID == id })
	})
	if len(unseen) > 0 && len(a.Silent) == 0 {
		a.skip("The settings of the other brokers (%s): give %s, or %s for each.", some(unseen), a.Terms.Or().Servers, a.Terms.Or().BrokerFiles)
	}
}

func (a *assessment) checkGeneratedIDs() {
	unset := places{}
	for _, b := range a.static() {
		if !b.Running && b.ID < 0 && !props.HasReference(b.String("broker.id", "")) {
			unset.note(b.Props, "broker.id")
		}
	}
	unset.each(func(key, where string) {
		a.add(generatedID, key, "A migration needs an explicit id, and there is none in %s.", where)
	})
	const defaultReserved = 1000
	high := slices.DeleteFunc(slices.Sorted(maps.Keys(a.View.Brokers)), func(id int32) bool { return id <= defaultReserved })
	if len(unset) == 0 && a.Znodes.GeneratedIDs > 0 && len(high) > 0 {
		a.add(generatedID, "/brokers/seqid", "ZooKeeper has generated broker ids, and these are in their range: %s. A migration needs each in its broker's file.", some(high))
	}
}

func (a *assessment) checkPlugins() {
	custom, kinds, replaced, apart := places{}, map[string]config.PluginKind{}, places{}, places{}
	for _, p := range a.settingsEverywhere() {
		for _, plugin := range config.Plugins(p) {
			custom.note(p, plugin.Key)
			kinds[plugin.Key] = plugin.Kind
		}
		if config.ZooKeeperAuthorizer(p.String(config.Authorizer, "")) {
			replaced.note(p, config.Authorizer)
		}
		if config.CheckACLStore(p) != nil {
			apart.note(p, config.AuthorizerZooKeeper)
		}
	}
	custom.each(func(key, where string) { a.checkPlugin(key, kinds[key], where) })
	replaced.each(func(key, where string) {
		a.add(authorizerReplaced, key, "config replaces the ZooKeeper authorizer in %s with StandardAuthorizer, which enforces the same ACLs.", where)
	})
	apart.each(func(key, where string) {
		a.add(separateACLStore, key, "The ACLs are in another ZooKeeper or chroot, says %s, and would be left behind.", where)
	})
}

func (a *assessment) checkPlugin(key string, kind config.PluginKind, where string) {
	switch kind {
	case config.AuthorizerPlugin:
		a.add(customAuthorizer, key, "The controller authorizes admin requests, and the bridge cannot run the Java class in %s.", where)
	case config.PolicyPlugin:
		a.add(customPolicy, key, "Policies run on the controller, and the bridge cannot run the Java class in %s.", where)
	case config.PrincipalPlugin:
		a.add(customPrincipalBuilder, key, "Brokers forward each caller in their builder's own format, and the bridge cannot run the Java class in %s.", where)
	}
	if a.toKafka4() {
		a.add(pluginRebuild, key, "The class in %s does not come with Kafka, and Kafka %s has removed interfaces that it may use.", where, a.To)
	}
}

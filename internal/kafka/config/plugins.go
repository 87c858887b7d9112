package config

import (
	"regexp"
	"slices"
	"strings"

	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/release"
)

// StandardAuthorizer keeps ACLs in the metadata log.
const StandardAuthorizer = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"

// SimpleAclAuthorizer is the ZooKeeper authorizer that Kafka 3.0 removed.
const SimpleAclAuthorizer = "kafka.security.auth.SimpleAclAuthorizer"

// AclAuthorizer is the ZooKeeper authorizer of Kafka 2.4 to 3.9.
const AclAuthorizer = "kafka.security.authorizer.AclAuthorizer"

// ZooKeeperAuthorizer reports whether a class is one that StandardAuthorizer replaces.
func ZooKeeperAuthorizer(class string) bool {
	return class == AclAuthorizer || class == SimpleAclAuthorizer
}

// PluginKind is what a Java class does for Kafka.
type PluginKind int

// The kinds that a migration treats differently.
const (
	OtherPlugin PluginKind = iota
	AuthorizerPlugin
	PolicyPlugin
	PrincipalPlugin
	SecurityPlugin // takes part in TLS or SASL
	QuotaPlugin
)

// Plugin is a key that names Java classes other than Kafka's own.
type Plugin struct {
	Key  string
	Kind PluginKind
}

// Plugins lists the keys that name classes which do not come with Kafka.
func Plugins(p *props.Props) []Plugin {
	var plugins []Plugin
	for _, key := range p.Keys() {
		kind, ok := pluginKind(key)
		if ok && slices.ContainsFunc(p.List(key), func(class string) bool { return custom(key, kind, release.Latest.Successor(class)) }) {
			plugins = append(plugins, Plugin{key, kind})
		}
	}
	return plugins
}

func pluginKind(key string) (PluginKind, bool) {
	ends := func(suffixes ...string) bool {
		return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(key, suffix) })
	}
	switch {
	case key == Authorizer:
		return AuthorizerPlugin, true
	case key == "create.topic.policy.class.name", key == "alter.config.policy.class.name":
		return PolicyPlugin, true
	case key == "client.quota.callback.class":
		return QuotaPlugin, true
	case ends("principal.builder.class"):
		return PrincipalPlugin, true
	case ends("callback.handler.class", "sasl.login.class", "ssl.engine.factory.class", "security.providers"):
		return SecurityPlugin, true
	}
	return OtherPlugin, ends(".class", ".class.name", "metric.reporters", "metrics.reporters")
}

// custom goes by exact names where a wrong guess would drop a guard.
func custom(key string, kind PluginKind, class string) bool {
	if class == "" {
		return false // one of Kafka's own that later releases do without
	}
	switch kind {
	case AuthorizerPlugin:
		return class != StandardAuthorizer && !ZooKeeperAuthorizer(class)
	case PrincipalPlugin:
		return class != "org.apache.kafka.common.security.authenticator.DefaultKafkaPrincipalBuilder"
	case PolicyPlugin, QuotaPlugin:
		return true
	}
	// A plugin's own key may end in .class and mean something else, such as an LDAP object class.
	named := kind == SecurityPlugin || kafkaClassKeys.MatchString(key) || qualifiedClass.MatchString(class)
	return named && !hasPrefix(class, "org.apache.kafka.", "kafka.")
}

// qualifiedClass matches a Java class in a package.
var qualifiedClass = regexp.MustCompile(`^([\pL_$][\pL\d_$]*\.)+\p{Lu}[\pL\d_$]*$`)

// kafkaClassKeys are the other keys whose value Kafka itself loads as a class, whatever it looks like.
var kafkaClassKeys = regexp.MustCompile(`^(metric\.reporters|kafka\.metrics\.reporters|replica\.selector\.class|remote\.log\.\w+\.manager\.class\.name|config\.providers\.[^.]+\.class)$`)

// AuthorizerZooKeeper is the key that moves the ACLs to a ZooKeeper of their own.
const AuthorizerZooKeeper = "authorizer.zookeeper.url"

// CheckACLStore refuses ACLs that are kept apart from the other metadata.
func CheckACLStore(p *props.Props) error {
	url, connect := p.String(AuthorizerZooKeeper, ""), p.String("zookeeper.connect", "")
	theirs, _ := ParseEnsemble(url)
	main, _ := ParseEnsemble(connect)
	shared := slices.ContainsFunc(theirs.Servers, func(server string) bool { return slices.Contains(main.Servers, server) })
	if url == "" || url == connect || shared && theirs.Chroot == main.Chroot {
		return nil
	}
	return p.Errorf(AuthorizerZooKeeper, "ACLs kept apart from zookeeper.connect would be left behind: add them to the main ZooKeeper, and remove the key")
}

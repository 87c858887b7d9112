package config

import (
	"slices"
	"strings"

	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
)

// refusals gives, for each kind of Java plugin, what would go unguarded and the way on.
var refusals = map[config.PluginKind]string{
	config.AuthorizerPlugin: "it would decide access by Kafka's ACLs alone: set " + config.StandardAuthorizer +
		" if those suffice until the handover, or migrate with --controller apache",
	config.PolicyPlugin: "requests would pass unchecked: remove the key to do without the policy until the handover, " +
		"or migrate with --controller apache",
	config.PrincipalPlugin: "it could not tell who made a request: move to ssl.principal.mapping.rules or " +
		"sasl.kerberos.principal.to.local.rules, or migrate with --controller apache",
	config.SecurityPlugin: "it could not authenticate as configured: use TLS or a SASL mechanism with Kafka's own classes on this listener, or migrate with --controller apache",
	config.QuotaPlugin:    "its limits would not apply: remove the key until the handover, or migrate with --controller apache",
}

// Refusals reports each key that guards something and that the bridge cannot
// honour. Of the TLS and SASL plugins, only those on the given listeners count.
func Refusals(p *props.Props, listeners ...string) []error {
	var problems []error
	for _, plugin := range config.Plugins(p) {
		consequence, guards := refusals[plugin.Kind]
		if guards && (plugin.Kind != config.SecurityPlugin || applies(plugin.Key, listeners)) {
			problems = append(problems, p.Errorf(plugin.Key, "the bridge cannot run the Java class %s, so %s", p.Quote(plugin.Key), consequence))
		}
	}
	if err := config.CheckACLStore(p); err != nil {
		problems = append(problems, err)
	}
	return problems
}

func applies(key string, listeners []string) bool {
	return !strings.HasPrefix(key, "listener.name.") || slices.ContainsFunc(listeners, func(name string) bool {
		return strings.HasPrefix(key, config.ListenerPrefix(name))
	})
}

package plan

import (
	"slices"
	"strings"

	"kraftbridge/internal/base/text"
	nodeconfig "kraftbridge/internal/bridge/config"
	"kraftbridge/internal/kafka/authz"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/metadata"
)

var (
	guardDiffers = blocker("controller-security-differs",
		"The controller's authorizer, super users, `allow.everyone.if.no.acl.found`, token key, chroot or `zookeeper.set.acl` is not the brokers'.",
		"Copy the key from a broker's file to the controller's. config controller does so.")
	anonymousDenied = blocker("anonymous-brokers-denied", "On a plaintext controller listener brokers are `User:ANONYMOUS`, who lacks ClusterAction.",
		"Secure the controller listener so that brokers log in as a super user, or allow User:ANONYMOUS ClusterAction on the cluster.")
	scramBetween = blocker("scram-between-controllers", "Stock controllers cannot elect a leader over SCRAM.",
		"Use PLAIN over TLS, mutual TLS or Kerberos on the controller listener. config controller does so.")
	bridgeOnly = warning("file-unknown-to-stock",
		"The controller listener needs `bridge.jaas.file` or `bridge.krb5.file`, which stock controllers do not read.",
		"Name the file with its Java option in KAFKA_OPTS, for the nodes and their stock controllers. The handover refuses without it.")
)

func (a *assessment) checkSecurity() {
	c, found := a.Controller, places{}
	a.differing(found, config.Authorizer, func(p *props.Props) string {
		if p.String(config.Authorizer, "") == "" {
			return "none"
		}
		return "some"
	})
	if !a.Cutover {
		a.checkZooKeeperKeys(found)
	}
	a.checkFileOnlySecurity(found)
	found.each(func(key, where string) { a.add(guardDiffers, key, "The controller's file disagrees with %s.", where) })

	counts := inventory(a.View)
	if counts.Tokens > 0 && tokenKey(c.Props) == "" && found[tokenSecret] == nil {
		a.add(guardDiffers, tokenSecret, "The cluster has %s, and the controller's file has no key to check them with.", text.Counted(counts.Tokens, "delegation token"))
	}
	if counts.ACLs > 0 && len(a.Brokers) == 0 && c.Props.String(config.Authorizer, "") == "" {
		a.add(guardDiffers, config.Authorizer, "The cluster has %s, and the controller's file has no authorizer: any client could delete any topic.", text.Counted(counts.ACLs, "ACL"))
	}
	protocol, _ := config.Protocol(c.Props, c.ListenerName)
	if policy, err := authz.FromProps(c.Props); err == nil && protocol == "PLAINTEXT" && !a.allowed(policy, "User:ANONYMOUS", need{op: metadata.OpClusterAction}) {
		a.add(anonymousDenied, config.ControllerListeners, "The controller listener is plaintext, so brokers reach it as User:ANONYMOUS, who lacks ClusterAction.")
	}
	// The nodes' environment is not this command's, so a Java option may be there already.
	for _, strand := range c.Strands(func(string) string { return "" }) {
		kind := bridgeOnly
		if strand.Key == nodeconfig.MechanismKey {
			kind = scramBetween
		}
		a.add(kind, strand.Key, "The bridge can use this key, but %s.", strand.Message)
	}
}

func (a *assessment) checkZooKeeperKeys(found places) {
	a.differing(found, "zookeeper.set.acl", func(p *props.Props) string { return strings.ToLower(p.String("zookeeper.set.acl", "false")) })
	a.differing(found, "zookeeper.connect", func(p *props.Props) string {
		connect := p.String("zookeeper.connect", "")
		if ensemble, err := config.ParseEnsemble(connect); err == nil && !props.HasReference(connect) {
			return ensemble.Chroot
		}
		return connect
	})
}

const tokenSecret = "delegation.token.secret.key"

func tokenKey(p *props.Props) string {
	return p.String(tokenSecret, p.String("delegation.token.master.key", ""))
}

// checkFileOnlySecurity compares the keys that a running broker does not tell.
func (a *assessment) checkFileOnlySecurity(found places) {
	files := slices.DeleteFunc(a.static(), func(b BrokerSettings) bool { return b.Running })
	if len(files) == 0 {
		a.skip("Whether the controller has the brokers' super users and token key: give %s.", a.Terms.Or().BrokerFiles)
	}
	c := a.Controller.Props
	for _, b := range files {
		if own, theirs := tokenKey(b.Props), tokenKey(c); own != theirs && !props.HasReference(own+theirs) {
			found.note(b.Props, tokenSecret)
		}
		if b.String(config.Authorizer, "") == "" {
			continue
		}
		if !strings.EqualFold(b.String(config.AllowEveryone, "false"), c.String(config.AllowEveryone, "false")) {
			found.note(b.Props, config.AllowEveryone)
		}
		theirs := authz.SuperUsers(c)
		if slices.ContainsFunc(authz.SuperUsers(b.Props), func(user string) bool { return !slices.Contains(theirs, user) }) {
			found.note(b.Props, config.SuperUsers)
		}
	}
}

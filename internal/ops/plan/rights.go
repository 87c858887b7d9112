package plan

import (
	"fmt"
	"slices"
	"strings"

	"kraftbridge/internal/base/problem"
	nodeconfig "kraftbridge/internal/bridge/config"
	"kraftbridge/internal/kafka/authz"
	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
	"kraftbridge/internal/kafka/transport"
	"kraftbridge/internal/ops/stepconfig"
	"kraftbridge/metadata"
)

var (
	notSuperUser = blocker("controller-not-super-user", "The controllers' principal is not in their `super.users`, so they would never elect a leader.",
		"Add the principal to super.users in the controllers' files, or in the broker's file that config controller makes them from. "+
			"If yours have it, give one as --controller-config (plan.controller.config for run).")
	rightLacking = blocker("right-lacking",
		"Brokers or nodes lack a [right](../how-to/security.md#rights) that they will need. The path is the principal.",
		"Grant it with kafka-acls --add --cluster --allow-principal PRINCIPAL --operation OPERATION.")
	loginInClear = blocker("controller-login-in-clear",
		"SCRAM brokers have no key store, so the controller listener would send a (derived) password without TLS.",
		"Give the broker's file ssl.keystore.* and ssl.truststore.*, and config controller uses TLS; if the controllers' files have it, give one as --controller-config (plan.controller.config for run). "+
			"On a network that you trust, waive controller-login-in-clear.")
	passwordReused = blocker("controller-password-reused", "The controller listener sends the brokers' SCRAM password as PLAIN.",
		"Before the takeover, make the file anew with config controller, which derives another password, and repeat config mirror on each broker that has the flag; "+
			"after it, waive this. If the listener had no TLS, change the brokers' password once the migration is over.")
)

// Electable finds what would keep controllers with this file from ever electing a leader. It reads the key store or
// JAAS file that the file names, so it is surest on the controller's own host.
func Electable(c *nodeconfig.Config) []problem.Problem {
	findings, _ := electable(c)
	return findings
}

// electable's error says why it cannot tell. Until a controller has loaded the ACLs, which takes a leader, it admits only super users.
func electable(c *nodeconfig.Config) ([]problem.Problem, error) {
	p := c.Props
	if len(c.Voters) < 2 || !usesKafkaACLs(p) {
		return nil, nil
	}
	if p.Unknown(config.SuperUsers) {
		return nil, p.Errorf(config.SuperUsers, "its value cannot be read here")
	}
	users := authz.SuperUsers(p)
	who, err := transport.PrincipalOf(p, p, c.ListenerName, nodeconfig.MechanismKey)
	known, name := err == nil, "their principal"
	switch {
	case !known && len(users) > 0:
		return nil, err
	case known && slices.Contains(users, who.String()):
		return nil, nil
	case known:
		name = who.String() + ", as whom they reach each other,"
	}
	return []problem.Problem{notSuperUser.At(config.SuperUsers,
		fmt.Sprintf("The controllers would never elect a leader: before there is one no ACL counts, and %s is not a super user.", name))}, nil
}

func usesKafkaACLs(p *props.Props) bool {
	class := p.String(config.Authorizer, "")
	return class == config.StandardAuthorizer || config.ZooKeeperAuthorizer(class)
}

// exposures finds the passwords that a controller listener would show, and that brokers do not show today.
func exposures(c *nodeconfig.Config) (findings []problem.Problem) {
	p := c.Props
	protocol, _ := config.Protocol(p, c.ListenerName)
	between := p.String(config.InterBrokerMechanism, "")
	if !strings.HasPrefix(protocol, "SASL") || p.String(nodeconfig.MechanismKey, "") != "PLAIN" || !strings.HasPrefix(between, "SCRAM-") {
		return nil
	}
	if protocol == "SASL_PLAINTEXT" {
		findings = append(findings, loginInClear.At(nodeconfig.MechanismKey, "Controllers cannot use SCRAM among themselves, so their listener has PLAIN, "+
			"and it has no TLS. Whoever can read its traffic could log in to the controllers as a broker."))
	}
	if password, reused := stepconfig.ReusedPassword(p, c.ListenerName); reused && password != "" {
		findings = append(findings, passwordReused.At(nodeconfig.MechanismKey, "The controller listener sends the brokers' SCRAM password itself, as PLAIN."))
	}
	return findings
}

// checkRights follows each connection that is new: among controllers, from a broker to them, and from a node to a broker.
func (a *assessment) checkRights(w *walk) {
	c := w.controller
	findings, err := electable(c)
	if a.findings = slices.Concat(a.findings, findings, exposures(c)); err != nil {
		a.skipOnce("Whether the controllers are super users, without which they elect no leader", err)
	}
	for _, b := range w.brokers {
		a.require("brokers", "the controllers", b.after, c.Props, c.ListenerName, nodeconfig.MechanismKey, a.brokerNeeds())
		needs := []need{
			{op: metadata.OpClusterAction, name: "ClusterAction", why: "to act as their controller"},
			{op: metadata.OpDescribeConfigs, name: "DescribeConfigs", why: "to read their versions and settings"},
		}
		if a.Apache {
			needs = needs[:1]
		}
		if !a.Cutover {
			a.require("the nodes", "the brokers", c.Props, b.before, c.BrokerListener, config.InterBrokerMechanism, needs)
		}
	}
}

// need is a right on the cluster. The same right on topic, if that is set, does as well.
type need struct {
	op               metadata.Operation
	name, why, topic string
}

// brokerNeeds includes Create for each internal topic that is yet to be made. In ZooKeeper mode a broker writes such a
// topic's znodes; now it asks the controller, in its own name.
func (a *assessment) brokerNeeds() []need {
	needs := []need{{op: metadata.OpClusterAction, name: "ClusterAction", why: "to register"}}
	missing := []string{"__consumer_offsets", "__transaction_state"}
	for topic := range a.View.Image.Topics() {
		missing = slices.DeleteFunc(missing, func(name string) bool { return name == topic.Name })
	}
	for _, topic := range missing {
		needs = append(needs, need{metadata.OpCreate, "Create", "to create " + topic + " when a client first needs it", topic})
	}
	return needs
}

// require checks the rights of a client that dials a server's listener.
func (a *assessment) require(who, whom string, client, server *props.Props, listener, mechanismKey string, needs []need) {
	if !usesKafkaACLs(server) {
		return
	}
	subject := fmt.Sprintf("The rights of %s on %s", who, whom)
	principal, err := transport.PrincipalOf(client, server, listener, mechanismKey)
	if err != nil {
		a.skipOnce(subject, err)
		return
	}
	keys := map[string]string{config.Authorizer: config.StandardAuthorizer}
	var hidden error
	for _, key := range []string{config.SuperUsers, config.AllowEveryone} {
		if server.Unknown(key) {
			hidden = server.Errorf(key, "its value cannot be read here")
		} else if server.Has(key) {
			keys[key] = server.String(key, "")
		}
	}
	policy, err := authz.FromProps(props.FromMap(server.Source(), keys))
	if err != nil {
		a.skipOnce(subject, err)
		return
	}
	for _, n := range needs {
		switch {
		case a.allowed(policy, principal.String(), n):
		case hidden != nil:
			a.skipOnce(subject, hidden)
		case n.op == metadata.OpClusterAction && principal == transport.Anonymous && slices.ContainsFunc(a.findings, anonymousDenied.Made):
		default:
			f := rightLacking.At(principal.String(), fmt.Sprintf("On %s, %s are %s, who lacks %s on the cluster %s.", whom, who, principal, n.name, n.why))
			if !slices.Contains(a.findings, f) {
				a.findings = append(a.findings, f)
			}
		}
	}
}

// allowed gives an ACL for particular hosts the benefit of the doubt.
func (a *assessment) allowed(policy *authz.Policy, principal string, n need) bool {
	image, hosts := a.View.Image, []string{"*"}
	for acl := range image.ACLsOf(metadata.ResourcePattern{Type: metadata.ResourceCluster, Pattern: metadata.PatternLiteral, Name: authz.ClusterName}) {
		hosts = append(hosts, acl.Host)
	}
	return slices.ContainsFunc(hosts, func(host string) bool {
		caller := authz.Caller{Principal: principal, Host: host}
		return policy.Allowed(image, caller, n.op, metadata.ResourceCluster, authz.ClusterName) ||
			n.topic != "" && policy.Allowed(image, caller, n.op, metadata.ResourceTopic, n.topic)
	})
}

// skipOnce keeps a hundred brokers from giving a hundred lines.
func (a *assessment) skipOnce(subject string, why error) {
	if !slices.ContainsFunc(a.unchecked, func(line string) bool { return strings.HasPrefix(line, subject) }) {
		a.skip("%s: %v.", subject, props.Problems(why)[0])
	}
}

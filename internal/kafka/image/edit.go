package image

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"kraftbridge/internal/kafka/config"
	"kraftbridge/internal/kafka/props"
)

// Bitnami's script runs these, and their output wins over any variable.
const (
	nodeCommand      = "KAFKA_NODE_ID_COMMAND"
	brokerCommand    = "KAFKA_BROKER_ID_COMMAND"
	oldBrokerCommand = "BROKER_ID_COMMAND"
)

// ownID prints the id that a wrapper exported. Bitnami's chart exports an empty one at the first KRaft start, since it
// looks for node.id in a meta.properties that has broker.id.
const ownID = "printenv KAFKA_CFG_BROKER_ID | grep . || grep -e ^broker.id= -e ^node.id= " + bitnamiData + "/meta.properties | cut -d= -f2"

// Edit turns a step's change into variables, and adds those that the image needs in the resulting mode. For KRaft mode
// that takes the cluster's real id: the images run a format at every start, which with that id leaves data alone.
// The values are literal. A change may leave out broker.id and node.id if something else gives the broker its id.
func (c Convention) Edit(env Env, change props.Change, clusterID string) (Edit, error) {
	// What the script implies can depend on the change, as ZooKeeper's TLS does on zookeeper.connect.
	draft, _ := c.translate(env, change, nil)
	edit, errs := c.translate(env, change, c.Implied(draft.Apply(env)))
	if after := edit.Apply(env); c.inKRaftMode(after) {
		errs = append(errs, c.enterKRaft(edit, after, clusterID))
	} else if c == Bitnami {
		dropIDCommands(edit, after)
	}
	// What env lacks already must come from a wrapper, or the broker would not run.
	known := c.refusals(env)
	for _, refusal := range c.refusals(edit.Apply(env)) {
		if !slices.Contains(known, refusal) {
			errs = append(errs, errors.New(refusal))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	for variable, now := range edit {
		if was, had := env[variable]; now == nil && !had || now != nil && had && *now == was {
			delete(edit, variable)
		}
	}
	return edit, nil
}

func (c Convention) translate(env Env, change props.Change, implied map[string]string) (edit Edit, errs []error) {
	edit = Edit{}
	for _, e := range change {
		variables := c.Spellings(env, e.Key)
		standing, isImplied := implied[e.Key]
		switch by := c.overrider(env, e.Key); {
		case (e.Key == "broker.id" || e.Key == "node.id") && c.idCommand(env) != "":
		case by != "":
			errs = append(errs, fmt.Errorf("%s: the %s image takes this from %s, whatever else is set: make the change there, or do without that variable", e.Key, c, by))
		case e.Now == nil && isImplied && len(variables) == 0:
			errs = append(errs, fmt.Errorf("%s: the %s image sets this by itself, so it cannot be removed: start the broker on a properties file", e.Key, c))
		case e.Now == nil:
			errs = append(errs, c.remove(edit, env, e, variables))
		case len(variables) > 0 || !isImplied || standing != *e.Now:
			errs = append(errs, c.set(edit, e, variables))
		}
	}
	return edit, errs
}

func (c Convention) set(edit Edit, e props.Edit, variables []string) error {
	if len(variables) == 0 {
		variable, err := c.Variable(e.Key)
		if err != nil {
			return err
		}
		variables = []string{variable}
	}
	value, err := c.encode(variables[0], *e.Now)
	for _, variable := range variables {
		edit[variable] = &value
	}
	return err
}

func (c Convention) remove(edit Edit, env Env, e props.Edit, variables []string) error {
	for _, variable := range variables {
		edit[variable] = nil
	}
	switch _, wasImplied := c.Implied(env)[e.Key]; {
	case len(variables) > 0, wasImplied, e.Was == nil, *e.Was == "":
	case e.Key == "broker.id": // Kafka takes it for node.id
	case c == Bitnami && e.Key != "zookeeper.connect" && strings.HasPrefix(e.Key, "zookeeper."): // made only beside that one
	default:
		variable, _ := c.Variable(e.Key)
		return fmt.Errorf("%s has to go, but no variable sets it: move it from the mounted file or the start command into %s", e.Key, cmp.Or(variable, "a variable"))
	}
	return nil
}

// overrider names the variable from which the script takes a key's value, if that is not the key's own.
func (c Convention) overrider(env Env, key string) string {
	if c != Bitnami {
		return c.storeVariables(env)[key]
	}
	variable := map[string]string{config.QuorumVoters: "KAFKA_CONTROLLER_QUORUM_VOTERS_COMMAND", "sasl.enabled.mechanisms": mechanismsFile}[key]
	if env[variable] == "" {
		return ""
	}
	return variable
}

func (c Convention) idCommand(env Env) string {
	if c != Bitnami {
		return ""
	}
	return cmp.Or(env[brokerCommand], env[oldBrokerCommand], env[nodeCommand])
}

func (c Convention) inKRaftMode(env Env) bool { return c.Settings(env)["process.roles"] != "" }

func (c Convention) clusterIDVariables() []string {
	if c == Bitnami {
		return []string{"KAFKA_KRAFT_CLUSTER_ID", "KAFKA_CLUSTER_ID"} // its 3.x and its 4.x name
	}
	return []string{"CLUSTER_ID"}
}

// ClusterID returns the id with which the image would format an empty directory, if env gives one.
func (c Convention) ClusterID(env Env) (id string) {
	for _, variable := range c.clusterIDVariables() {
		id = cmp.Or(env[variable], id)
	}
	return id
}

// The scripts give the id to a shell unquoted.
var validClusterID = regexp.MustCompile(`^[\w-]+$`)

func (c Convention) enterKRaft(edit Edit, after Env, clusterID string) error {
	for _, variable := range c.clusterIDVariables() {
		switch {
		case !validClusterID.MatchString(clusterID):
			return fmt.Errorf("%s: in KRaft mode the %s image needs the cluster's id, and %.40q is none: give the one in a broker's meta.properties", variable, c, clusterID)
		case c == Bitnami && after[variable+"_FILE"] != "":
			return fmt.Errorf("%s_FILE would override the cluster's id: remove that variable", variable)
		}
		edit[variable] = &clusterID
	}
	// Kafka takes broker.id for node.id, but Bitnami's script insists on the latter.
	if c == Bitnami && c.Settings(after)["node.id"] == "" && after[nodeCommand] == "" {
		command := cmp.Or(c.idCommand(after), ownID)
		if edit[nodeCommand] = &command; command == ownID {
			edit[brokerCommand] = &command
		}
	}
	return nil
}

func dropIDCommands(edit Edit, after Env) {
	if command := cmp.Or(after[brokerCommand], after[oldBrokerCommand]); command != "" && after[nodeCommand] == command {
		if edit[nodeCommand] = nil; command == ownID {
			edit[brokerCommand] = nil
		}
	}
}

var saslListener = regexp.MustCompile(`SASL_.*://`)

// refusals says why the image's script would exit on env.
func (c Convention) refusals(env Env) (refusals []string) {
	p := props.FromMap("", c.Settings(env))
	need := func(applies bool, why string, keys ...string) {
		for _, key := range keys {
			if variable, _ := c.Variable(key); applies && p.String(key, "") == "" {
				refusals = append(refusals, fmt.Sprintf("%s: the %s image does not start without it %s: set it first", variable, c, why))
			}
		}
	}
	kraft := c.inKRaftMode(env)
	need(!kraft && c != Apache, "in ZooKeeper mode", "zookeeper.connect")
	if c == Bitnami {
		protocol, _ := config.Protocol(p, p.String(config.ControllerListeners, ""))
		need(kraft && c.overrider(env, config.QuorumVoters) == "", "in KRaft mode", config.QuorumVoters)
		need(kraft && p.String("zookeeper.connect", "") != "", "where both modes are configured", config.MigrationFlag)
		need(strings.HasPrefix(protocol, "SASL"), "where the controller listener has SASL", "sasl.mechanism.controller.protocol")
		return refusals
	}
	tls := strings.Contains(env[advertised], "SSL://")
	need(tls, "where a listener's name ends in SSL", "ssl.keystore.filename", "ssl.keystore.credentials", "ssl.key.credentials")
	need(tls && asksForCertificates(env), "where clients show certificates", "ssl.truststore.filename", "ssl.truststore.credentials")
	need(c == Confluent, "in any mode", "advertised.listeners")
	if saslListener.MatchString(env[advertised]) && env["KAFKA_OPTS"] == "" {
		refusals = append(refusals, fmt.Sprintf("KAFKA_OPTS: the %s image does not start without it where a listener's name has SASL_: set it first", c))
	}
	for _, variable := range []string{"KAFKA_HOST", "KAFKA_PORT", "KAFKA_ADVERTISED_HOST", "KAFKA_ADVERTISED_PORT"} {
		if c == Confluent && env[variable] != "" {
			refusals = append(refusals, variable+": the confluent image does not start with it: use "+advertised)
		}
	}
	return refusals
}
